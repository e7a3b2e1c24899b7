package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	sdkrpc "github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	clientName = "hermes-mcp"
	modulePath = "github.com/hermes-mcp/hermes-mcp"
)

// clientVersion is the version of this module in the running program.
var clientVersion = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})

// handshake returns c connected, or else closes it.
func (c *Conn) handshake(ctx context.Context) (*Conn, error) {
	began := time.Now()
	err := c.openSession(ctx)
	if err == nil {
		c.listenForChanges(ctx, time.Since(began))
		c.mu.Lock()
		if err = c.Err(); err == nil {
			c.phase = connected
		}
		c.mu.Unlock()
	}
	if err != nil {
		_ = c.Close() // err says more
		return nil, err
	}
	return c, nil
}

func (c *Conn) openSession(ctx context.Context) error {
	version := revision.LatestLegacy
	if c.modern {
		version = revision.Latest
	}
	client := mcp.NewClient(&mcp.Implementation{Name: clientName, Version: clientVersion()}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	b := &bridge{conn: c, replies: make(chan sdkrpc.Message), closed: make(chan struct{})}
	session, err := client.Connect(ctx, b, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil && b.failed != nil {
		return b.failed
	}
	c.session = session
	return err
}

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

// offersLatest reports whether err refuses our revision and yet lists it as
// supported, as a fleet may in the middle of an upgrade.
func offersLatest(err error) bool {
	rpc, _ := errors.AsType[*messages.RPCError](err)
	if status, ok := errors.AsType[*statusError](err); ok {
		rpc = status.rpc // one without our id
	}
	if rpc != nil && rpc.Code == jsonrpc.CodeUnsupportedVersion {
		for raw := range jsonrpc.Elements(jsonrpc.Get(rpc.Data, "supported")) {
			if rev, _ := jsonrpc.String(raw); rev == revision.Latest {
				return true
			}
		}
	}
	return false
}

// learn takes the Info from the result of a handshake.
func (c *Conn) learn(result json.RawMessage) (err error) {
	info := c.Info()
	serverInfo := jsonrpc.Get(jsonrpc.Get(result, "_meta"), revision.MetaServerInfo)
	if !c.modern || serverInfo == nil {
		serverInfo = jsonrpc.Get(result, "serverInfo")
	}
	if c.modern {
		info.Revision, err = c.discoveredRevision(result)
	} else {
		info.Revision, err = c.agreedRevision(jsonrpc.Get(result, "protocolVersion"))
	}
	if err != nil {
		return err
	}
	info.ServerInfo = objectOrEmpty(serverInfo)
	info.Instructions, _ = jsonrpc.String(jsonrpc.Get(result, "instructions"))
	if info.Capabilities = jsonrpc.Get(result, "capabilities"); isEmpty(info.Capabilities) {
		c.warn(faultHandshake, "the server names no capabilities, and is taken to have tools", nil)
		info.Capabilities = json.RawMessage(`{"tools":{}}`)
	}
	c.info.Store(&info)
	return nil
}

// isEmpty reports whether a value is anything but an object with members.
func isEmpty(raw json.RawMessage) bool {
	for range jsonrpc.Members(raw) {
		return false
	}
	return true
}

func (c *Conn) discoveredRevision(result json.RawMessage) (string, error) {
	versions := jsonrpc.Get(result, "supportedVersions")
	for raw := range jsonrpc.Elements(versions) {
		// A server that lists only later ones has still just answered ours.
		if rev, _ := jsonrpc.String(raw); revision.IsModern(rev) {
			return revision.Latest, nil
		}
	}
	return "", dialectError{fmt.Errorf("the server offers no stateless revision: %s", c.quote(result))}
}

func (c *Conn) agreedRevision(raw json.RawMessage) (string, error) {
	rev, _ := jsonrpc.String(raw)
	switch {
	case rev == "":
		c.warn(faultRevision, "the server names no protocol revision, and is taken to speak "+revision.V20250326, nil)
		return revision.V20250326, nil
	case !revision.IsDate(rev):
		return "", permanent("Update the server, or hermes-mcp.", fmt.Errorf("unsupported protocol version %s", c.quote(raw)))
	case revision.IsModern(rev):
		c.warn(faultRevision, "the server answers initialize with a stateless revision, and is taken to speak "+revision.LatestLegacy, raw)
		return revision.LatestLegacy, nil
	case !revision.IsSupported(rev):
		c.warn(faultRevision, "the server speaks an unknown protocol revision", raw)
	}
	return rev, nil
}

// answered reports whether err, the outcome of a request, came from a reply.
func answered(err error) bool {
	_, rejected := rpcCode(err)
	return err == nil || rejected || failure.Of(err).Class == failure.BadReply
}

// sessionError returns the reason for an error of the SDK's session, which does not
// keep the cause once it is closed.
func (c *Conn) sessionError(err error) error {
	if errors.Is(err, mcp.ErrConnectionClosed) && c.Err() != nil {
		return classed(c.Err(), true)
	}
	return err
}
