package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	Held   Verdict = "held"
	Broken Verdict = "broken"
	// Unchecked means that the run gave nothing to judge by.
	Unchecked Verdict = "unchecked"
	// Suspect means that something looks wrong, and may not be. It does not fail a run.
	Suspect Verdict = "suspect"
)

// A Subject is whose behaviour a check judges.
type Subject string

// The subjects, in the order of a report.
const (
	AboutSupervisor Subject = "supervisor"
	AboutServers    Subject = "servers"
	// AboutExpectations is for what the scenario asks of the two together.
	AboutExpectations Subject = "expectations"
)

// A Check is a promise or an expectation, and what became of it.
type Check struct {
	Name    string  `json:"name"`
	About   Subject `json:"about"`
	Verdict Verdict `json:"verdict"`
	// Detail says what was observed, or why nothing was. A broken check has Problems instead.
	Detail string `json:"detail,omitempty"`
	// Problems are the first few things that broke it.
	Problems []string `json:"problems,omitempty"`
}

// A Moment is one line of the timeline.
type Moment struct {
	// At is negative while the servers make their first start.
	At     time.Duration `json:"atNs"`
	Server string        `json:"server"`
	// Fault tells what was done to the server from what became of it.
	Fault bool   `json:"fault,omitempty"`
	Text  string `json:"text"`
}

// Outages describes the times from losing a connection to having the next.
type Outages struct {
	Count  int           `json:"count"`
	Median time.Duration `json:"medianNs"`
	P99    time.Duration `json:"p99Ns"`
}

// A Report is what a run found. Its text holds no secrets, but may quote a server.
type Report struct {
	Scenario string        `json:"scenario"`
	Seed     uint64        `json:"seed"`
	OK       bool          `json:"ok"`
	Elapsed  time.Duration `json:"elapsedNs"`

	Servers int `json:"servers"`
	Calls   int `json:"calls"`
	// Outcomes counts the calls by "ok", "tool error", "lost" or the kind of their error.
	Outcomes map[string]int `json:"outcomes"`
	// Faults counts those that fired, and the kills and stops.
	Faults  int     `json:"faults"`
	Outages Outages `json:"outages"`

	Checks []Check `json:"checks"`
	// Crashes has first those that no fault caused.
	Crashes  []Crash   `json:"crashes,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
	// Notes name the faults that never fired and the calls that never succeeded, which tested little.
	Notes    []string `json:"notes,omitempty"`
	Timeline []Moment `json:"timeline"`
	// Usage holds up to 60 samples, evenly spaced.
	Usage []Usage `json:"usage,omitempty"`
}

func newReport(s *spec, seed uint64, h *history) *Report {
	report := &Report{
		Scenario: s.Name, Seed: seed, Elapsed: h.ended.Sub(h.began), Servers: len(h.servers),
		Outcomes: map[string]int{}, Notes: append(h.unfired(s), h.unsuccessful(s)...), Crashes: h.crashes(), Warnings: h.warnings, Timeline: h.timeline(), Usage: h.usage,
	}
	var outages []time.Duration
	for _, r := range h.servers {
		report.Calls += len(r.calls)
		report.Faults += len(r.harmedAt())
		outages = append(outages, r.outages()...)
		for _, c := range r.calls {
			report.Outcomes[c.outcome()]++
		}
	}
	if slices.Sort(outages); len(outages) > 0 {
		report.Outages = Outages{Count: len(outages), Median: outages[len(outages)/2], P99: outages[len(outages)*99/100]}
	}
	all := slices.Concat(checkers(), conductCheckers(s), s.resultCheckers())
	for _, e := range s.Expects {
		all = append(all, e.checkers()...)
	}
	for _, c := range all {
		report.Checks = append(report.Checks, c.check(h))
	}
	report.OK = !slices.ContainsFunc(report.Checks, func(c Check) bool { return c.Verdict == Broken })
	return report
}

func (c *call) outcome() string {
	switch {
	case c.Lost:
		return "lost"
	case c.Err != nil:
		return string(c.Err.Kind)
	case c.ToolError:
		return "tool error"
	default:
		return "ok"
	}
}

func (h *history) unfired(s *spec) (notes []string) {
	fired := map[string]bool{}
	for _, r := range h.servers {
		for _, e := range r.ledger.Of(faults.Fired) {
			fired[e.Detail] = fired[e.Detail] || faults.Fault{Kind: faults.Kind(e.Name)}.Applies(r.Kind() != config.Stdio)
		}
		for _, a := range r.acts {
			fired[string(a.Signal)] = true
		}
	}
	for _, step := range s.Steps {
		for _, harm := range step.Fault {
			if !fired[harm.String()] {
				notes = append(notes, h.secrets.String(fmt.Sprintf("%s never fired on %s", harm, step.Server)))
			}
		}
	}
	return notes
}

// unsuccessful names a call that always failed where another did not, which the checks let pass.
func (h *history) unsuccessful(s *spec) (notes []string) {
	for i, spec := range s.Calls {
		var failed *call
		succeeded := spec.GiveUp > 0 || spec.Result.expectsError()
		for _, r := range h.servers {
			others := r.successes() > 0
			for n, c := range r.calls {
				if c.Spec == i && others {
					failed, succeeded = cmp.Or(failed, &r.calls[n]), succeeded || c.succeeded()
				}
			}
		}
		if failed != nil && !succeeded {
			notes = append(notes, h.secrets.String(fmt.Sprintf("%s never succeeded on %s: %s", spec.Tool, spec.Server, failed.complaint())))
		}
	}
	return notes
}

func (h *history) crashes() []Crash {
	var unprovoked, provoked []Crash
	for _, r := range h.servers {
		for _, c := range r.crashes() {
			c.Text = h.secrets.String(c.Text)
			for i, line := range c.Stderr {
				c.Stderr[i] = h.secrets.String(line)
			}
			if c.Provoked {
				provoked = append(provoked, c)
			} else {
				unprovoked = append(unprovoked, c)
			}
		}
	}
	return append(unprovoked, provoked...)
}

func (h *history) timeline() []Moment {
	moments := []Moment{}
	for _, r := range h.servers {
		for _, a := range r.acts {
			moments = append(moments, Moment{At: a.Time.Sub(h.began), Server: r.Name, Fault: true, Text: h.secrets.String(a.Text)})
		}
		for _, ev := range r.events {
			text := string(stateOf(ev))
			if ev.Cause != "" {
				text += ": " + h.secrets.String(ev.Cause)
			}
			if ev.Kind != messages.Proved {
				moments = append(moments, Moment{At: ev.Time.Sub(h.began), Server: r.Name, Text: text})
			}
		}
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return cmp.Compare(a.At, b.At) })
	return moments
}
