// Package startgate paces the first attempts to connect, so that many servers, or
// many processes with the same servers, do not all start at once. It only ever
// delays an attempt, and never by long: a mute server or a frozen process cannot
// keep the others from starting.
package startgate

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A Gate admits attempts in the order in which they ask. It is safe for
// concurrent use, and has no goroutine of its own.
type Gate struct {
	hold  time.Duration
	slots *semaphore.Weighted
	lock  *sharedLock
}

// New returns a Gate for settings whose defaults are filled in. Processes that
// name the same lockFile take turns; an empty name means no lock.
func New(d config.Discovery, lockFile string) *Gate {
	slots := int64(d.Concurrency)
	if slots <= 0 {
		slots = math.MaxInt64
	}
	g := &Gate{hold: d.Hold, slots: semaphore.NewWeighted(slots)}
	if lockFile != "" {
		g.lock = newSharedLock(lockFile, d.Hold)
	}
	return g
}

// Enter waits for a slot and for the lock, and fails only when ctx ends. Both are
// given up after Hold, or sooner by leave, which may be called more than once.
func (g *Gate) Enter(ctx context.Context) (leave func(), err error) {
	if err := g.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	locked := g.lock != nil && g.lock.acquire(ctx)
	release := sync.OnceFunc(func() {
		if locked {
			g.lock.release()
		}
		g.slots.Release(1)
	})
	if err := ctx.Err(); err != nil {
		release()
		return nil, err
	}
	expiry := time.AfterFunc(g.hold, release)
	return func() {
		expiry.Stop()
		release()
	}, nil
}
