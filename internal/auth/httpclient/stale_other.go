//go:build !unix

package httpclient

import "net"

// peerClosed cannot tell without waiting for the connection's reader.
func peerClosed(*net.TCPConn) bool { return false }
