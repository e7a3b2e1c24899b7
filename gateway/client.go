package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"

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
	endpoint *endpoint
	// id is the client's messages.Caller.ID. It shows in status, so it is no secret.
	id  string
	dir string
	// alias, when set, is all that links a request without a session to others.
	alias string
	token string // the name of its HTTP token
	ctx   context.Context
	stop  context.CancelFunc
	feed  feed

	mu       sync.Mutex
	terms    terms
	requests map[*request]struct{}
	watches  map[string]context.CancelFunc // by URI
	// questions wait for an answer, by the id that they were sent with.
	questions    map[string]chan jsonrpc.Message
	lastQuestion int64
}

// terms are what a client has said of itself.
type terms struct {
	// proposed is the revision that initialize asked for.
	proposed     string
	initialized  bool
	capabilities json.RawMessage
	logLevel     string
	name         string // from initialize
}

func (g *Gateway) newClient(e *endpoint) *client {
	c := &client{
		endpoint: e,
		id:       "client-" + rand.Text()[:16],
		terms:    terms{capabilities: json.RawMessage("{}")},
		requests: map[*request]struct{}{},
		feed:     feed{wake: make(chan struct{}, 1)},
	}
	c.ctx, c.stop = context.WithCancel(g.running)
	return c
}

// leave ends the client's requests, subscriptions and instances.
func (c *client) leave() {
	c.stop()
	c.endpoint.view.Release(c.id)
}

func (c *client) agreed() terms {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.terms
}

// begin makes a request cancellable, unless there are too many.
func (c *client) begin(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.requests) >= maxRequests {
		return false
	}
	c.requests[r] = struct{}{}
	r.terms = c.terms
	r.ctx, r.cancel = context.WithCancel(c.ctx)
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

// withdraw cancels every running request that has the id. A client that reuses
// ids cannot tell their answers apart either.
func (c *client) withdraw(id json.RawMessage) {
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
