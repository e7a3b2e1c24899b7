package backend

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// An Order keeps each caller's calls to one server in their order on their way to its queue.
// A caller that pipelines makes its next call as soon as one has to wait, such as for the
// server's first listing, and nothing else would keep that from arriving first. The zero
// value is ready to use.
type Order struct {
	// held counts the places, so that calls need no lock while there are none.
	held atomic.Int32
	mu   sync.Mutex
	last map[orderKey]*place
}

type orderKey struct{ profile, client, server string }

// A place is held by a call that waits outside its server's queue.
type place struct {
	key orderKey
	// before is the place that was last when this one was taken, or nil.
	before *place
	left   chan struct{}
}

// AwaitTurn waits for the caller's earlier calls to the same server to be queued, and
// reports whether there were any.
func (c *Call) AwaitTurn(ctx context.Context) (waited bool, _ error) {
	if c.Order == nil || c.place != nil || c.Order.held.Load() == 0 || !c.takePlace(false) {
		return false, nil
	}
	c.tellCaller()
	for p := c.place.before; p != nil; p = c.Order.earlier(p) {
		if !wait.All(ctx, p.left) {
			return true, failure.Cancelled(ctx, c.Entry.Name, true)
		}
	}
	c.Order.mu.Lock()
	defer c.Order.mu.Unlock()
	c.place.before = nil
	return true, nil
}

// earlier returns what a place was still waiting for when it was left.
func (o *Order) earlier(p *place) *place {
	o.mu.Lock()
	defer o.mu.Unlock()
	return p.before
}

// takePlace takes the last place. Unless first is set, it does so only if others hold one.
func (c *Call) takePlace(first bool) bool {
	o, key := c.Order, orderKey{c.Profile, c.ClientKey(), c.Entry.Name}
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.last[key]
	if before == nil && !first {
		return false
	}
	if o.last == nil {
		o.last = map[orderKey]*place{}
	}
	c.place = &place{key: key, before: before, left: make(chan struct{})}
	o.last[key] = c.place
	o.held.Add(1)
	return true
}

// Waiting tells the caller that the call has to wait, and keeps its later calls behind it.
func (c *Call) Waiting() {
	if c.Order != nil && c.place == nil {
		c.takePlace(true)
	}
	c.tellCaller()
}

// Queued tells the caller that the call has its place in a queue, or needs none.
func (c *Call) Queued() {
	c.Leave()
	c.tellCaller()
}

// Leave gives up the call's place, if it holds one. A copy of the Call shares that place.
func (c *Call) Leave() {
	p, o := c.place, c.Order
	if p == nil {
		return
	}
	c.place = nil
	o.mu.Lock()
	defer o.mu.Unlock()
	if wait.IsClosed(p.left) {
		return
	}
	close(p.left)
	o.held.Add(-1)
	if o.last[p.key] != p {
		return
	}
	for p != nil && wait.IsClosed(p.left) {
		delete(o.last, p.key)
		p = p.before
	}
	if p != nil {
		o.last[p.key] = p
	}
}

func (c *Call) tellCaller() {
	if waiting := c.Request.Caller.Waiting; waiting != nil {
		waiting()
	}
}
