package simulation

import (
	"errors"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// check holds what the callers were told against what the servers saw.
func (w *world) check() {
	var broken []string
	w.mu.Lock()
	for _, b := range w.backends {
		ledger := b.server.Ledger()
		for _, e := range ledger[b.audited:] {
			if e.Event == faults.Effect {
				w.calls[e.Detail].effects++
			} else if c := w.calls[jsontest.Get(e.Detail, "text").Str]; c != nil && e.Event == faults.Called {
				c.arrivals++
				if c.arrivals == 1 {
					w.arrivals++
					c.arrival = w.arrivals
				}
			}
		}
		b.audited = len(ledger)
	}
	for _, c := range w.calls {
		if problem := c.problem(); problem != "" {
			broken = append(broken, c.token+" "+problem)
		}
	}
	w.mu.Unlock()
	for _, problem := range broken {
		w.fail("%s", problem)
	}
}

// problem needs the world's lock.
func (c *call) problem() string {
	e, failed := errors.AsType[*messages.Error](c.err)
	switch {
	case c.effects > 1:
		return fmt.Sprintf("took effect %d times", c.effects)
	case failed && e.RetrySafe && c.effects > 0:
		return "took effect, and was reported as safe to retry"
	case failed && e.Kind == messages.Busy && c.arrivals > 0 && c.tool != "ask" && c.tool != "peek" && c.backend.transport == config.Stdio:
		return "reached its server, and was reported as not sent"
	case c.follows != nil && c.arrival != 0 && c.follows.arrival > c.arrival && c.configs == c.world.configs:
		return "overtook " + c.follows.token
	case c.answered && c.err == nil && c.tool == "effect" && c.effects == 0:
		return "has a result, and never ran"
	case !c.answered && !c.began.IsZero() && c.late():
		return "is past its deadline with no answer"
	default:
		return ""
	}
}

func (w *world) unanswered() []*call {
	w.mu.Lock()
	defer w.mu.Unlock()
	var open []*call
	for _, c := range w.calls {
		if !c.answered {
			open = append(open, c)
		}
	}
	return open
}

// expect accepts no error, or one of those kinds.
func (w *world) expect(err error, kinds ...messages.ErrorKind) {
	w.t.Helper()
	if e, ok := errors.AsType[*messages.Error](err); err != nil && (!ok || !slices.Contains(kinds, e.Kind)) {
		w.fail("unexpected error: %v", err)
	}
}

// checkRecovery stops the faults. Every server must then come back by itself, and
// serve its tools and its subscriptions.
func (w *world) checkRecovery() {
	for len(w.cures) > 0 {
		w.cureFault()
	}
	for len(w.unanswered()) > 0 && !w.t.Failed() {
		time.Sleep(time.Minute)
		w.check()
	}
	time.Sleep(rest)
	synctest.Wait()
	w.note("the faults are over")
	for _, profile := range w.system.Profiles() {
		for _, s := range w.system.Profile(profile).Status() {
			if s.State != messages.Disabled {
				w.checkServer(profile, s)
			}
		}
	}
}

func (w *world) checkServer(profile string, s messages.Status) {
	// A gateway starts no copy just to list a server that has instances, so its tools are checked after a call.
	listedOnUse := w.gateway && s.Instance == "" && w.backend(s.Server).share != config.ShareAll
	if s.State != messages.Ready && s.State != messages.Idle || s.Tools == 0 && !listedOnUse || s.Breaker == messages.BreakerIsOpen && s.State == messages.Ready {
		w.fail("%s/%s has not recovered: %+v", profile, s.Server, s)
	}
	if s.Instance != "" {
		return
	}
	for _, id := range clients() {
		// Nothing but a call shows that a server without keepalive is wedged.
		if err := w.touch(profile, s.Server, id); err != nil {
			w.expect(err, messages.Timeout, messages.Busy, messages.Unavailable)
			time.Sleep(rest)
			w.expect(w.touch(profile, s.Server, id))
		}
	}
	for _, now := range w.system.Profile(profile).Status() {
		if now.Server == s.Server && now.Instance == "" && now.Tools == 0 {
			w.fail("%s/%s has been called, and lists no tools: %+v", profile, s.Server, now)
		}
	}
	for _, watch := range w.watches {
		if watch.profile != profile || watch.backend.name != s.Server || !watch.agreed.Load() || watch.ctx.Err() != nil {
			continue
		}
		before := watch.updates.Load()
		w.expect(w.touch(profile, s.Server, watch.caller.ID))
		if watch.updates.Load() == before {
			w.fail("%s no longer hears of changes to %s/%s", watch.caller.ID, profile, s.Server)
		}
	}
}

// touch changes the watched resource, and lets the news spread.
func (w *world) touch(profile, server, id string) error {
	c := w.newCall(w.backend(server), "touch")
	c.profile, c.patience, c.request.Caller = profile, 0, callerOf(id)
	c.run()
	time.Sleep(2 * time.Second)
	synctest.Wait()
	return c.err
}
