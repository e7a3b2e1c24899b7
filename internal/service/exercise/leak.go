package exercise

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	// Each tool gets screenCalls, or fewer if it writes. One whose server is still growing
	// then goes on for up to followTime, to see whether that levels off.
	screenCalls, screenWrites = 1200, 80
	followTime                = 15 * time.Second
	maxSamples                = 20
	// fewCalls are needed for even a large leak of memory to add up to a finding.
	fewCalls = 200
	// releaseTime is for what a server lets go of by itself, such as a child that soon exits.
	releaseTime = 2 * time.Second
)

// A series is samples that are evenly spaced, by calls, however many calls there are.
type series struct {
	samples      []usage.Sample
	calls, every int
}

func (s *series) add(sample usage.Sample) {
	s.samples = append(s.samples, sample)
	if len(s.samples) > maxSamples {
		for i := range maxSamples/2 + 1 {
			s.samples[i] = s.samples[2*i]
		}
		s.samples, s.every = s.samples[:maxSamples/2+1], 2*s.every
	}
}

// growing reports whether anything grew by more than a little in the latter half.
func (s *series) growing() bool {
	const leastBytes, leastPerCall = 4 << 20, 6 << 10 // A runtime that is warming up takes less.
	return s.lateGrowth(usage.Children) > 1 || s.lateGrowth(usage.Descriptors) > 1 ||
		s.lateGrowth(usage.Memory) >= max(leastBytes, int64(s.calls/2)*leastPerCall)
}

func (s *series) lateGrowth(r usage.Resource) int64 {
	return r.Trend(s.samples[len(s.samples)/2:]).Growth()
}

// conclusive lets uneven growth go on for longer, since garbage may be hiding a steady part.
func (s *series) conclusive() bool {
	return len(s.samples) >= usage.LeastSamples && slices.ContainsFunc(usage.Resources(), func(r usage.Resource) bool {
		trend := r.Trend(s.samples)
		return trend.Steady && trend.Growth() >= r.Conclusive() || trend.Growth() >= 2*r.Conclusive()
	})
}

// worthFollowing goes past followTime only for growth that is on course to be large soon.
func (s *series) worthFollowing(elapsed time.Duration) bool {
	const longest = 3 * followTime
	if elapsed < followTime {
		return true
	}
	trend := usage.Memory.Trend(s.samples)
	return elapsed < longest && !trend.Leaks() && float64(trend.Growth())*longest.Seconds()/elapsed.Seconds() >= float64(usage.Memory.Large())
}

// watchUsage repeats the same calls, so that a cache has no reason to grow.
func (r *run) watchUsage(t *tool) {
	if t.ordinary.args == nil || t.dropped() || !r.start() {
		return
	}
	first, seen := r.client.measure()
	switch {
	case !seen:
		r.unchecked("memory, descriptors and children: that needs Linux, and a server on this machine")
		return
	case t.ordinary.took > longEnough:
		r.unchecked("what repeated calls of %s leak: it is too slow", t.Original)
		return
	}
	calls, least := []json.RawMessage{t.ordinary.args}, screenCalls
	if t.declined != nil { // What a tool opens, it often forgets to close when it fails.
		calls = append(calls, t.declined)
	}
	if !t.ReadOnly {
		least = screenWrites
	}
	s := series{samples: []usage.Sample{first}, every: 1}
	var calling time.Duration
	for began := time.Now(); !s.conclusive() && s.worthFollowing(time.Since(began)); {
		// On a busy machine measuring can take longer than calling, and is not the tool's time.
		screened := s.calls >= least || calling > r.share(8*time.Second) && len(s.samples) > usage.LeastSamples
		if screened && !s.growing() {
			break
		}
		batch := time.Now()
		for range s.every {
			if r.serially(t, calls) == nil {
				return
			}
			s.calls += len(calls)
		}
		calling += time.Since(batch)
		sample, _ := r.client.measure()
		s.add(sample)
	}
	for _, resource := range usage.Resources() {
		trend := resource.Trend(s.samples)
		suspect := trend.Steady && trend.Growth() >= resource.Notable() || s.lateGrowth(resource) >= 2*resource.Notable()
		if !suspect || !s.growing() || r.released(trend) {
			continue
		}
		severity, text, pace := Warning, "may leak ", "and it had not levelled off"
		if trend.Leaks() {
			severity, text, pace = Error, "leaks ", "at a steady pace to the end"
		}
		r.found(t.finding("leak", severity, t.ordinary.args, text+string(resource),
			fmt.Sprintf("%d calls took the server's %s, %s", s.calls, trend, pace)).advise(leakAdvice(resource)))
		r.discard()
		return
	}
	if s.calls < min(least, fewCalls) {
		t.fewRepeats = s.calls
	}
}

// tooFewRepeats says which tools had too few calls to show a leak of memory, if any had.
func tooFewRepeats(tools []*tool) string {
	var names []string
	most := 0
	for _, t := range tools {
		if t.fewRepeats > 0 {
			names, most = append(names, t.Original), max(most, t.fewRepeats)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("a leak of memory in %s: there was time for at most %d repeated calls", strings.Join(names, ", "), most)
}

// released reports whether a server that is left alone gives back a good part of what it took.
func (r *run) released(trend usage.Trend) bool {
	for began := time.Now(); time.Since(began) < releaseTime && wait.Sleep(r.ctx, releaseTime/8); {
		if now, _ := r.client.measure(); trend.Resource.In(now) < trend.To-trend.Growth()/4 {
			return true
		}
	}
	return false
}

func leakAdvice(resource usage.Resource) string {
	switch resource {
	case usage.Children:
		return "Stop the processes that a call starts, and wait for them, on every path."
	case usage.Descriptors:
		return "Close the files and sockets that a call opens, on every path."
	default:
		return "Look for a list, a map or a listener that each call adds to, and give it a limit."
	}
}
