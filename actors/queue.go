package actors

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// calls are the requests that a server's actor is responsible for.
type calls struct {
	queue    []*call
	inFlight []*call
	// abandoned requests have their answer, but the server may still be running them.
	abandoned []*call
	// strangersUntil is when the abandoned requests that there was no room to
	// remember would have timed out.
	strangersUntil time.Time
	usedAt         time.Time
	heardAt        time.Time
}

// running reports whether a caller's request is in flight.
func (c *calls) running() bool {
	return slices.ContainsFunc(c.inFlight, func(c *call) bool { return c.chore == nil })
}

// remove takes c out of the list, and reports whether it was there.
func remove(list *[]*call, c *call) bool {
	i := slices.Index(*list, c)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}

func (s *server) enqueue(c *call) {
	c.queuedAt = s.now
	if limit := s.config.Policy.MaxQueuedCalls; c.done != nil && len(s.calls.queue) >= limit && !s.canStart(c) {
		s.finish(c, messages.Result{}, queueFull(s.name, limit))
		return
	}
	s.calls.queue = append(s.calls.queue, c)
	s.arm(s.deadline(c))
}

// pump sends or refuses the requests at the head of the queue.
func (s *server) pump() {
	if s.retiring {
		s.failQueued(errMoved)
		return
	}
	if len(s.calls.queue) == 0 && len(s.watchers) > 0 && s.machine.Condition().State == messages.Idle {
		s.step(lifecycle.Event{Kind: lifecycle.Demand})
	}
	for len(s.calls.queue) > 0 {
		c := s.calls.queue[0]
		s.step(lifecycle.Event{Kind: lifecycle.Demand})
		verdict := s.machine.Admit(c.work)
		switch verdict.Decision {
		case lifecycle.Wait:
			return
		case lifecycle.Send:
			if err := s.link.conn.Err(); err != nil {
				// Any other end is on its way through the connection's actor.
				if failure.Of(err).Class != failure.Expired {
					return
				}
				s.failed(err)
				continue
			}
			if !s.hasRoom(c) {
				return
			}
			remove(&s.calls.queue, c)
			s.dispatch(c)
		default:
			remove(&s.calls.queue, c)
			s.finish(c, messages.Result{}, s.refusal(verdict))
		}
	}
}

// hasRoom reports whether c may run beside what is in flight. A request from an
// entry that is not parallel runs alone.
func (s *server) hasRoom(c *call) bool {
	running := s.calls.inFlight
	return len(running) == 0 ||
		c.entry.Parallel && running[0].entry.Parallel && len(running) < c.entry.Policy.MaxConcurrentCalls
}

// canStart reports whether c would not have to wait at all.
func (s *server) canStart(c *call) bool { return len(s.calls.queue) == 0 && s.hasRoom(c) }

func (s *server) dispatch(c *call) {
	if !s.stillVetted(c) {
		s.finish(c, messages.Result{}, changedSinceVetted(s.name))
		return
	}
	l := s.link
	c.link, c.sentAt = l, s.now
	s.calls.inFlight = append(s.calls.inFlight, c)
	s.step(lifecycle.Event{Kind: lifecycle.Sent, Work: c.work})
	if c.chore == nil {
		c.id = l.conn.Send(&c.request, c)
		return
	}
	var ctx context.Context
	ctx, c.endChore = context.WithCancel(l.life)
	end := c.endChore
	s.tree.tasks.run(func() {
		defer end()
		c.Reply(nil, c.chore(ctx, l.conn))
	})
}

// stillVetted reports whether an untrusted tool is defined as it was when its
// call was let through. The server may have started, or listed anew, since.
func (s *server) stillVetted(c *call) bool {
	if c.vetted == nil || c.vettedIn == s.listing {
		return true
	}
	return slices.ContainsFunc(s.listing.Tools, func(t messages.Tool) bool {
		return t.Original == c.vetted.Original && bytes.Equal(t.Raw, c.vetted.Raw)
	})
}

