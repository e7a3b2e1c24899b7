package lifecycle_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
)

// TestEveryStateAndEvent gives each event to each state, an hour after the state
// began. A cell is the state that follows, or "." for no effect at all.
func TestEveryStateAndEvent(t *testing.T) {
	states := []struct {
		name string
		path []lifecycle.Event
	}{
		{"new", nil},
		{"idle", []lifecycle.Event{{Kind: lifecycle.Start, Listed: true}}},
		{"connecting", []lifecycle.Event{{Kind: lifecycle.Start}}},
		{"ready", []lifecycle.Event{{Kind: lifecycle.Start}, {Kind: lifecycle.Connected}}},
		{"suspect", []lifecycle.Event{{Kind: lifecycle.Start}, {Kind: lifecycle.Connected}, {Kind: lifecycle.Finished, Outcome: lifecycle.Unanswered}}},
		{"backoff", []lifecycle.Event{{Kind: lifecycle.Start}, {Kind: lifecycle.Failed}}},
		{"parked", []lifecycle.Event{{Kind: lifecycle.Start}, {Kind: lifecycle.Failed, Class: failure.Permanent}}},
		{"stopped", []lifecycle.Event{{Kind: lifecycle.Stop}}},
	}
	const o, idle, up, rdy, back, stop = ".", "idle", "connecting", "ready", "backoff", "stopped"
	table := [lifecycle.Held + 1][]string{
		// new, idle, connecting, ready, suspect, backoff, parked, stopped
		lifecycle.Start:              {up, o, o, o, o, o, o, o},
		lifecycle.Defer:              {idle, o, o, o, o, o, o, o},
		lifecycle.Connected:          {o, o, rdy, o, o, o, o, o},
		lifecycle.Failed:             {o, o, back, back, up, o, o, o},
		lifecycle.Crowded:            {o, o, o, o, o, o, o, o},
		lifecycle.NewEntry:           {o, up, up, up, up, up, up, o},
		lifecycle.SuccessorConnected: {o, o, o, o, o, o, o, o},
		lifecycle.SuccessorFailed:    {o, o, o, o, o, o, o, o},
		lifecycle.Measured:           {o, o, o, o, o, o, o, o},
		lifecycle.Demand:             {o, up, o, o, o, o, up, o},
		lifecycle.Sent:               {o, o, o, o, o, o, o, o},
		lifecycle.Finished:           {o, o, o, rdy, rdy, o, o, o},
		lifecycle.Heard:              {o, o, o, o, rdy, o, o, o},
		lifecycle.Probed:             {o, o, o, o, up, o, o, o},
		lifecycle.Subscribed:         {o, up, o, o, o, o, o, o},
		lifecycle.Unsubscribed:       {o, o, o, o, o, o, o, o},
		lifecycle.Restart:            {o, up, up, up, up, up, up, o},
		lifecycle.Stop:               {stop, stop, stop, stop, stop, stop, stop, o},
		lifecycle.Tick:               {o, o, o, rdy, rdy, up, up, o},
		lifecycle.ListedElsewhere:    {o, o, idle, idle, o, idle, idle, o},
		lifecycle.Held:               {o, o, o, o, o, o, o, o},
	}
	for kind, want := range table {
		var got []string
		for _, state := range states {
			m := lifecycle.New(epoch(), lifecycle.RulesFor(resolve(config.Server{Lazy: true}), lifecycle.Role{}), func() float64 { return 0 })
			for _, ev := range state.path {
				m.Step(epoch(), ev)
			}
			cell := o
			if effects := m.Step(epoch().Add(time.Hour), lifecycle.Event{Kind: lifecycle.EventKind(kind), Probe: 1}); len(effects) > 0 {
				cell = string(m.Condition().State)
			}
			got = append(got, cell)
		}
		if !slices.Equal(got, want) {
			t.Errorf("event %d leads to %v, want %v", kind, got, want)
		}
	}
}

