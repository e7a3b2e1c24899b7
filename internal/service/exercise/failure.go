package exercise

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// crashed finds the least that brings the server down again. It may have been an earlier
// step than the last, whose work went on after its answer.
func (r *run) crashed(cause error) {
	const leastTries, budget = 10, 12 * time.Second
	stderr, steps := r.client.stderr(), r.history
	if r.failedBefore(steps[len(steps)-1]) {
		return
	}
	r.countFailure()
	lingers := false
	s := newSearch(leastTries, budget, func(steps []step) bool {
		last, ok := r.replay(steps, r.patience)
		err := last.err
		if last.outcome != lost {
			if !ok || !lingers || r.lingerOn() == nil {
				return false
			}
			err = r.client.conn.Err()
		}
		cause, stderr = err, r.client.stderr()
		r.discard()
		return true
	})
	culprits, repeats := steps[len(steps)-1:], true
	if !s.fails(culprits) {
		lingers = true
		culprits, repeats = s.isolate(steps)
	}
	if repeats && culprits[len(culprits)-1].tool.failures == 0 {
		culprits = s.shrink(culprits)
	}
	gone := r.stopped || !r.local() && !r.start()
	r.discard()

	f := r.failure("crash", "crashed the server", culprits, repeats, s.cutShort)
	how, _, _ := strings.Cut(cause.Error(), "; its stderr ended with:")
	how = strings.TrimPrefix(how, "the server's output ended: ")
	f.Evidence, f.Stderr = append([]string{how}, f.Evidence...), stderr
	switch {
	case gone:
		f.Evidence = []string{how, "the last step was " + culprits[len(culprits)-1].String(), "the server has not come back, so nothing was shrunk"}
	case !r.local() && !repeats:
		f.Severity, f.Text = Warning, f.Tool+" lost its connection once"
	case !r.local():
		f.Text = f.Tool + " broke the connection"
	case !repeats:
		f.Text = "the server crashed once, during or after a call of " + f.Tool
	case lingers && len(culprits) == 1:
		f.Text += " after it had answered"
	}
	r.found(f.advise("Check the arguments, catch what the handler and the work that it starts can throw, and answer with isError."))
}

// hung tells a hang from a slow call, by whether the least that is silent stays so for the whole limit.
func (r *run) hung(waited time.Duration) {
	const leastTries, budget = 5, 5 * time.Second
	steps := r.history
	last := steps[len(steps)-1]
	if 2*last.tool.maker.Wait(last.args[0]) > waited {
		r.unchecked("%s: it seems to ask for a long wait", last)
		r.discard()
		return
	}
	if r.failedBefore(last) {
		return
	}
	if last.unreasonable() {
		r.discard()
		// The machine may have been busy.
		if got, _ := r.replay([]step{last}, func(step) time.Duration { return r.limit / 4 }); got.outcome == silent {
			r.found(last.tool.finding("slow", Warning, last.args[0], fmt.Sprintf("gave no answer in %v to arguments that few clients would send", r.limit/4)).
				advise("Give the inputSchema a maximum or a maxLength, and refuse what is outside the schema."))
		}
		r.discard()
		return
	}
	stderr := r.client.stderr()
	r.countFailure()
	silentFor := func(limit func(step) time.Duration) func([]step) bool {
		return func(steps []step) bool {
			got, _ := r.replay(steps, limit)
			return got.outcome == silent
		}
	}
	culprits, cutShort := steps[len(steps)-1:], false
	// A first call has had the whole limit, and there is no quick one to compare it with.
	if last.tool.ordinary.args != nil {
		s := newSearch(leastTries, budget, silentFor(func(s step) time.Duration { return r.patience(s) / 3 }))
		isolated, repeats := s.isolate(steps)
		confirmed := silentFor(func(step) time.Duration { return r.limit })
		if repeats {
			culprits = s.shrink(isolated)
		}
		switch {
		case !r.start() && !r.local(): // It is stuck for good.
		case repeats && confirmed(culprits):
		case repeats && fmt.Sprint(culprits) != fmt.Sprint(isolated) && confirmed(isolated):
			// A slow answer was taken for none, so this time each try waits longer.
			s = newSearch(leastTries, budget, silentFor(func(step) time.Duration { return r.limit / 3 }))
			culprits = s.shrink(isolated)
			if !confirmed(culprits) {
				culprits, s.cutShort = isolated, true
			}
		default:
			r.unchecked("%s: it had no answer after %.1fs once, and no hang showed when it was repeated", last, waited.Seconds())
			r.discard()
			return
		}
		cutShort = s.cutShort
	}
	f := r.failure("hang", fmt.Sprintf("gave neither an answer nor progress in %v", r.limit), culprits, true, cutShort)
	f.Stderr, f.repetition.Timeout = stderr, r.limit
	r.found(f.advise("Answer on every path, and put a time limit on what it waits for. If it is only slow, report progress, or raise --timeout."))
}