func (s *server) replied(c *call) {
	rpcErr, rejected := errors.AsType[*messages.RPCError](c.replyErr)
	if _, classed := errors.AsType[*failure.Error](c.replyErr); classed {
		rejected = false
	}
	spoke := c.replyErr == nil || rejected
	if spoke {
		s.calls.heardAt = s.now
	}
	if !remove(&s.calls.inFlight, c) {
		if remove(&s.calls.abandoned, c) && spoke && c.link == s.link {
			s.step(lifecycle.Event{Kind: lifecycle.Heard})
		}
		return
	}
	if !spoke {
		s.broke(c, failure.Of(c.replyErr))
		return
	}
	outcome := lifecycle.Answered
	if rejected || c.reply.IsError {
		outcome = lifecycle.ToolError
	}
	s.measure(c)
	s.report(c, outcome)
	if rejected {
		s.finish(c, messages.Result{}, s.rejected(rpcErr))
		return
	}
	c.reply.Modern = c.link.info.Modern
	c.reply.InputRequired = c.reply.InputRequired && c.reply.Modern
	s.finish(c, c.reply, nil)
}

// broke deals with a request that got no answer from the server.
func (s *server) broke(c *call, f failure.Error) {
	l := c.link
	resend := lifecycle.Resend(f, c.harmless, c.resent) && (c.done != nil || l == s.link)
	s.report(c, lifecycle.OutcomeOf(f, l.conn.Err() != nil))
	if l == s.link && (f.Class == failure.Auth || f.Class == failure.Expired) {
		s.failed(f.Err)
	}
	if !resend {
		s.finish(c, messages.Result{}, s.broken(c, f))
		return
	}
	// It goes back to the place that it had, ahead of all that came after it.
	c.resent, c.link = true, nil
	at, _ := slices.BinarySearchFunc(s.calls.queue, c, func(a, b *call) int { return a.queuedAt.Compare(b.queuedAt) })
	s.calls.queue = slices.Insert(s.calls.queue, at, c)
	s.arm(s.deadline(c))
}

// report tells the machine how a request ended, unless its link has been replaced.
func (s *server) report(c *call, outcome lifecycle.Outcome) {
	if c.link == s.link {
		s.step(lifecycle.Event{Kind: lifecycle.Finished, Work: c.work, Outcome: outcome})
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
	case remove(&s.calls.queue, c):
		s.finish(c, messages.Result{}, cancelled(c.ctx, s.name, true))
	case remove(&s.calls.inFlight, c):
		sent := s.withdraw(c, "the caller gave up", s.deadline(c))
		s.report(c, lifecycle.Withdrawn)
		s.finish(c, messages.Result{}, cancelled(c.ctx, s.name, !sent || c.harmless))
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
	if len(s.calls.abandoned) >= max(s.config.Policy.MaxQueuedCalls, 1) {
		oldest := s.calls.abandoned[0]
		if oldest.forgetAt.After(s.calls.strangersUntil) {
			s.calls.strangersUntil = oldest.forgetAt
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
	if c.work != lifecycle.Chore && !errors.Is(err, errMoved) {
		s.load.calls.Add(1)
		if err != nil {
			s.load.failures.Add(1)
		}
	}
	c.finish(result, err)
}

func (s *server) failQueued(err error) {
	queue := s.calls.queue
	s.calls.queue = nil
	for _, c := range queue {
		s.finish(c, messages.Result{}, err)
	}
}

// failAll answers every caller, with the error for a request that was sent or not.
func (s *server) failAll(why func(sent bool) error) {
	s.failQueued(why(false))
	inFlight := s.calls.inFlight
	s.calls.inFlight = nil
	for _, c := range inFlight {
		sent := true
		// The caller is answered even if the connection is what panics.
		defer func() { s.finish(c, messages.Result{}, why(sent)) }()
		sent = s.withdraw(c, "the client is stopping", s.now)
	}
}

// dropChores empties the queue of the actor's own requests, which were meant for
// a connection that has ended.
func (s *server) dropChores() {
	s.calls.queue = slices.DeleteFunc(s.calls.queue, func(c *call) bool { return c.done == nil })
	s.relist.running, s.relist.at = false, time.Time{}
}
