package actors

import (
	"context"
	"sync"
)

// tasks counts the goroutines that actors start, so that Close can wait for
// them. Unlike a WaitGroup, it can be waited for with a deadline.
type tasks struct {
	mu      sync.Mutex
	running int
	idle    chan struct{}
}

// hold counts one task until the function that it returns is called.
func (t *tasks) hold() (done func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running++; t.running == 1 {
		t.idle = make(chan struct{})
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.running--; t.running == 0 {
			close(t.idle)
		}
	}
}

func (t *tasks) run(f func()) {
	done := t.hold()
	go func() {
		defer done()
		f()
	}()
}

// wait reports whether all tasks ended before ctx did.
func (t *tasks) wait(ctx context.Context) bool {
	t.mu.Lock()
	running, idle := t.running, t.idle
	t.mu.Unlock()
	if running == 0 {
		return true
	}
	select {
	case <-idle:
		return true
	case <-ctx.Done():
		return false
	}
}
