package transports

import (
	"context"
	"time"
)

// A server may send chatterBurst notifications and lines of noise at once, and
// then chatterRate a second. Reading faster would let one flood take two cores,
// the server's and ours, from the calls of all the others.
const (
	chatterBurst = 2000
	chatterRate  = 10_000
	// shortestPause makes the pauses few, and so the times that a flood resumes.
	shortestPause = 20 * time.Millisecond
)

// pace counts something that answers no call, and holds up a reader that is past
// the rate. Nothing is lost: the server waits for room to write.
func (c *Conn) pace() {
	if ahead := c.chatter.Reserve().Delay(); ahead >= shortestPause {
		sleep(c.ctx, ahead)
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// closedWithin reports whether done is closed before d has passed.
func closedWithin(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

// A pacer spaces the attempts to reopen a stream that should stay open.
type pacer struct{ wait time.Duration }

// next returns the wait after a stream that lasted so long: one second, doubling
// up to a minute while streams are short.
func (p *pacer) next(lasted time.Duration) time.Duration {
	if lasted >= 10*time.Second {
		p.wait = 0
	}
	p.wait = min(max(2*p.wait, time.Second), time.Minute)
	return p.wait
}
