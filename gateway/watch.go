package gateway

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// watch posts a resource's updates to a feed until ctx ends. It returns a
// refusal, or nothing.
func (r *request) watch(ctx context.Context, uri string, f *feed) reply {
	server, own, refusal := r.locate(uri)
	if !refusal.none() {
		return refusal
	}
	if err := r.client.endpoint.listing().outOfReach(&messages.Request{Server: server}); err != nil {
		return r.failed(err)
	}
	caller := messages.Caller{
		ID:           r.callerID(&messages.Request{Server: server}),
		Dir:          r.client.dir,
		Capabilities: r.terms.capabilities,
	}
	qualifier := strings.TrimSuffix(uri, own)
	err := r.client.endpoint.view.Watch(ctx, server, own, caller, func(params json.RawMessage) {
		if qualified := requalify(params, qualifier); qualified != nil {
			params = qualified
		}
		f.post(params)
	})
	if err != nil {
		return r.failed(err)
	}
	return reply{}
}

func (r *request) subscribe() reply {
	c, uri := r.client, jsonrpc.GetString(r.params, "uri")
	if uri == "" {
		return invalidParams(`%s needs a string "uri"`, r.method)
	}
	ctx, refusal := c.addWatch(uri)
	if ctx == nil {
		return refusal
	}
	r.out.yield()
	// The subscription outlives the request, but only once it has succeeded.
	keep := context.AfterFunc(r.ctx, func() { c.dropWatch(uri) })
	if refusal := r.watch(ctx, uri, &c.feed); !refusal.none() {
		if keep() {
			c.dropWatch(uri)
		}
		return refusal
	}
	keep()
	return success("{}")
}

func (r *request) unsubscribe() reply {
	r.client.dropWatch(jsonrpc.GetString(r.params, "uri"))
	return success("{}")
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
