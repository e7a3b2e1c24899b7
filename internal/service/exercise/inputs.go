package exercise

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise/arguments"
)

// findOrdinary looks for arguments that the tool accepts, for the other checks to start from.
func (r *run) findOrdinary(t *tool) {
	deadline, tried := time.Now().Add(r.share(4*time.Second)), map[string]bool{}
	for _, args := range []json.RawMessage{t.maker.Least(), t.maker.Full(), t.maker.Varied(), t.maker.Varied(), t.maker.Varied()} {
		if tried[string(args)] {
			continue
		}
		tried[string(args)] = true
		failures := r.failures
		replies := r.do(t.call(args))
		if r.failures > failures && t.failures == 0 { // An earlier tool was to blame.
			replies = r.do(t.call(args))
		}
		if replies == nil || t.ordinary.ok || time.Now().After(deadline) {
			break
		}
	}
	if t.ordinary.args == nil {
		r.unchecked("the rest of %s: it did not answer its first call", t.Original)
	}
}

// tryArguments sends boundary and malformed values. It ends at a crash or a hang, since
// most others would be the same one again.
func (r *run) tryArguments(t *tool) {
	if t.ordinary.args == nil || !r.start() {
		return
	}
	// All are made first, so that timing has no say in what a seed gives.
	cases := append(t.maker.Cases(t.ordinary.args), t.maker.Combinations()...)
	t.ladders = t.maker.Ladders(t.ordinary.args)
	cases = slices.DeleteFunc(cases, func(args json.RawMessage) bool {
		return t.maker.Wait(args) > max(longestWait, t.maker.Wait(t.ordinary.args))
	})
	// A time to wait is not left for later, since it gives the slow call that the ping needs.
	if i := slices.IndexFunc(t.ladders, func(l arguments.Ladder) bool { return l.Waits }); i >= 0 {
		defer r.climb(t, t.ladders[i])
		t.ladders = slices.Delete(t.ladders, i, i+1)
	}
	before, _ := r.client.measure()
	deadline := time.Now().Add(r.share(12 * time.Second))
	for i, args := range cases {
		switch {
		case r.over():
			return
		case t.failures > 0:
			r.unchecked("further arguments for %s, after its first crash or hang", t.Original)
			return
		case time.Now().After(deadline):
			r.unchecked("%d of the %d arguments for %s: its share of the time ran out", len(cases)-i, len(cases), t.Original)
			return
		}
		r.do(t.call(args))
		if i%16 == 15 {
			r.contain(t, before)
		}
	}
}

// tryLarge makes each value grow in turn.
func (r *run) tryLarge(t *tool) {
	if len(t.ladders) == 0 || !r.start() {
		return
	}
	before, _ := r.client.measure()
	deadline := time.Now().Add(r.share(12 * time.Second))
	for _, ladder := range t.ladders {
		if time.Now().After(deadline) {
			r.unchecked("large values for some arguments of %s: its share of the time ran out", t.Original)
			return
		}
		r.climb(t, ladder)
		r.contain(t, before)
	}
}

// climb stops where the work starts to show, so that no step asks for very much.
func (r *run) climb(t *tool, ladder arguments.Ladder) {
	const largeResult = 4 << 20
	slow := 250*time.Millisecond + 2*t.ordinary.took
	if ladder.Waits {
		slow = longEnough
	}
	for _, args := range ladder.Steps {
		if t.failures > 0 {
			return
		}
		s := t.call(args)
		s.grown, s.endless = !ladder.Waits, ladder.Number && !ladder.Bounded
		replies := r.do(s)
		if replies != nil && replies[0].took > slow && !ladder.Waits { // The machine may have been busy.
			replies = r.do(s)
		}
		if replies == nil || replies[0].took > slow || len(replies[0].result) > largeResult {
			return
		}
	}
}

// contain starts a server anew before what it leaks harms the machine. The repeated calls
// later show whether it is a leak.
func (r *run) contain(t *tool, before usage.Sample) {
	if r.client == nil || !r.local() {
		return
	}
	now, _ := r.client.measure()
	for _, resource := range usage.Resources() {
		if trend := resource.Trend([]usage.Sample{before, now}); trend.Growth() >= resource.Conclusive() {
			r.found(t.finding("leak", Warning, nil, "took the server's "+trend.String()+" over its boundary and malformed arguments").advise(leakAdvice(resource)))
			r.discard()
			return
		}
	}
}
