// Package backend is the end of the call pipeline. A [Backend] is a server in this
// System, another node of a cluster, or a running gateway. The tree knows of the
// last two only through a [Placer].
package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// These errors say that a request was not sent. Neither reaches a caller.
var (
	// ErrMoved means that the entry has been given another Backend, or removed.
	ErrMoved = errors.New("the server has moved")
	// ErrNotOwner means that this node does not own the server, or cannot prove it.
	ErrNotOwner = errors.New("the node does not own the server")
)

// A Handler carries out requests. Its other errors are of type [*messages.Error].
type Handler interface {
	// Do returns the server's answer, after any rounds of input.
	Do(context.Context, *Call) (messages.Result, error)
	// Subscribe returns once the server has agreed to report changes to a resource.
	// The context bounds the subscription too.
	Subscribe(context.Context, *Call) (Subscription, error)
	// Wake waits for the server as a call would, and sends it nothing. By the time it
	// returns, the registry has been sent the server's lists.
	Wake(context.Context, *Call) error
	// Restart replaces the server's workers.
	Restart(context.Context, *Call) error
	// Release stops the instance that was started for the call's caller, if there is one.
	Release(context.Context, *Call)
}

// A Backend is the Handler of one entry.
type Backend interface {
	Handler
	// Status describes the server, and then its instances. It never waits for them.
	Status() []messages.Status
}

// A Subscription passes on the params of each update until it ends. It returns an error
// if it should be made again. It must be called once, which also frees it.
type Subscription func(updated func(params json.RawMessage)) error

// A Call is one request on its way through the pipeline. It belongs to the goroutine
// that made it.
type Call struct {
	Profile string
	// Request has the caller's names. Each round of input leaves its answers in Extra.
	Request messages.Request

	Client Client
	// Inbound is the client's request that a gateway makes the call for, or nil.
	Inbound interface{ Origin() Origin }
	// Session is the transparent session that the call belongs to, or nil. Then Frame is sent
	// as it is, Request only describes it, and the caller sets Entry.
	Session *transparent.Session
	Frame   *transparent.Frame

	// Tasks says when the server may run the call as a task. Its outcome is the result all the same.
	Tasks TaskMode
	// TaskChanged, if not nil, is told that it does, and how that goes. The caller then holds a
	// handle, and only max_timeout ends a task that lives.
	TaskChanged func(extension.Task)
	// Open lets the server use extensions that we know nothing of, and the request have any method.
	// Notified, if not nil, gets their notifications.
	Open     bool
	Notified func(method string, params json.RawMessage)

	// Began is when the present round began to use up its timeout.
	Began time.Time
	// Timeout and MaxTimeout, if positive, replace the entry's.
	Timeout, MaxTimeout time.Duration
	// Approved is the digest of the tool's definition that a person has let run.
	Approved []byte
	// Acted is set once a round that may have had an effect has been answered.
	Acted bool
	// Forwarded marks a request from another node. It has been through that node's
	// middleware, and is not forwarded again.
	Forwarded bool

	// Times is added to by the Backend.
	Times Times

	// Order keeps the call in its place among its caller's until it is in a queue. It may be nil.
	Order *Order
	place *place

	// Target is filled in before the call reaches a Backend.
	Target
}

// A TaskMode says what a caller makes of tasks.
type TaskMode uint8

// The modes. Their numbers cross to other nodes.
const (
	// TasksIfNeeded has one made only for a tool that does not run without.
	TasksIfNeeded TaskMode = iota
	// TasksIfOffered also lets a modern server choose.
	TasksIfOffered
	// TasksIfSupported also asks a legacy server for one wherever it can make one.
	TasksIfSupported
	// TasksDeclined is TasksIfNeeded, but passes on the refusal of a modern server.
	TasksDeclined
)

// A Client is what a gateway knows of a caller, beyond [messages.Caller]. The zero value
// knows nothing.
type Client struct {
	// Key is the same for all of a client's requests, also where their caller IDs differ.
	// Callers take turns by it. Empty means the caller's ID.
	Key string
	// Token is the same for the clients that hold one token, and is no secret.
	Token string
	// Name is what the client calls itself, and TokenName what the config calls its token.
	Name, TokenName string
	// Budget counts the bytes that wait for the client. While it is full, the client's
	// calls are not sent and its notifications are dropped.
	Budget *budget.Account
	// Presence is nil unless it is known when the client leaves.
	Presence Presence
	// Notify, if not nil, takes a notification for the client that belongs to no request. It never blocks.
	Notify func(method string, params json.RawMessage)
	// Guest is a command that runs once. It uses whichever instance its project has.
	Guest bool
	// Modern says that it speaks a stateless revision.
	Modern bool
}

// An Origin describes a client's request, for its span.
type Origin struct {
	RequestID json.RawMessage
	Revision  string
	// Header is nil unless it came over HTTP.
	Header http.Header
}

// Presence tells whether a client is still there. It is comparable, and its methods never block.
type Presence interface {
	// Connected is true until the client has left, or its session has ended.
	Connected() bool
	// Streaming is true while the client has a stream open, as on stdio.
	Streaming() bool
}

// A Target is what a request's names stand for.
type Target struct {
	Entry *config.Server
	// Name is the server's own name for the tool, prompt or resource.
	Name string
	// Tool is nil unless one is called. Listing is where it was found.
	Tool    *messages.Tool
	Listing *catalog.Listing
}

// Harmless reports whether the request can have no effect, as far as its server can be believed.
func (c *Call) Harmless() bool {
	if c.Frame != nil {
		return c.Frame.IsSetup() || c.Request.Method == messages.ReadResource || c.Request.Method == messages.GetPrompt
	}
	return !c.Entry.Untrusted && !IsExtension(c.Request.Method) && (c.Tool == nil || c.Tool.ReadOnly)
}

// IsExtension reports whether a method is one that we know nothing of, and only pass on.
func IsExtension(method messages.Method) bool {
	switch method {
	case "", messages.CallTool, messages.GetPrompt, messages.ReadResource, messages.Complete:
		return false
	default:
		return true
	}
}

// ClientKey is the same for all of a client's calls.
func (c *Call) ClientKey() string { return cmp.Or(c.Client.Key, c.Request.Caller.ID) }

// An Offer is a server's lists, before any profile's filters.
type Offer struct {
	// Listing is nil until known.
	Listing *catalog.Listing
	// Starting is true until the first attempt to connect has ended.
	Starting, Parked bool
	// Deferred says that it has not been started, since nobody has needed it.
	Deferred bool
}

// Listed reports whether the server's items can be offered.
func (o Offer) Listed() bool { return o.Listing != nil && !o.Parked }
