package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	sdkrpc "github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// A bridge is the [mcp.Connection] on which the SDK's session rides. The session's
// requests become calls like any other. It is shown only a plain form of each
// result, because it would reject a sloppy one and lose part of a good one.
type bridge struct {
	conn    *Conn
	replies chan sdkrpc.Message
	closed  chan struct{}
	close   sync.Once

	// Only the goroutine of the handshake writes these.
	greeted bool
	failed  error
}

func (b *bridge) Connect(context.Context) (mcp.Connection, error) { return b, nil }
func (*bridge) SessionID() string                                 { return "" }

func (b *bridge) Close() error {
	b.close.Do(func() { close(b.closed) })
	return nil
}

func (b *bridge) Read(context.Context) (sdkrpc.Message, error) {
	select {
	case reply := <-b.replies:
		return reply, nil
	case <-b.closed:
		return nil, io.EOF
	}
}

// Write carries out a request on the caller's goroutine. A failure goes back as
// the reply, since the session does not survive a failed write.
func (b *bridge) Write(ctx context.Context, msg sdkrpc.Message) error {
	req, ok := msg.(*sdkrpc.Request)
	switch {
	case ok && req.Method == methodInitialized:
		b.failed = b.conn.link.announce(ctx, b.conn.notification(req.Method, nil))
		return b.failed
	case !ok || !req.IsCall():
		return nil // a cancellation, which roundTrip has sent under the right id
	}
	reply := &sdkrpc.Response{ID: req.ID}
	if isHandshake(req.Method) && !b.greeted {
		reply.Result, reply.Error = b.greet(ctx, req)
	} else if _, reply.Error = b.conn.roundTrip(ctx, req.Method, req.Params); reply.Error == nil {
		reply.Result = json.RawMessage("{}")
	}
	select {
	case b.replies <- reply:
	case <-b.closed:
	}
	return nil
}

func (b *bridge) greet(ctx context.Context, req *sdkrpc.Request) (json.RawMessage, error) {
	if b.failed != nil {
		return nil, b.failed // the session falls back on this connection, and we on a fresh one
	}
	c, params := b.conn, req.Params
	plain := `{"supportedVersions":["` + revision.Latest + `"],"capabilities":{}}`
	if !c.modern {
		params = jsonrpc.Set(params, "capabilities", c.capabilities)
		plain = `{"protocolVersion":"` + revision.LatestLegacy + `","capabilities":{}}`
	}
	result, err := c.roundTrip(ctx, req.Method, params)
	if c.modern && offersLatest(err) {
		result, err = c.roundTrip(ctx, req.Method, params)
	}
	if err == nil {
		err = c.learn(result)
	}
	if err != nil {
		if b.failed = err; ctx.Err() == nil {
			b.failed = fmt.Errorf("%s: %w", req.Method, err)
		}
		return nil, b.failed
	}
	b.greeted = true
	return json.RawMessage(plain), nil
}

// sessionError returns the reason for an error of the SDK's session, which does not
// keep the cause once it is closed.
func (c *Conn) sessionError(err error) error {
	if errors.Is(err, mcp.ErrConnectionClosed) && c.Err() != nil {
		return classed(c.Err(), true)
	}
	return err
}