func TestACallOnAProvenConnectionAllocatesNothing(t *testing.T) {
	now := epoch()
	m := lifecycle.New(now, lifecycle.RulesFor(resolve(config.Server{}), lifecycle.Role{}), nil)
	m.Step(now, lifecycle.Event{Kind: lifecycle.Start})
	m.Step(now, lifecycle.Event{Kind: lifecycle.Connected})
	if n := testing.AllocsPerRun(100, func() {
		for _, kind := range []lifecycle.EventKind{lifecycle.Demand, lifecycle.Sent, lifecycle.Finished} {
			m.Step(now, lifecycle.Event{Kind: kind})
			m.Deadline()
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestWhatFollowsAFailedRequest(t *testing.T) {
	for _, tt := range []struct {
		name            string
		failure         failure.Error
		harmless, ended bool
		resend          bool
		outcome         lifecycle.Outcome
	}{
		{name: "never written", failure: failure.Error{Unsent: true}, ended: true, resend: true, outcome: lifecycle.Lost},
		{name: "crash", ended: true, outcome: lifecycle.Lost},
		{name: "crash, read-only", harmless: true, ended: true, outcome: lifecycle.Lost},
		{name: "connection refused", failure: failure.Error{Unsent: true}, resend: true, outcome: lifecycle.Broken},
		{name: "reset", outcome: lifecycle.Broken},
		{name: "401", failure: failure.Error{Class: failure.Auth, Unsent: true}, resend: true, outcome: lifecycle.Unauthorized},
		{name: "lack of scope", failure: failure.Error{Class: failure.Auth, Unsent: true, Narrow: true}, outcome: lifecycle.Withdrawn},
		{name: "403", failure: failure.Error{Class: failure.Permanent, Unsent: true}, outcome: lifecycle.Refused},
		{name: "429", failure: failure.Error{Unsent: true, RetryAfter: time.Second}, outcome: lifecycle.Refused},
		{name: "garbled", failure: failure.Error{Class: failure.BadReply}, harmless: true, outcome: lifecycle.Refused},
		{name: "expired before", failure: failure.Error{Class: failure.Expired, Unsent: true}, ended: true, resend: true, outcome: lifecycle.Withdrawn},
		{name: "expired during", failure: failure.Error{Class: failure.Expired}, ended: true, outcome: lifecycle.Withdrawn},
		{name: "expired during, read-only", failure: failure.Error{Class: failure.Expired}, harmless: true, ended: true, resend: true, outcome: lifecycle.Withdrawn},
	} {
		if got := lifecycle.Resend(tt.failure, tt.harmless, false); got != tt.resend {
			t.Errorf("%s: resend = %v", tt.name, got)
		}
		if lifecycle.Resend(tt.failure, tt.harmless, true) {
			t.Errorf("%s: it is sent a third time", tt.name)
		}
		if got := lifecycle.OutcomeOf(tt.failure, tt.ended); got != tt.outcome {
			t.Errorf("%s: outcome = %v, want %v", tt.name, got, tt.outcome)
		}
	}
}

func TestRelistsSlowDownWhileNothingChanges(t *testing.T) {
	var r lifecycle.Relister
	now, policy := epoch(), &resolve(config.Server{}).Policy
	list := func(changed bool) int {
		r.Done(now, changed, policy)
		gap := r.At(now).Sub(now)
		now = now.Add(gap)
		return int(gap.Seconds())
	}
	var gaps []int
	for range 8 {
		gaps = append(gaps, list(false))
	}
	gaps = append(gaps, list(true), list(false), list(false))
	now = now.Add(2 * time.Minute)
	gaps = append(gaps, list(false))
	if want := []int{1, 2, 4, 8, 16, 32, 60, 60, 1, 1, 2, 1}; !slices.Equal(gaps, want) {
		t.Errorf("gaps = %v, want %v", gaps, want)
	}
}

func TestClock(t *testing.T) {
	type clock = lifecycle.Clock
	type step struct {
		do     func(*clock, time.Time)
		minute int
	}
	progress, ask, answer, resume := (*clock).Progress, (*clock).Ask, (*clock).Answer, (*clock).Resume
	for _, tt := range []struct {
		name  string
		steps []step
		want  int
	}{
		{"the timeout", nil, 5},
		{"progress renews it", []step{{progress, 3}}, 8},
		{"up to max_timeout", []step{{progress, 59}}, 60},
		{"a question does not count", []step{{ask, 1}, {answer, 11}}, 15},
		{"nor against max_timeout", []step{{ask, 1}, {answer, 11}, {progress, 69}}, 70},
		{"overlapping questions count once", []step{{ask, 1}, {ask, 2}, {answer, 3}, {answer, 11}}, 15},
		{"progress before a question, told again", []step{{progress, 2}, {ask, 3}, {answer, 13}, {progress, 2}}, 17},
		{"progress during a question", []step{{ask, 1}, {progress, 5}, {answer, 11}}, 16},
		{"an answer after the end of all questions", []step{{ask, 1}, {ask, 1}, {resume, 2}, {answer, 9}}, 6},
		{"questions without end", []step{{ask, 1}}, 120},
	} {
		c := lifecycle.NewClock(epoch())
		for _, s := range tt.steps {
			s.do(&c, epoch().Add(time.Duration(s.minute)*time.Minute))
		}
		if got := c.Deadline(resolve(config.Server{})).Sub(epoch()); got != time.Duration(tt.want)*time.Minute {
			t.Errorf("%s: %v, want %dm", tt.name, got, tt.want)
		}
	}
}

func TestAMaxTimeoutBelowTheTimeoutHolds(t *testing.T) {
	c := lifecycle.NewClock(epoch())
	if got := c.Deadline(resolve(config.Server{Policy: config.Policy{MaxTimeout: time.Minute}})).Sub(epoch()); got != time.Minute {
		t.Errorf("the call has %v", got)
	}
}
