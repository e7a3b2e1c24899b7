package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

const crashCheck = "no crash without a fault"

// conductCheckers judge the servers, which may do badly under a supervisor that does all it should.
func conductCheckers(s *spec) []checker {
	return []checker{
		{crashCheck, AboutServers, s.checkCrashes},
		{"some call succeeds", AboutServers, s.checkSomeSuccess},
		{"no steady growth", AboutServers, checkGrowth},
	}
}

// A Crash is the times that a server ended, or could not be reached, in the same way.
type Crash struct {
	Server string `json:"server"`
	// Provoked reports that a fault or a kill caused it.
	Provoked bool   `json:"provoked"`
	Count    int    `json:"count"`
	Text     string `json:"text"`
	// Stderr is the last that the first of them wrote.
	Stderr []string `json:"stderr,omitempty"`
}

// String returns one line, without the stderr.
func (c Crash) String() string {
	why := "with no fault to cause it"
	if c.Provoked {
		why = "by a fault"
	}
	return fmt.Sprintf("%s went down %s, %s: %s", c.Server, count(c.Count, "time"), why, c.Text)
}

const (
	// stderrFollows comes between a cause and what it quotes.
	stderrFollows = "; its stderr ended with:\n"
	// unreachable is how a front says that it got no answer from its remote server.
	unreachable = "the server behind the proxy: "
)

// processEnd matches the part of a cause that says that a process went by itself, and was not ended by the tree.
var processEnd = lazy.Regexp(`the process (ended|exited|was killed|closed).*`)

// crashes returns those of one server, in order of their first time.
func (r *record) crashes() (all []Crash) {
	add := func(text, stderr string, provoked bool) {
		i := slices.IndexFunc(all, func(c Crash) bool { return c.Text == text && c.Provoked == provoked })
		if i < 0 {
			i, all = len(all), append(all, Crash{Server: r.Name, Provoked: provoked, Text: text})
			for line := range strings.Lines(stderr) {
				all[i].Stderr = append(all[i].Stderr, strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "  "))
			}
		}
		all[i].Count++
	}
	if r.Kind() != config.Stdio {
		r.remoteCrashes(add)
		return all
	}
	starts, counted := r.ledger.Of(faults.Started), -1
	lethal := r.ledger.Of(faults.Fired, string(faults.Crash), string(faults.CrashBefore), string(faults.CrashDuring),
		string(faults.CrashAfter), string(faults.Flap), string(faults.Cut))
	for _, ev := range r.events {
		cause, stderr, _ := strings.Cut(ev.Cause, stderrFollows)
		later, _ := slices.BinarySearchFunc(starts, ev.Time, func(e faults.Entry, t time.Time) int { return e.Time.Compare(t) })
		text, start := processEnd().FindString(cause), later-1
		if text == "" || start <= counted { // Several events may tell of one end.
			continue
		}
		counted = start
		during := func(t time.Time) bool { return !t.Before(starts[start].Time) && !t.After(ev.Time) }
		add(text, stderr, slices.ContainsFunc(lethal, func(e faults.Entry) bool { return during(e.Time) }) ||
			slices.ContainsFunc(r.acts, func(a act) bool { return a.Signal == kill && during(a.Time) }))
	}
	return all
}

// remoteCrashes counts each stretch in which the front could not reach the real server. A
// fault only pretends that, but may break a request that the front has under way.
func (r *record) remoteCrashes(add func(text, stderr string, provoked bool)) {
	fired, down := r.ledger.Of(faults.Fired), false
	for _, c := range r.calls {
		switch {
		case c.answered():
			down = false
		case down || c.Err == nil || !strings.Contains(c.Err.Cause, unreachable):
		case !slices.ContainsFunc(fired, func(e faults.Entry) bool { return !e.Time.Before(c.Start) && !e.Time.After(c.end()) }):
			_, cause, _ := strings.Cut(c.Err.Cause, unreachable)
			add(cause, "", false)
			down = true
		}
	}
}

func (r *record) unprovoked() []Crash {
	return slices.DeleteFunc(r.crashes(), func(c Crash) bool { return c.Provoked })
}

