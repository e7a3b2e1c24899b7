package rawio

import (
	"net"
	"os"
)

// Listener returns l, with connections that read and write through a [Stream].
func Listener(l *net.TCPListener) net.Listener { return listener{l} }

type listener struct{ *net.TCPListener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &conn{TCPConn: c, stream: New(c)}, nil
}

type conn struct {
	*net.TCPConn
	stream *Stream
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.stream.Read(p)
	return n, c.describe("read", err)
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.stream.Write(p)
	return n, c.describe("write", err)
}

// describe gives a failed call the type by which net/http knows that a client has left.
func (c *conn) describe(op string, err error) error {
	if _, ok := err.(*os.SyscallError); ok { //nolint:errorlint // one that is wrapped has its type
		return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
	}
	return err
}
