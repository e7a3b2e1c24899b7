package httpclient

import (
	"context"
	"errors"
	"net"
)

var errPeerClosed = errors.New("the server had closed the connection")

// A checkedConn refuses to write once its peer has closed it. net/http learns of
// that on a goroutine of its own, and a request that gets in first is written to
// nobody but cannot be told from one that ran. With nothing written, net/http
// takes another connection.
type checkedConn struct{ *net.TCPConn }

func (c checkedConn) Write(p []byte) (int, error) {
	if peerClosed(c.TCPConn) {
		return 0, errPeerClosed
	}
	return c.TCPConn.Write(p)
}

func dialChecked(d *net.Dialer) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := d.DialContext(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			return checkedConn{tcp}, nil
		}
		return conn, err
	}
}
