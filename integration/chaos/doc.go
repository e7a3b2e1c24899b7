// Package chaos runs real servers under the real supervision tree, with a
// workload and a schedule of faults, and afterwards checks the supervisor's promises
// and the servers' own conduct.
// docs/reference/chaos.md in the repository describes the scenario file.
//
// Each server gets a front, which injects the faults and keeps a ledger of what
// reached the server and what it answered. The checks are pure functions of that
// ledger, the tree's events and the callers' results. All three wait on disk
// until the run is over, so that recording does not look like a leak.
//
// The fronts of stdio servers are this program, run again: call [Main] first in
// main or TestMain.
package chaos
