//go:build unix

package httpclient

import (
	"net"

	"golang.org/x/sys/unix"
)

// peerClosed reports whether all that is left to read is the end of the stream.
func peerClosed(c *net.TCPConn) (ended bool) {
	raw, err := c.SyscallConn()
	if err != nil {
		return false
	}
	// Control does not wait for the reader, and the socket does not block.
	_ = raw.Control(func(fd uintptr) {
		n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
		ended = n == 0 && err == nil
	})
	return ended
}
