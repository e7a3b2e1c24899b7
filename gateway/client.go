package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/util/ctxvalues"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// The most that one client may have at once.
const (
	maxRequests      = 4096
	maxSubscriptions = 1024
	// maxCapabilities bounds, in bytes, what a client can make us keep.
	maxCapabilities = 64 << 10
)

// A client is the state that requests share: that of an HTTP session, of a
// stream, or of a single HTTP request that has no session.
type client struct {
	g        *Gateway
	endpoint *endpoint
	// id is the client's messages.Caller.ID. It shows in status, so it is no secret.
	id  string
	dir string
	// sessionlessKey, when set, is all that ties a request without a session to others.
	sessionlessKey string
	owner          principal // zero on a stream
	ctx            context.Context
	stop           context.CancelFunc
	notifier       notifier
	questions      openQuestions
	streams        atomic.Int32 // those that it listens on
	modern         atomic.Bool  // as of its latest request

	// stream is nil over HTTP.
	stream *stream
	// contexts and connectedAt are zero unless the client is in this process. Its host may have
	// only just added the profile, and a framework may list only once.
	contexts    *requestContexts
	connectedAt time.Time
	// passthrough is nil unless the client is transparent. opened says that it has made a request
	// by which that is decided.
	passthrough atomic.Pointer[passthrough]
	opened      atomic.Bool

	// listened says that it has had a GET stream.
	listened atomic.Bool
	// notify is its notifier's, bound once.
	notify func(method string, params json.RawMessage)

	// identified is done by its first request, which sets key and account.
	identified sync.Once
	// key is the same for all requests of one client, as far as we can tell.
	key     string
	account *budget.Account

	mu       sync.Mutex
	state    clientState
	requests map[*request]struct{}
	watches  map[string]context.CancelFunc // by URI
}

// A clientState is what a client has said of itself.
type clientState struct {
	// proposed is the protocol revision that initialize asked for.
	proposed     string
	initialized  bool
	capabilities json.RawMessage
	logLevel     string
	name         string // from initialize
}

func newClient(g *Gateway, e *endpoint) *client {
	c := &client{
		g:        g,
		endpoint: e,
		id:       "client-" + rand.Text()[:16],
		state:    clientState{capabilities: json.RawMessage("{}")},
		requests: map[*request]struct{}{},
		notifier: notifier{wake: make(chan struct{}, 1)},
	}
	c.ctx, c.stop = context.WithCancel(g.running)
	return c
}

// close ends the client's requests, subscriptions and instances.
func (c *client) close() {
	c.stop()
	c.endpoint.view.Release(c.id)
}

// Connected implements [backend.Presence].
func (c *client) Connected() bool { return c.ctx.Err() == nil }

// Streaming implements [backend.Presence].
func (c *client) Streaming() bool { return c.streams.Load() > 0 && c.Connected() }

// hasGone is true of a client that has left, or has lost the stream by which it would be known to be there.
func (c *client) hasGone() bool { return !c.Connected() || c.listened.Load() && c.streams.Load() == 0 }

// identify finds out which client this is. Without a session, that depends on the name
// that its request gives.
func (c *client) identify(method string, m meta) {
	if c.sessionlessKey == "" || method == "initialize" {
		c.key, c.account = c.id, c.g.budget.NewAccount()
		return
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", c.sessionlessKey, jsonrpc.GetString(m.info, "name")))
	c.key = "client-" + hex.EncodeToString(sum[:12])
	c.account = c.g.budget.Account(c.key)
}

// declare takes what a client says of itself in initialize. It returns a refusal, or nothing.
func (c *client) declare(params json.RawMessage) reply {
	declared := jsonrpc.Get(params, "capabilities")
	if len(declared) > maxCapabilities {
		return invalidParams("capabilities are over the limit of %d bytes", maxCapabilities)
	}
	proposed, name := jsonrpc.GetString(params, "protocolVersion"), jsonrpc.GetString(jsonrpc.Get(params, "clientInfo"), "name")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.initialized, c.state.proposed, c.state.name = true, fmt.Sprintf("%.40s", proposed), fmt.Sprintf("%.1024s", name)
	if c.notify == nil {
		c.notify = c.notifier.queue
	}
	if jsonrpc.IsObject(declared) {
		c.state.capabilities = bytes.Clone(declared)
	}
	return reply{}
}

// undeclare keeps a handshake that has failed from opening a session. A stream goes on, since
// `connect` repeats its client's handshake unseen.
func (c *client) undeclare() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.initialized = c.state.initialized && c.stream != nil
}

// awaitMediated waits while the client is transparent, and reports false if ctx ends first.
func (c *client) awaitMediated(ctx context.Context) bool {
	p := c.passthrough.Load()
	if p == nil {
		return true
	}
	select {
	case <-p.ended.Done():
	case <-ctx.Done():
	case <-c.g.serving.Done():
	}
	return c.passthrough.Load() == nil && ctx.Err() == nil
}

func (c *client) currentState() clientState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// begin makes a request cancellable, unless there are too many.
func (c *client) begin(r *request) bool {
	c.identified.Do(func() { c.identify(r.method, r.meta) })
	r.values = c.contexts.take(r.id)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.requests) >= maxRequests {
		return false
	}
	c.requests[r] = struct{}{}
	r.state = c.state
	r.ctx, r.cancel = context.WithCancel(ctxvalues.With(c.ctx, r.values))
	return true
}

// end reports whether the client still wants an answer to the request.
func (c *client) end(r *request) (wanted bool) {
	r.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	_, wanted = c.requests[r]
	delete(c.requests, r)
	return wanted
}

// cancelRequest cancels every running request that has the id. A client that reuses
// ids cannot tell their answers apart either.
func (c *client) cancelRequest(id json.RawMessage) {
	name, isString := jsonrpc.String(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := range c.requests {
		same := bytes.Equal(r.id, id)
		if !same && isString {
			other, ok := jsonrpc.String(r.id)
			same = ok && other == name
		}
		if same {
			r.cancel()
			delete(c.requests, r)
		}
	}
}

// addWatch returns the context of a new subscription, or else the reply to give.
func (c *client) addWatch(uri string) (context.Context, reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.watches[uri] != nil:
		return nil, success("{}")
	case len(c.watches) >= maxSubscriptions:
		return nil, invalidParams("this client already has %d subscriptions", maxSubscriptions)
	case c.watches == nil:
		c.watches = map[string]context.CancelFunc{}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	c.watches[uri] = cancel
	return ctx, reply{}
}

func (c *client) dropWatch(uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.watches[uri]; cancel != nil {
		cancel()
		delete(c.watches, uri)
	}
}
