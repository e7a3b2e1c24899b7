// Package proc starts stdio servers and sees to it that they end, with
// everything that they started.
//
// [Resolve] turns an entry into a [Command], and [Start] runs it as a [Child] in
// a session of its own (a job object on Windows). [Child.Close] is the teardown.
// On Linux a marker in the environment lets a [Sweeper] find the descendants that
// left the process group. A [Watchdog] does the same work if the host is killed.
package proc
