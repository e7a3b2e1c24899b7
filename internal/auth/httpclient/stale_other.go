//go:build !unix

package httpclient

import "net"

// hungUp cannot tell without waiting for the connection's reader.
func hungUp(*net.TCPConn) bool { return false }
