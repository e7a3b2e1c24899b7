// Package rawio reads and writes pipes and sockets without telling the Go scheduler
// of each system call.
//
// The runtime assumes that any system call may block. It wakes its monitor thread
// at the first one after a pause, and gives the processor to another thread when
// the kernel runs the process that a write woke. A relay does little but make such
// calls, so it asks the kernel for ones that cannot block. Waiting is still left to
// the runtime, so deadlines and Close work as ever. Under load this saves about a
// sixth of the CPU time of a call, and half of the context switches.
//
// That takes Linux, and 6.4 or later for pipes. Elsewhere the calls are ordinary.
package rawio

import (
	"io"
	"syscall"
)

// A File is a pipe or a socket. Only Write may be used on one that the runtime does
// not poll, as it does those of package net and [os.Pipe].
type File interface {
	io.ReadWriter
	syscall.Conn
}
