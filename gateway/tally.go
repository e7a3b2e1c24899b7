package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// farewell is how long cancelled requests get to tell their clients.
const farewell = time.Second

// A tally counts the requests that have yet to be answered.
type tally struct {
	mu       sync.Mutex
	n        int
	draining bool
	idle     chan struct{} // closed when n reaches zero while draining
}

func (t *tally) add(delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.n += delta
	if t.n == 0 && t.draining {
		t.draining = false
		close(t.idle)
		t.idle = make(chan struct{})
	}
}

// drain waits for the count to reach zero, then calls abort. If it has to give
// up first, it allows the aborted requests a moment to end.
func (t *tally) drain(ctx context.Context, limit time.Duration, abort func()) error {
	defer abort()
	t.mu.Lock()
	idle, busy := t.idle, t.n > 0
	t.draining = busy
	t.mu.Unlock()
	if !busy {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}
	abort()
	select {
	case <-idle:
	case <-time.After(farewell):
	}
	return fmt.Errorf("cancelled the requests that were still running: %w", ctx.Err())
}
