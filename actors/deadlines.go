package actors

import (
	"context"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// progress is how far a call has come. Only its server's actor touches it.
type progress struct {
	queuedAt, sentAt time.Time
	// link is nil while the call is in the queue.
	link     *link
	id       transports.ID
	endChore context.CancelFunc
	resent   bool
	over     bool
	// forgetAt is when an abandoned call can no longer own a question.
	forgetAt time.Time

	// asking counts the open questions. The clock stands still from askedAt, and
	// stood is how long it has stood in all.
	asking       int
	askedAt      time.Time
	stood        time.Duration
	questions    context.Context
	endQuestions context.CancelFunc
}

// deadline returns when a call runs out of time, or never while a person has it.
func (s *server) deadline(c *call) time.Time {
	if c.asking > 0 {
		return time.Time{}
	}
	policy := &c.entry.Policy
	renewed := max(time.Duration(c.progressed.Load()), c.stood)
	at := c.queuedAt.Add(min(renewed+policy.Timeout, c.stood+max(policy.MaxTimeout, policy.Timeout)))
	if c.link == nil {
		return lifecycle.Earliest(at, s.machine.WaitLimit(c.queuedAt))
	}
	return at
}

// armForCalls sets the timer for the first call to run out of time.
func (s *server) armForCalls() {
	var first time.Time
	for _, c := range s.calls.queue {
		first = lifecycle.Earliest(first, s.deadline(c))
	}
	for _, c := range s.calls.inFlight {
		first = lifecycle.Earliest(first, s.deadline(c))
	}
	for _, c := range s.calls.abandoned {
		first = lifecycle.Earliest(first, c.forgetAt)
	}
	s.arm(first)
}

// expire ends the calls that have run out of time.
func (s *server) expire() {
	for _, c := range slices.Clone(s.calls.queue) {
		if lifecycle.Due(s.now, s.deadline(c)) && remove(&s.calls.queue, c) {
			s.finish(c, messages.Result{}, s.expiredInQueue(c))
		}
	}
	for _, c := range slices.Clone(s.calls.abandoned) {
		if lifecycle.Due(s.now, c.forgetAt) {
			s.forget(c)
			// Callers who always give up first must not hide a wedged server.
			if c.link == s.link && !s.calls.heardAt.After(c.sentAt) && !c.timedOut() {
				s.step(lifecycle.Event{Kind: lifecycle.Silent})
			}
		}
	}
	for _, c := range slices.Clone(s.calls.inFlight) {
		if lifecycle.Due(s.now, s.deadline(c)) && remove(&s.calls.inFlight, c) {
			// It is remembered while the probe runs, so that a late reply counts.
			sent := s.withdraw(c, "timed out", s.now.Add(s.config.Policy.ProbeTimeout))
			s.report(c, lifecycle.Unanswered)
			s.finish(c, messages.Result{}, s.timedOut(c, sent))
		}
	}
}

func (c *call) timedOut() bool { return kindOf(c.err) == messages.Timeout }
