package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Transport returns the scope as a go-sdk transport, for agent frameworks and any other
// go-sdk client in this process. Each Connect makes a new client, which lasts until its session is
// closed or the Gateway shuts down.
//
// The values in the context of a call reach the System's middleware and callbacks. Its
// Caller.ID is one that is made up for the session, unless middleware sets another.
func (g *Gateway) Transport(scope Scope) mcp.Transport { return transport{g, scope} }

type transport struct {
	g     *Gateway
	scope Scope
}

func (t transport) Connect(ctx context.Context) (mcp.Connection, error) {
	g := t.g
	if g.serving.Err() != nil {
		return nil, errors.New("the gateway has been shut down")
	}
	c, err := g.newStreamClient(t.scope)
	if err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	// The limits on servers' messages hold already.
	conn, err := (&mcp.IOTransport{Reader: theirs, Writer: theirs, MaxLineLength: -1}).Connect(ctx)
	if err != nil {
		c.close()
		return nil, err
	}
	serving, stop := context.WithCancel(context.Background())
	own := &connection{Connection: conn, stop: stop, served: make(chan struct{})}
	c.contexts, c.connectedAt = &own.contexts, time.Now()
	go func() {
		defer close(own.served)
		defer ours.Close()
		if err := serveStream(serving, c, ours, ours); err != nil && serving.Err() == nil {
			g.opts.Logger.Warn().Err(err).Str("profile", c.endpoint.profile).Msg("a transport's connection has ended")
		}
	}()
	return own, nil
}

// A connection is the client's end of a pipe to the gateway.
type connection struct {
	mcp.Connection
	contexts requestContexts
	stop     context.CancelFunc
	served   chan struct{}
}

func (c *connection) Write(ctx context.Context, m jsonrpc.Message) error {
	if req, ok := m.(*jsonrpc.Request); ok && req.IsCall() {
		c.contexts.byID.Store(idText(req.ID), ctx)
	}
	return c.Connection.Write(ctx, m)
}

func (c *connection) Read(ctx context.Context) (jsonrpc.Message, error) {
	m, err := c.Connection.Read(ctx)
	if resp, ok := m.(*jsonrpc.Response); ok {
		c.contexts.byID.Delete(idText(resp.ID)) // It may have been refused before it began.
	}
	return m, err
}

// Close cancels the client's requests, and returns when its instances have been released.
func (c *connection) Close() error {
	c.stop()
	err := c.Connection.Close()
	<-c.served
	return err
}

func idText(id jsonrpc.ID) string {
	text, _ := json.Marshal(id.Raw()) // It is a string or an integer.
	return string(text)
}

// requestContexts carries the contexts of a client's requests past the pipe.
type requestContexts struct{ byID sync.Map }

// take returns the context that a request was made in, or nil. rc may be nil.
func (rc *requestContexts) take(id json.RawMessage) context.Context {
	if rc == nil {
		return nil
	}
	found, _ := rc.byID.LoadAndDelete(string(id))
	ctx, _ := found.(context.Context)
	return ctx
}
