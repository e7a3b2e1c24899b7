package daemon

import (
	"context"
	"sync"
	"time"
)

// Usage counts a gateway's clients, and tells when it has long had none. The zero
// value is ready to use.
type Usage struct {
	mu      sync.Mutex
	clients int
	closed  bool
	changed chan struct{}
}

// Enter counts a client until it calls Leave. It refuses one after Close.
func (u *Usage) Enter() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.closed {
		u.clients++
		u.notify()
	}
	return !u.closed
}

// Leave undoes Enter.
func (u *Usage) Leave() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.clients--
	u.notify()
}

// Close admits no more clients.
func (u *Usage) Close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.closed = true
}

// Clients returns how many there are.
func (u *Usage) Clients() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.clients
}

func (u *Usage) notify() {
	if u.changed != nil {
		close(u.changed)
		u.changed = nil
	}
}

// Idle waits until there has been no client for the time that limit returns, and
// then closes u. It reports false if ctx ends first. limit is asked each time that
// the last client leaves, and a negative one is never met.
func (u *Usage) Idle(ctx context.Context, limit func() time.Duration) bool {
	for {
		changed := make(chan struct{})
		u.mu.Lock()
		u.changed = changed
		unused := u.clients == 0
		u.mu.Unlock()
		var expired <-chan time.Time
		if wait := limit(); unused && wait >= 0 {
			expired = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return false
		case <-changed:
		case <-expired:
			u.mu.Lock()
			idle := u.changed == changed
			u.closed = u.closed || idle
			u.mu.Unlock()
			if idle {
				return true
			}
		}
	}
}
