// Package cluster tests nodes against a real etcd: as Systems in one process for
// what crosses the hop, and as three gateway processes under load for faults.
package cluster
