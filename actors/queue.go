package actors

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// calls are the requests that a server's actor is responsible for.
type calls struct {
	queue    []*call
	inFlight []*call
	// abandoned requests have their answer, but the server may still be running them.
	abandoned []*call
	// inHand is a request that has left its list and has no answer yet, so that a
	// panic cannot lose it.
	inHand   *call
	arrivals uint64
	usedAt   time.Time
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

// take removes a request that is about to be sent or answered.
func (c *calls) take(list *[]*call, taken *call) bool {
	found := remove(list, taken)
	if found {
		c.inHand = taken
	}
	return found
}

func (s *server) enqueue(c *call) {
	s.calls.arrivals++
	c.place, c.clock = s.calls.arrivals, lifecycle.NewClock(c.began)
	if c.done != nil && s.queueIsFull() && !s.canStart(c) {
		s.finish(c, messages.Result{}, queueFull(s.name, s.config.Policy.MaxQueuedCalls))
		return
	}
	s.calls.queue = append(s.calls.queue, c)
	s.arm(s.deadline(c))
}

func (s *server) queueIsFull() bool { return len(s.calls.queue) >= s.config.Policy.MaxQueuedCalls }

// pump sends or refuses the requests at the head of the queue.
func (s *server) pump() {
	if s.retiring {
		s.failQueued(errMoved)
		return
	}
	for len(s.calls.queue) > 0 {
		c := s.calls.queue[0]
		s.step(lifecycle.Event{Kind: lifecycle.Demand})
		switch verdict := s.machine.Admit(c.work); {
		case verdict.Decision == lifecycle.Wait:
			return
		case verdict.Decision != lifecycle.Send:
			s.calls.take(&s.calls.queue, c)
			s.finish(c, messages.Result{}, s.refusal(verdict))
		case s.link.conn.Err() != nil:
			err := s.link.conn.Err()
			if failure.Of(err).Class != failure.Expired {
				return // Any other end is on its way through the connection's actor.
			}
			s.failed(err)
		case s.hasRoom(c):
			s.calls.take(&s.calls.queue, c)
			s.dispatch(c)
		default:
			return
		}
	}
}

// hasRoom reports whether c may run beside what is in flight. A request from an
// entry that is not parallel runs alone, and changes to one subscription run in
// their order.
func (s *server) hasRoom(c *call) bool {
	running := s.calls.inFlight
	switch {
	case len(running) == 0:
		return true
	case c.uri != "" && slices.ContainsFunc(running, func(other *call) bool { return other.uri == c.uri }):
		return false
	default:
		return running[0].entry.Parallel && len(running) < lifecycle.Slots(c.entry)
	}
}

// canStart reports whether c would not have to wait at all.
func (s *server) canStart(c *call) bool { return len(s.calls.queue) == 0 && s.hasRoom(c) }

func (s *server) dispatch(c *call) {
	if err := s.objection(c); err != nil {
		s.finish(c, messages.Result{}, err)
		return
	}
	l := s.link
	c.link, c.sentAt = l, s.now
	s.calls.inFlight = append(s.calls.inFlight, c)
	s.step(lifecycle.Event{Kind: lifecycle.Sent, Work: c.work})
	if c.chore == nil {
		c.id = l.conn.Send(&c.request, c)
		l.expireLists(s.now)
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

// objection says why a request whose turn has come is not sent after all. The
// news that it was cancelled, or is late, may still be behind in the mailbox.
func (s *server) objection(c *call) error {
	switch {
	case c.ctx.Err() != nil:
		return failure.Cancelled(c.ctx, s.name, true)
	case lifecycle.Due(s.now, s.deadline(c)):
		return s.expiredInQueue(c)
	case !s.stillVetted(c):
		return changedSinceVetted(c.profile, s.name)
	case c.chore == nil && s.tree.fenced(c.entry):
		return errNotOwner
	default:
		return nil
	}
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
	s.lapsed = lapsed{}
}

// replied ends a call to which its connection has an answer, or has none to give.
func (s *server) replied(c *call) {
	rpcErr, rejected := errors.AsType[*messages.RPCError](c.replyErr)
	if _, classed := errors.AsType[*failure.Error](c.replyErr); classed {
		rejected = false
	}
	spoke := c.replyErr == nil || rejected
	if !s.calls.take(&s.calls.inFlight, c) {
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