// hasOwnTrouble reports that what goes wrong with a server need not be the supervisor's doing.
func (r *record) hasOwnTrouble() bool { return r.times("ready") == 0 || len(r.unprovoked()) > 0 }

// expectsOf returns the tables that are about a server.
func (s *spec) expectsOf(r *record) []expectSpec {
	return slices.DeleteFunc(slices.Clone(s.Expects), func(e expectSpec) bool { return !matches(e.Server, r.Name) })
}

func (s *spec) checkCrashes(h *history, f *finding) {
	watched, expected := 0, 0
	for _, r := range h.servers {
		allowed, total := 0, 0
		for _, e := range s.expectsOf(r) {
			if e.MaxCrashes != nil {
				allowed = max(allowed, *e.MaxCrashes)
			}
		}
		crashes := r.unprovoked()
		for _, c := range crashes {
			total += c.Count
		}
		if len(r.ledger) > 0 {
			watched++
		}
		if total <= allowed {
			expected += total
			continue
		}
		for _, c := range crashes {
			f.breakf("%s", c)
		}
	}
	f.saw(watched, "no server ran", "%s watched", count(watched, "server"))
	if expected > 0 {
		f.detail = fmt.Sprintf("there were %d, which max_crashes allows", expected)
	}
}

func (s *spec) checkSomeSuccess(h *history, f *finding) {
	judged, good, total := 0, 0, 0
	for _, r := range h.servers {
		succeeded := r.successes()
		good, total = good+succeeded, total+len(r.calls)
		if len(r.calls) == 0 || succeeded == 0 && s.expectsNoSuccess(r) {
			continue
		}
		judged++
		if succeeded == 0 {
			f.breakf("none of the %d calls to %s succeeded; the first ended with: %s", len(r.calls), r.Name, r.calls[0].complaint())
		}
	}
	otherwise := "no call was made"
	if total > 0 {
		otherwise = "none did, as the scenario expects"
	}
	f.saw(judged, otherwise, "%d of %d did", good, total)
}

// expectsNoSuccess reports whether the scenario allows for that, or names the way that each call failed.
func (s *spec) expectsNoSuccess(r *record) bool {
	expects := s.expectsOf(r)
	if slices.ContainsFunc(expects, func(e expectSpec) bool { return e.MinSuccess != nil && *e.MinSuccess == 0 }) {
		return true
	}
	return !slices.ContainsFunc(r.calls, func(c call) bool {
		return !s.Calls[c.Spec].Result.expectsError() && !slices.ContainsFunc(expects, func(e expectSpec) bool { return c.failedAs(e.Errors...) })
	})
}

func (r *record) successes() (n int) {
	for _, c := range r.calls {
		if c.succeeded() {
			n++
		}
	}
	return n
}

// checkGrowth looks at the longest-lived process of each server, since a restart hides a leak.
func checkGrowth(h *history, f *finding) {
	const leastSamples = 2 * usage.LeastSamples
	measured := 0
	for _, r := range h.servers {
		var longest []usage.Sample
		for front, samples := range r.held {
			// What this fault starts is not the server's.
			spawned := slices.ContainsFunc(r.ledger.Of(faults.Fired, string(faults.Grandchild)), func(e faults.Entry) bool { return e.PID == front })
			if !spawned && len(samples) > len(longest) {
				longest = samples
			}
		}
		if len(longest) < leastSamples {
			continue
		}
		measured++
		f.detailf(r, "%s", usage.Memory.Trend(longest))
		for _, resource := range usage.Resources() {
			if trend := resource.Trend(longest); trend.Leaks() {
				f.breakf("%s took its %s, at a steady pace", r.Name, trend)
			} else if trend.Growth() >= resource.Notable() {
				f.suspicion = cmp.Or(f.suspicion, fmt.Sprintf("%s took its %s; a longer run shows whether that levels off", r.Name, trend))
			}
		}
	}
	if measured == 0 {
		f.saw(0, "needs Linux, and a stdio server that stays up for a sixth of the run and 2s", "")
	}
}
