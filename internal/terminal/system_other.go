//go:build !windows

package terminal

import (
	"errors"
	"syscall"
)

func enableEscapes(int) bool { return true }

// ReaderLeft reports whether a write failed because its pipe was closed.
func ReaderLeft(err error) bool { return errors.Is(err, syscall.EPIPE) }
