package control

import (
	"context"
	"io"
	"net"
	"net/http"
)

// After the reply to [Backend], the connection carries HTTP/2 without TLS.
func plainHTTP2() *http.Protocols {
	var p http.Protocols
	p.SetUnencryptedHTTP2(true)
	return &p
}

// RoundTripper returns the client's end.
func (c *Conn) RoundTripper(ctx context.Context) (http.RoundTripper, error) {
	dial := func(context.Context, string, string) (net.Conn, error) { return bufferedConn{c.socket, c.reader}, nil }
	return (&http.Transport{Protocols: plainHTTP2(), DialContext: dial}).NewClientConn(ctx, "http", "gateway:80")
}

// Serve is the gateway's end. It returns when the connection is closed.
func (c *Conn) Serve(h http.Handler) {
	only := make(connListener, 1)
	only <- bufferedConn{c.socket, c.reader}
	server := &http.Server{Protocols: plainHTTP2(), Handler: h, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(only)
		}
	}}
	_ = server.Serve(only) // It is always net.ErrClosed.
}

type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

type connListener chan net.Conn

func (l connListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (connListener) Close() error   { return nil }
func (connListener) Addr() net.Addr { return &net.UnixAddr{} }
