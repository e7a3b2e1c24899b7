//go:build unix

package integration_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Promise 1: every call ends exactly once, by its deadline, with a result or a typed error.

func TestEveryCallGetsItsOwnAnswerOrATypedError(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		script := faulty("crash-before:p=0.01", "crash-during:p=0.01", "cut:p=0.01", "garble:p=0.01", "drop:p=0.01",
			"repeat:p=0.2", "noise:p=0.1", "latency:p=0.3,delay=1ms,jitter=10ms", "http-status:p=0.02", "reset-after:p=0.02")
		script.Seed = 7
		s := on(script)
		s.Parallel = true
		s.Policy = config.Policy{Timeout: 500 * time.Millisecond, BreakerThreshold: config.Off, ReconnectRetries: 1000}
		h := start(t, s.Server)

		together(16, func(caller int) {
			for n := range 10 {
				args := fmt.Sprintf(`{"text":"call %d of caller %d"}`, n, caller)
				tool, want := "echo", args
				if n%2 == 1 {
					tool, want = "effect", "done"
				}
				res, err := h.try("s", tool, args)
				if err == nil {
					equal(t, "the answer", res.Text(), want)
				} else if e, ok := errors.AsType[*messages.Error](err); !ok || e.Kind == messages.Cancelled {
					t.Errorf("a call ended with %v", err)
				}
			}
		})
		h.recovers("s")
		for call, n := range tally(s.ledger().Of(faults.Effect)) {
			equal(t, "effects of "+call, n, 1)
		}
		eventually(t, "an empty queue", func() bool { return h.status("s").Queued+h.status("s").InFlight == 0 })
	})
}

func tally(entries faults.Ledger) map[string]int {
	counts := map[string]int{}
	for _, entry := range entries {
		counts[entry.Detail]++
	}
	return counts
}

func TestAWedgedServerTimesOutAndIsReplaced(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Policy = config.Policy{Timeout: 300 * time.Millisecond, ProbeTimeout: 300 * time.Millisecond}
	h := start(t, s.Server)
	wedged := h.status("s").PID

	equal(t, "RetrySafe", h.timesOut("s", "wedge").RetrySafe, false)
	awaitGone(t, wedged)
	h.recovers("s")
}

func TestCancellingReachesTheServerAndFreesItsTurn(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s := on(faults.Script{})
		h := start(t, s.Server)
		ctx, cancel := context.WithCancel(h.ctx)
		defer cancel()
		done := h.begin(ctx, request("s", "sleep", forever))
		s.await(t, 1, faults.Called, "sleep")
		cancel()

		e := wantKind(t, <-done, messages.Cancelled)
		equal(t, "it wraps the context's error", errors.Is(&e.Error, context.Canceled), true)
		s.await(t, 1, faults.Cancelled)
		equal(t, "the next call", h.call("s", "echo", `{"a":1}`), `{"a":1}`)
		equal(t, "restarts", h.status("s").Restarts, 0)
	})
}

func TestCallsTakeTurnsAndAFullQueueRefuses(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Policy.MaxQueuedCalls = 5
	h := start(t, s.Server)
	ctx, release := context.WithCancel(h.ctx)
	defer release()
	first := h.begin(ctx, request("s", "sleep", forever))
	s.await(t, 1, faults.Called, "sleep")

	var queued []<-chan error
	for n := range 5 {
		queued = append(queued, h.begin(h.ctx, request("s", "effect", fmt.Sprintf(`{"text":"%d"}`, n))))
	}
	equal(t, "RetrySafe", h.fails(messages.Busy, "s", "effect", "").RetrySafe, true)
	release()
	wantKind(t, <-first, messages.Cancelled)
	for _, done := range queued {
		must(t, <-done)
	}
	var order []byte
	for _, effect := range s.ledger().Of(faults.Effect) {
		order = append(order, effect.Detail...)
	}
	equal(t, "the order of effects", string(order), "01234")
}

func TestCloseAnswersEveryCaller(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s := on(faults.Script{})
		h := start(t, s.Server)
		running := h.begin(h.ctx, request("s", "sleep", forever))
		s.await(t, 1, faults.Called, "sleep")
		queued := h.begin(h.ctx, request("s", "effect", ""))

		must(t, h.sys.Close())
		wantKind(t, <-running, messages.OutcomeUnknown)
		equal(t, "RetrySafe", wantKind(t, <-queued, messages.Closed).RetrySafe, true)
		h.fails(messages.Closed, "s", "effect", "")
		equal(t, "effects", s.count(faults.Effect), 0)
	})
}

func TestShutdownLetsARunningCallFinish(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	h := start(t, s.Server)
	running := h.begin(h.ctx, request("s", "sleep", `{"ms":200}`))
	s.await(t, 1, faults.Called, "sleep")
	must(t, h.sys.Shutdown(h.ctx))
	must(t, <-running)
}
