package control

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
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
	// A gateway that hangs answers no ping, which ends the connection and its requests.
	health := &http.HTTP2Config{SendPingTimeout: Tick, PingTimeout: HangAfter}
	conn, err := (&http.Transport{Protocols: plainHTTP2(), HTTP2: health, DialContext: dial}).NewClientConn(ctx, "http", "gateway:80")
	return tracedConn{conn}, err
}

// A tracedConn tells a request's trace that it has a connection, as a Transport does and a
// ClientConn does not. Package remote takes a request without one as provably not sent.
type tracedConn struct{ *http.ClientConn }

func (c tracedConn) RoundTrip(req *http.Request) (*http.Response, error) {
	if trace := httptrace.ContextClientTrace(req.Context()); trace != nil && trace.GotConn != nil && c.Err() == nil {
		trace.GotConn(httptrace.GotConnInfo{})
	}
	return c.ClientConn.RoundTrip(req)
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
