//go:build !windows

package terminal

import (
	"errors"
	"syscall"
)

func enableEscapes(int) bool { return true }

// ReaderLeft reports whether the other end of a pipe or a socket was closed. A
// socket that held unread output is reset.
func ReaderLeft(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}