// failedBefore drops a tool at its second failure, which would take as long to look into as its first.
func (r *run) failedBefore(s step) bool {
	if s.tool.failures == 0 || !r.local() {
		return false
	}
	s.tool.failures++
	r.unchecked("the rest of %s, which failed again at %s", s.tool.Original, s)
	r.discard()
	return true
}

func (r *run) countFailure() {
	r.discard()
	r.failures++
}

// replay returns the last reply to some steps, and whether all were answered. One call goes
// to the server as it is, and more to a new start.
func (r *run) replay(steps []step, silence func(step) time.Duration) (last reply, answered bool) {
	r.showProgress(", shrinking a failure")
	if len(steps) > 1 {
		r.discard()
	}
	if !r.start() {
		return reply{outcome: barred}, false
	}
	for _, s := range steps {
		replies := s.play(r.ctx, r.client.conn, silence(s), r.limit)
		last = replies[len(replies)-1]
		if !last.outcome.answered() {
			if last.outcome != lost { // The caller reads what it left on stderr.
				r.discard()
			}
			return last, false
		}
		if s.plain() {
			s.tool.learn(s, last)
		}
	}
	return last, true
}

// failure describes the steps that lead to a crash or a hang, and counts it against the last tool.
func (r *run) failure(kind, text string, steps []step, repeats, cutShort bool) Finding {
	const shown = 3
	last := steps[len(steps)-1]
	last.tool.failures++
	if last.tool.dropped() {
		r.unchecked("the rest of %s, after its second crash or hang", last.tool.Original)
	}
	f := last.tool.finding(kind, Error, nil, text)
	switch args := last.args[0]; {
	case !repeats:
		f.Evidence = []string{"the last step was " + last.String(), "the same steps did not do it again"}
	case len(steps) > shown:
		f.Evidence = []string{fmt.Sprintf("it takes %d steps, from %s to %s", len(steps), steps[0], last)}
	case len(steps) > 1 || !last.plain() || args == nil:
		for i, s := range steps {
			f.Evidence = append(f.Evidence, fmt.Sprintf("step %d: %s", i+1, s))
		}
	default:
		f.Arguments = args
		f.Evidence = []string{"the inputSchema allows these arguments"}
		if !last.tool.maker.Fits(args) {
			f.Evidence = []string{"the inputSchema forbids these arguments, which calls for a refusal"}
		}
		// The scratch directory will be gone.
		if scratch := jsonrpc.Quote(string(r.scratch)); jsonrpc.IsObject(args) && len(args) <= briefLength && !bytes.Contains(args, scratch[:len(scratch)-1]) {
			f.repetition.Arguments = args
		}
	}
	if !repeats || slices.ContainsFunc(steps, func(s step) bool { return s.tool != last.tool }) {
		f.repetition = Repetition{}
	}
	if cutShort {
		f.Evidence = append(f.Evidence, "shrinking ran out of time, so less may do it too")
	}
	return f
}
