// Package transports is one connection to one MCP server, over stdio, Streamable
// HTTP or legacy SSE, in any revision from 2024-11-05 to 2026-07-28. It starts no
// process, holds no credentials and never reconnects or resends: a [Conn] fails,
// says by [Unsent] which requests are safe to repeat, and leaves the rest to its
// owner. Package actors is such an owner, and is what most hosts want.
//
// Every message travels as raw JSON, so its bytes survive.
//
// What a sloppy server sends is understood where it can be. Otherwise it costs
// the one request that it belongs to, and is reported to [Handler.Warn].
//
// A panic in the stream, the HTTP client, a [Handler] or an [Exchange] ends only its
// Conn. Pending requests and [Handler.Closed] get it as their error, or [Stdio] and
// [HTTP] return it.
package transports

import (
	"encoding/json"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// Options say how to connect.
type Options struct {
	// Server is a resolved entry. Its protocol, transport and limits apply, and
	// its secrets are kept out of errors. Nil, or a zero limit, means no limit.
	Server *config.Server
	// Secrets returns further values to keep out of errors, such as the tokens
	// of a login. It may be nil.
	Secrets func() []string
	// Capabilities is the clientCapabilities object. Empty means none.
	Capabilities json.RawMessage
	// Memory comes from the [Info] of the last connection to this server.
	Memory Memory
	// Handler takes what the server sends unasked. Nil drops it, and refuses
	// the server's questions.
	Handler Handler
	// Received, if not nil, sees each message before it is acted on, also one that is
	// then ignored. It must not block.
	Received func(message json.RawMessage)
	// Session is for package actors, and its type may change in any release. With one, the
	// Conn makes no handshake of its own, and passes messages on as they are.
	Session *transparent.Session

	// handshakeOnly is for a Conn that is closed once its capabilities are known.
	handshakeOnly bool
}

func (o Options) withDefaults() Options {
	if o.Server == nil {
		o.Server = &config.Server{}
	}
	if o.Handler == nil {
		o.Handler = noHandler{}
	}
	return o
}

// Memory is what worked last time, so that the next connection tries that first.
// The zero value knows nothing.
type Memory struct {
	connected bool
	mode      mode
	hello     hello
}

// Info is what the handshake found.
type Info struct {
	Revision string
	// Modern reports a stateless revision: 2026-07-28 or later.
	Modern    bool
	Transport config.Transport
	// ServerInfo and Capabilities are objects, as the server wrote them.
	ServerInfo, Capabilities json.RawMessage
	Instructions             string
	Memory                   Memory
}

// A Handler takes what a server sends unasked, from the handshake on. Its methods
// are called in wire order for each stream, and at the same time for different
// HTTP streams. They must not block, and may call [Conn.Send] and [Conn.Cancel].
//
// The related request is the one whose HTTP response held the message, or nil.
type Handler interface {
	// Notify takes every notification but progress and cancellation.
	Notify(related Exchange, method string, params json.RawMessage)
	// Ask takes a request for elicitation, sampling or roots.
	Ask(related Exchange, q *Question)
	// Warn reports a fault that was put up with, and says how the server's author
	// can mend it. A kind of fault that recurs is reported every ten minutes, so a
	// warning that is not repeated may be taken as mended.
	Warn(text, advice string)
	// Closed is called once, after every pending Reply, when a connected Conn
	// ends by itself. An expired HTTP session is not an end: see [Conn.Err].
	Closed(err error)
}

// An Exchange takes what a server sends about one request. Its methods must not
// block, and may keep the bytes that they are given.
type Exchange interface {
	// Progress takes the params of a progress notification.
	Progress(params json.RawMessage)
	// Reply is called once, perhaps from inside Send, unless the request was
	// withdrawn or forgotten. The result is a valid object. The error is the
	// server's own *messages.RPCError, or else a failure of the transport: see
	// [Unsent].
	Reply(result json.RawMessage, err error)
}

// noHandler stands in for a nil [Handler].
type noHandler struct{}

func (noHandler) Notify(Exchange, string, json.RawMessage) {}
func (noHandler) Ask(_ Exchange, q *Question)              { q.Answer(nil, methodNotFound()) }
func (noHandler) Warn(_, _ string)                         {}
func (noHandler) Closed(error)                             {}
