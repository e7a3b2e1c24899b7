//go:build linux

package soak

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A target is one server of a gateway, with what its clients have done and met.
type target struct {
	server
	gateway *gateway

	floodCalls, refusals, cancellations, stalls, ignored atomic.Int64

	mu        sync.Mutex
	crashes   []span
	succeeded int
	failures  []outcome
	worstWait time.Duration
}

type span struct{ from, to time.Time }

func (s span) overlaps(o span) bool { return s.from.Before(o.to) && o.from.Before(s.to) }

// An outcome is that of a well-behaved client's call.
type outcome struct {
	span
	tool string
	err  error
}

// visit connects a client, and hangs up when run returns.
func (x *target) visit(ctx context.Context, revision string, opts *mcp.ClientOptions, run func(*client)) {
	c, err := x.gateway.connect(x.name, revision, opts)
	if err != nil {
		x.gateway.t.Errorf("connecting to %s: %v", x.name, err)
		return
	}
	defer c.hangUp()
	if ctx.Err() == nil {
		run(c)
	}
}

// record counts only the wait of a call that its client has left.
func (x *target) record(o outcome, left bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.worstWait = max(x.worstWait, o.to.Sub(o.from))
	if o.err == nil {
		x.succeeded++
	} else if !left {
		x.failures = append(x.failures, o)
	}
}

func (x *target) recordCrash(s span) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.crashes = append(x.crashes, s)
}

// sawEverything reports whether each client has had its way, so that a short run proves something.
func (x *target) sawEverything() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.succeeded >= 8 && len(x.crashes) > 0 && min(x.refusals.Load(), x.cancellations.Load(), x.stalls.Load()) > 0 &&
		(x.ignored.Load() > 0 || !x.canAsk())
}

// report fails the test for each failure that sharing a process does not make unavoidable.
func (x *target) report(t *testing.T) {
	var atCrash, behindQuestion, other int
	for _, o := range x.failures {
		switch {
		case x.parallel && crashed(o.err) && slices.ContainsFunc(x.crashes, o.overlaps):
			atCrash++
		case !x.parallel && strings.Contains(o.err.Error(), "behind an open question"):
			behindQuestion++
		default:
			other++
			if other <= 10 {
				t.Errorf("%s: %s failed at %s, after %v: %v", x.name, o.tool, o.to.Format(time.TimeOnly), o.to.Sub(o.from), o.err)
			}
		}
	}
	t.Logf("%s: %d calls succeeded; %d failed at a crash, %d behind a question and %d otherwise; the worst wait was %v",
		x.name, x.succeeded, atCrash, behindQuestion, other, x.worstWait.Round(time.Millisecond))
	t.Logf("%s: beside them were %d flooding calls (%d refused), %d cancellations, %d stalls, %d crashes and %d ignored questions",
		x.name, x.floodCalls.Load(), x.refusals.Load(), x.cancellations.Load(), x.stalls.Load(), len(x.crashes), x.ignored.Load())
	if !x.sawEverything() {
		t.Errorf("%s: a client never had its turn", x.name)
	}
}
