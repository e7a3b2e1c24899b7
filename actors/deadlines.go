package actors

import (
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (s *server) tick() {
	s.armed = time.Time{}
	s.step(lifecycle.Event{Kind: lifecycle.Tick})
	s.expire()
	s.relistIfDue()
	s.renewIfDue()
	if lifecycle.Due(s.now, s.unusedAt()) {
		s.calls.usedAt = s.now
		s.tree.send(s.tree.root, instanceUnused{server: s.handle})
	}
	s.armForCalls()
	s.arm(lifecycle.Earliest(s.stopBy, s.relist.at, s.lapsed.at))
}

// unusedAt returns when an instance has idled for long enough to be stopped.
func (s *server) unusedAt() time.Time {
	if s.base == nil || len(s.calls.queue)+len(s.calls.inFlight)+len(s.watchers) > 0 {
		return time.Time{}
	}
	return lifecycle.After(s.calls.usedAt, s.config.Policy.InstanceIdleTimeout)
}

// arm makes sure of a tick at or before the deadline.
func (s *server) arm(deadline time.Time) {
	deadline = lifecycle.Earliest(deadline, s.unusedAt())
	if deadline.IsZero() || !s.armed.IsZero() && !deadline.Before(s.armed) || s.life.Err() != nil {
		return
	}
	s.armed = deadline
	if s.timer == nil {
		h := s.handle
		s.timer = time.AfterFunc(deadline.Sub(s.now), func() { h.send(tick{}) })
		return
	}
	s.timer.Reset(deadline.Sub(s.now))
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

// deadline returns when a call runs out of time.
func (s *server) deadline(c *call) time.Time {
	at := c.timing().Deadline(c.entry)
	if c.link == nil {
		return lifecycle.Earliest(at, s.machine.WaitLimit(c.began))
	}
	return at
}

// timing returns the call's clock, with the progress that the reader has seen.
func (c *call) timing() *lifecycle.Clock {
	if since := c.progressed.Load(); since != 0 {
		c.clock.Progress(c.began.Add(time.Duration(since)))
	}
	return &c.clock
}

// expire ends the calls that have run out of time.
func (s *server) expire() {
	for _, c := range slices.Clone(s.calls.queue) {
		if lifecycle.Due(s.now, s.deadline(c)) && s.calls.take(&s.calls.queue, c) {
			s.finish(c, messages.Result{}, s.expiredInQueue(c))
		}
	}
	for _, c := range slices.Clone(s.calls.abandoned) {
		if lifecycle.Due(s.now, c.forgetAt) {
			s.forget(c)
		}
	}
	for _, c := range slices.Clone(s.calls.inFlight) {
		if lifecycle.Due(s.now, s.deadline(c)) && s.calls.take(&s.calls.inFlight, c) {
			// It is remembered while the probe runs, so that a late reply counts.
			sent := s.withdraw(c, "timed out", s.now.Add(s.config.Policy.ProbeTimeout))
			if sent {
				s.report(c, lifecycle.Unanswered)
			} else {
				s.report(c, lifecycle.Stalled)
			}
			s.finish(c, messages.Result{}, s.timedOut(c, sent))
		}
	}
}
