package gateway

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// listing returns what the client is offered now.
func (c *client) listing() *listing {
	e := c.endpoint
	return e.listingOf(backend.TreeOf(e.view).Catalog(e.profile, &messages.Caller{ID: c.key, Dir: c.dir}))
}

// newCall returns a call of the client's that is no request for a server.
func (c *client) newCall(caller messages.Caller) *backend.Call {
	caller.ID, caller.Dir = c.key, c.dir
	return &backend.Call{
		Profile: c.endpoint.profile, Request: messages.Request{Server: c.endpoint.server, Caller: caller}, Began: time.Now(),
		Client: backend.Client{Key: c.key, Token: c.owner.id, Modern: c.modern.Load()},
	}
}

// startServers starts those that the client is the first to need, and its own instances.
func (c *client) startServers(ctx context.Context, caller messages.Caller) {
	call := c.newCall(caller)
	if c.sessionlessKey == "" || c.currentState().initialized {
		call.Client.Presence = c
	}
	if backend.TreeOf(c.endpoint.view).Start(ctx, call) {
		c.g.started.Store(new(time.Now()))
	}
}

// startupBegan is when the client's wait for servers that are starting counts from.
func (c *client) startupBegan() time.Time {
	return lifecycle.Latest(*c.g.started.Load(), c.connectedAt)
}

// startupEnd is when lists stop waiting for those servers.
func (c *client) startupEnd() time.Time { return c.startupBegan().Add(c.g.limits.StartupWait) }

// awaitListing returns the listing, once it has the servers that were starting.
func (r *request) awaitListing() *listing {
	caller := messages.Caller{Capabilities: r.state.capabilities, Waiting: r.out.yield}
	if !r.modern {
		caller.Ask = r.ask
	}
	r.client.startServers(r.ctx, caller)
	deadline := r.client.startupEnd()
	if entry := r.client.onlyServer(); entry != nil {
		deadline = time.Now().Add(entry.Policy.ConnectTimeout)
	}
	return r.client.awaitListing(r.ctx, deadline, r.out.yield)
}

// awaitListing returns the listing once it lacks no server that is still starting, or
// as it is at the deadline or the end of ctx. It calls waiting before it waits.
func (c *client) awaitListing(ctx context.Context, deadline time.Time, waiting func()) *listing {
	if l := c.listing(); !l.partial || !time.Now().Before(deadline) {
		return l
	}
	waiting()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		changed := c.endpoint.view.Changed()
		if l := c.listing(); !l.partial || !wait.All(ctx, changed) {
			return l
		}
	}
}

// onlyServer returns the entry that a stream stands for, or nil if it has several or is none.
func (c *client) onlyServer() *config.Server {
	if cfg := c.endpoint.view.Config(); cfg != nil && c.stream != nil && !c.endpoint.merged() {
		if i := slices.IndexFunc(cfg.Servers, func(s config.Server) bool { return s.Name == c.endpoint.server }); i >= 0 {
			return &cfg.Servers[i]
		}
	}
	return nil
}

// handshakeListing returns the listing whose instructions a client is given, or else a refusal.
// They are worth a wait for starting servers, but a shorter one than a list is.
func handshakeListing(r *request, waiting func()) (*listing, reply) {
	c := r.client
	caller := messages.Caller{Capabilities: r.state.capabilities} // It cannot be asked for its roots yet.
	c.startServers(r.ctx, caller)
	if entry := c.onlyServer(); entry != nil {
		if err := c.awaitServer(r.ctx, entry, caller); err != nil {
			return nil, cannotStart(err)
		}
	}
	return c.awaitListing(r.ctx, c.startupBegan().Add(r.g.limits.StartupWait/4), waiting), reply{}
}

// awaitServer says why the one server of a stream cannot be used. An editor takes a
// handshake that succeeds to mean that it can.
func (c *client) awaitServer(ctx context.Context, entry *config.Server, caller messages.Caller) *messages.Error {
	tree, call := backend.TreeOf(c.endpoint.view), c.newCall(caller)
	ctx, cancel := context.WithTimeout(ctx, entry.Policy.ConnectTimeout+time.Second) // The attempt itself ends first.
	defer cancel()
	call.Entry = entry
	changed := c.endpoint.view.Changed()
	offer, instance := tree.OfferTo(call)
	for offer.Starting && wait.All(ctx, changed) {
		changed = c.endpoint.view.Changed()
		offer, instance = tree.OfferTo(call)
	}
	for _, s := range c.endpoint.view.Status() {
		switch {
		case s.Server != entry.Name || s.Instance != instance:
		case offer.Listed() && (s.State == messages.Ready || s.State == messages.Draining || s.State == messages.Idle):
			return nil
		case s.State == messages.Backoff && s.Restarts == 0 && !s.Proven && offer.Listing == nil:
			return &messages.Error{Kind: messages.Unavailable, Server: s.Server, Cause: s.Error, Next: s.Next}
		}
	}
	// This waits for a restart, wakes a server that has cooled down, and explains the rest.
	call.Began, call.Timeout = time.Now(), entry.Policy.ConnectTimeout
	err, _ := errors.AsType[*messages.Error](tree.Wake(ctx, call))
	return err
}
