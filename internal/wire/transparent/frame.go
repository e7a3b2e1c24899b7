// Package transparent is the conversation of one client with a server that it has to itself.
// Every message passes as it was written, ids included. A [Session] only remembers what the
// client has set up, so that a new process of the server can be given the same.
package transparent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// The methods that a Session knows. It passes any other on.
const (
	Initialize  = "initialize"
	Initialized = "notifications/initialized"
	Discover    = "server/discover"
	Cancelled   = "notifications/cancelled"
	// OwnPing asks for a sign of life from a gateway, and never reaches a server.
	OwnPing = "hermes-mcp/ping"

	ping         = "ping"
	setLevel     = "logging/setLevel"
	subscribe    = "resources/subscribe"
	unsubscribe  = "resources/unsubscribe"
	listen       = "subscriptions/listen"
	acknowledged = "notifications/subscriptions/acknowledged"
	listTools    = "tools/list"
)

// A Channel is the connection to one worker. It is safe for concurrent use.
type Channel interface {
	// Post sends a message that no call waits for. It never blocks.
	Post(method string, message []byte)
	// Request makes a request of our own, whose reply the client never sees.
	Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
	// Context ends with the connection.
	Context() context.Context
}

// A Client takes what the server sends.
type Client interface {
	// Send may wait for the client to read, as the server would have had to. related is the
	// request that the message belongs to, if that is known.
	Send(related *Frame, message []byte)
}

// A Frame is a request or a notification on its way from the client to the server.
type Frame struct {
	jsonrpc.Message
	Session *Session
	// Inline has the reply given to the Client by the goroutine that reads it, which keeps its
	// place among the server's other messages. Otherwise it is kept for [Frame.Finish].
	Inline bool
	// Tentative keeps an error for Finish even so.
	Tentative bool

	// ended is closed when a frame that is posted has had its reply, or will have none.
	ended        chan struct{}
	cancellation atomic.Pointer[[]byte]

	mu       sync.Mutex
	answered bool
	reply    []byte
}

// IsHandshake reports whether a method opens a conversation, in either era.
func IsHandshake(method string) bool { return method == Initialize || method == Discover }

// listChanged returns the notification that a list has changed, or "" if the method is no list.
func listChanged(method string) string {
	switch method {
	case listTools, "prompts/list", "resources/list", "resources/templates/list":
		kind, _, _ := strings.Cut(method, "/")
		return "notifications/" + kind + "/list_changed"
	default:
		return ""
	}
}

// IsSetup reports whether the frame only prepares for work, and so is no use of the server.
func (f *Frame) IsSetup() bool {
	return f.Posted() || IsHandshake(f.Method) || f.Method == setLevel || f.IsList()
}

// IsList reports whether the frame asks for a page of one of the four lists.
func (f *Frame) IsList() bool { return listChanged(f.Method) != "" }

// Posted reports whether the server's actor is done with the frame once it is sent. Besides
// notifications that holds for pings and listens: nobody waits for work in those, so they
// must not keep a hung or idle process.
func (f *Frame) Posted() bool { return f.ID == nil || f.ended != nil }

// Ended is closed when a posted request has had its reply. It is nil for other frames.
func (f *Frame) Ended() <-chan struct{} { return f.ended }

// Cancel records the client's own notification, to be sent if the request has been.
func (f *Frame) Cancel(notification []byte) { f.cancellation.Store(&notification) }

// Cancellation returns the notification that cancels the request.
func (f *Frame) Cancellation(reason string) []byte {
	if own := f.cancellation.Load(); own != nil {
		return *own
	}
	return jsonrpc.AppendNotification(nil, Cancelled, fmt.Appendf(nil, `{"requestId":%s,"reason":%s}`, f.ID, jsonrpc.Quote(reason)))
}

// Finish returns the reply that was kept, if there is one, and reports whether the server has
// answered at all. If not, the caller must, and a later reply is dropped.
func (f *Frame) Finish() (reply []byte, answered bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	answered, f.answered = f.answered, true
	return f.reply, answered
}

// answer gives the client the request's one reply.
func (f *Frame) answer(reply []byte, failed bool) {
	f.mu.Lock()
	first, inline := !f.answered, f.Inline && (!failed || !f.Tentative)
	if first && !inline {
		f.reply = reply
	}
	f.answered = true
	f.mu.Unlock()
	if first && inline {
		f.Session.client.Send(f, reply)
	}
	if first && f.ended != nil {
		close(f.ended)
	}
}
