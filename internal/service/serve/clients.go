package serve

import (
	"context"
	"sync"
	"time"
)

// A clientCount counts the clients of the control socket, and tells when there has long
// been none. The zero value is ready to use.
type clientCount struct {
	mu      sync.Mutex
	clients int
	closed  bool
	changed chan struct{}
}

// add counts a client until remove is called. It refuses one after close.
func (c *clientCount) add() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.clients++
		c.notify()
	}
	return !c.closed
}

func (c *clientCount) remove() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients--
	c.notify()
}

func (c *clientCount) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}

func (c *clientCount) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clients
}

func (c *clientCount) notify() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// awaitIdle waits until there has been no client for the time that limit returns, and
// then closes c. It reports false if ctx ends first. limit is asked each time that
// the last client leaves, and a negative one means never. The wait begins again while needed holds.
func (c *clientCount) awaitIdle(ctx context.Context, limit func() time.Duration, needed func() bool) bool {
	for {
		changed := make(chan struct{})
		c.mu.Lock()
		c.changed = changed
		unused := c.clients == 0
		c.mu.Unlock()
		var expired <-chan time.Time
		if wait := limit(); unused && wait >= 0 {
			expired = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return false
		case <-changed:
		case <-expired:
			if needed() {
				continue
			}
			c.mu.Lock()
			idle := c.changed == changed
			c.closed = c.closed || idle
			c.mu.Unlock()
			if idle {
				return true
			}
		}
	}
}
