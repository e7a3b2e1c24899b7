package actors

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// This file is how a request ends without a result: by a failure, or its caller's leaving.

// maxAbandoned requests are remembered one by one.
const maxAbandoned = 1024

// broke deals with a request that got no answer from the server.
func (s *server) broke(c *call, f failure.Error) {
	l := c.link
	s.report(c, lifecycle.OutcomeOf(f, l.conn.Err() != nil))
	if l == s.link && (f.LockedOut() || f.Class == failure.Expired) {
		s.failed(f.Err)
	}
	// The actor's own requests are meant for one connection.
	if !lifecycle.Resend(f, c.harmless, c.resent) || c.done == nil && l != s.link {
		s.finish(c, messages.Result{}, s.broken(c, f))
		return
	}
	// It goes back to the place that it had, ahead of all that came after it.
	c.resent, c.link = true, nil
	at, _ := slices.BinarySearchFunc(s.calls.queue, c, func(a, b *call) int { return cmp.Compare(a.place, b.place) })
	s.calls.queue = slices.Insert(s.calls.queue, at, c)
	s.arm(s.deadline(c))
}

// report tells the machine how a request ended, unless its link has been replaced.
func (s *server) report(c *call, outcome lifecycle.Outcome) {
	if c.link == s.link {
		s.step(lifecycle.Event{Kind: lifecycle.Finished, Work: c.work, Outcome: outcome, Expiry: c.forgetAt})
	}
}

// measure keeps an exponential moving average of the server's latency.
func (s *server) measure(c *call) {
	if c.work == lifecycle.Chore {
		return
	}
	took, average := int64(s.now.Sub(c.sentAt)), s.load.latency.Load()
	if average != 0 {
		took = average + (took-average)/8
	}
	s.load.latency.Store(took)
}

func (s *server) abandoned(c *call) {
	switch {
	case s.calls.take(&s.calls.queue, c):
		s.finish(c, messages.Result{}, failure.Cancelled(c.ctx, s.name, true))
	case s.calls.take(&s.calls.inFlight, c):
		c.timing().Resume(s.now)
		sent := s.withdraw(c, "the caller gave up", s.deadline(c))
		if sent {
			s.report(c, lifecycle.Abandoned)
		} else {
			s.report(c, lifecycle.Withdrawn)
		}
		s.finish(c, messages.Result{}, failure.Cancelled(c.ctx, s.name, !sent || c.harmless))
	}
}

// withdraw cancels a request that was in flight, and reports whether it may have
// reached the server. One that did can still own a question, until it replies or
// that time comes.
func (s *server) withdraw(c *call, reason string, until time.Time) (sent bool) {
	if c.chore != nil {
		c.endChore()
		return false
	}
	if !c.link.conn.Cancel(c.id, reason) {
		return false
	}
	c.request.Arguments, c.request.Meta, c.request.Extra = nil, nil, nil
	c.forgetAt = until
	if len(s.calls.abandoned) >= maxAbandoned {
		oldest := s.calls.abandoned[0]
		if l := oldest.link; oldest.forgetAt.After(l.strangersUntil) {
			l.strangersUntil = oldest.forgetAt
		}
		s.forget(oldest)
	}
	s.calls.abandoned = append(s.calls.abandoned, c)
	s.arm(until)
	return true
}

func (s *server) forget(c *call) {
	remove(&s.calls.abandoned, c)
	c.link.conn.Forget(c.id)
}

func (s *server) finish(c *call, result messages.Result, err error) {
	if c.done != nil {
		s.calls.usedAt = s.now
	}
	if c.work != lifecycle.Chore && !errors.Is(err, errMoved) && !errors.Is(err, errNotOwner) {
		s.load.calls.Add(1)
		if err != nil {
			s.load.failures.Add(1)
		}
	}
	c.finish(result, err)
	if s.calls.inHand == c {
		s.calls.inHand = nil
	}
}
