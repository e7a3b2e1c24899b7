// Package integration holds the end-to-end tests of the library. They use its
// public API against real processes and sockets, one file a promise or a topic.
package integration
