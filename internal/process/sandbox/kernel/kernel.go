// Package kernel starts a process under rules that Linux enforces, with no privilege,
// namespace or helper process.
//
// Landlock closes files, TCP, Unix sockets and signals, and a seccomp filter closes what
// Landlock does not see. A process inherits both from the thread that starts it, so one
// thread of ours restricts itself, starts the process, and ends.
//
// Landlock can allow a TCP port only at every address. So the process is allowed none: the
// filter hands us each of its connect calls, and we connect its socket if the address is allowed.
package kernel

import "net/netip"

// Rules say what a process may use. Its paths are absolute, and cover all that is below them.
type Rules struct {
	Read, Write []string
	// List are directories whose names can be read, but not their files.
	List    []string
	Network Network
	// Connect decides about each TCP connection, unless the network is Open. Its error, if
	// that is a [syscall.Errno], is what the process gets. Calls run concurrently.
	Connect func(s Socket, to netip.AddrPort) error
}

// Network says how much of the network a process gets.
type Network int

const (
	// Closed asks Connect where the system can, so that a refusal is seen. Elsewhere it allows no socket.
	Closed Network = iota
	// Filtered asks Connect, and fails to start where the system cannot.
	Filtered
	// Open leaves IP alone.
	Open
)

// A Socket is a TCP socket of the process.
type Socket interface {
	// BindLoopback binds it to a free port of 127.0.0.1.
	BindLoopback() (netip.AddrPort, error)
	Connect(to netip.AddrPort) error
}
