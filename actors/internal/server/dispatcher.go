package server

import (
	"context"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A dispatcher takes each call from the queue to a worker, and to its one answer. This file
// has the way there, and outcomes.go the ways in which a call ends.
type dispatcher struct {
	s         *server
	queue     lifecycle.Queue[*call]
	estimates lifecycle.Estimates
	// current has left its list and has no answer yet. A panic would otherwise lose it.
	current  *call
	arrivals uint64
	// lastCaller made the latest call, and othersCalledAt is when another last did.
	lastCaller     lifecycle.Lane
	othersCalledAt time.Time
	load           load
}

// dequeue takes a call out of the queue, and reports whether it was there.
func (d *dispatcher) dequeue(c *call) bool { return d.hold(c, d.queue.Remove(c.lane, c)) }

// takeBack takes a call from its worker, and reports whether it was in flight.
func (d *dispatcher) takeBack(c *call) bool {
	return d.hold(c, c.worker != nil && remove(&c.worker.inFlight, c))
}

func (d *dispatcher) hold(c *call, taken bool) bool {
	if taken {
		d.current = c
	}
	return taken
}

// enqueueInternal queues a request of the actor's own for one worker. then gets its outcome,
// unless that worker has been given up.
func (d *dispatcher) enqueueInternal(w *workerState, uri string, operation func(context.Context, *transports.Conn) error, then func(error)) {
	s := d.s
	d.enqueue(&call{
		ctx: s.ctx, began: s.now, to: s.ref, entry: s.spec.Entry, kind: lifecycle.Call{Work: lifecycle.Internal}, harmless: true,
		lane: lifecycle.Lane{Internal: true}, only: w, uri: uri, operation: operation,
		then: func(err error) {
			if s.workers.isCurrent(w) {
				then(err)
			}
		},
	})
}

// dropInternal takes those of the actor's own requests out of the queue that are of no more use.
func (d *dispatcher) dropInternal(useless func(*call) bool) {
	for _, c := range d.queue.Internal() {
		if useless(c) {
			d.queue.Remove(c.lane, c)
		}
	}
}

func (d *dispatcher) enqueue(c *call) {
	s := d.s
	d.arrivals++
	c.arrival, c.clock = d.arrivals, lifecycle.NewClock(c.began)
	s.usage.note(c.client.Presence)
	if !c.lane.Internal && c.lane != d.lastCaller {
		if d.arrivals > 1 {
			d.othersCalledAt = s.now
		}
		d.lastCaller = c.lane
	}
	s.wakeAt(d.deadline(c))
	// Most calls find the queue empty, and never enter it.
	if d.queue.Len() == 0 && !s.stopping && d.offer(c) == taken {
		return
	}
	if verdict := s.workers.machine.Admit(c.kind); verdict.Decision == lifecycle.RefuseBreaker {
		d.finish(c, messages.Result{}, s.explainer().refused(verdict))
		return
	}
	if limit := s.policy().MaxQueuedCalls; c.then == nil && d.queue.FromCallers() >= limit && (d.queue.Len() > 0 || s.workers.inFlight() > 0) {
		excess, ok := d.queue.Excess(c.lane)
		if !ok {
			d.finish(c, messages.Result{}, queueFull(s.ref.name, limit))
			return
		}
		d.dequeue(excess)
		d.finish(excess, messages.Result{}, queueFull(s.ref.name, limit))
	}
	d.queue.Insert(c.lane, c, nil)
}

// A turn is what came of offering a call its turn.
type turn uint8

const (
	// taken calls have been sent or answered.
	taken turn = iota
	// skipped calls wait for something that does not hold up other callers.
	skipped
	blocked
)

// sendQueued sends or refuses calls, each caller's first in turn, for as long as it can.
func (d *dispatcher) sendQueued() {
	if d.s.stopping {
		d.failQueued(backend.ErrMoved)
		return
	}
	for outcome := taken; outcome == taken && d.queue.Len() > 0; {
		for c := range d.queue.Heads() {
			outcome = d.offer(c)
			if outcome != skipped {
				break
			}
		}
	}
}

// offer sends or refuses a call whose turn has come, if it can. It leaves the queue as it was
// unless it returns taken.
func (d *dispatcher) offer(c *call) turn {
	s, workers := d.s, &d.s.workers
	if s.entries.checking && s.entries.problem == "" {
		return blocked
	}
	workers.step(lifecycle.Event{Kind: lifecycle.Demand, Waiting: d.queue.Len()})
	switch verdict := workers.machine.Admit(c.kind); {
	case verdict.Decision == lifecycle.Wait:
		return blocked
	case verdict.Decision == lifecycle.GiveWay:
		return skipped
	case verdict.Decision != lifecycle.Send:
		d.dequeue(c)
		d.finish(c, messages.Result{}, s.explainer().refused(verdict))
		return taken
	case c.client.Budget.Full(s.ref):
		return skipped
	}
	w, otherwise := d.choose(c)
	if (w == nil || len(w.inFlight) > 0) && c.operation == nil && s.policy().Replicas > 1 {
		workers.step(lifecycle.Event{Kind: lifecycle.Crowded, Waiting: max(d.queue.Len(), 1)})
	}
	if w == nil {
		return otherwise
	}
	if err := w.conn.Err(); err != nil {
		// The worker is about to report any end but that of its session.
		if failure.Of(err).Class == failure.Expired {
			s.ref.Send(worker.Failed{Report: worker.Report{Worker: w.Worker}, Err: err})
		}
		return blocked
	}
	d.dequeue(c)
	d.queue.Served(c.lane)
	d.send(w, c)
	return taken
}

// choose returns the least busy worker that has room for a call, or else what becomes of it.
func (d *dispatcher) choose(c *call) (best *workerState, otherwise turn) {
	s := d.s
	otherwise = blocked
	for w := range s.workers.connected {
		switch {
		case c.only != nil && c.only != w, c.uri != "" && (w.replica != 0 || w.changing(c.uri)):
			otherwise = skipped
		case !s.workers.machine.TakesCalls(w.replica, c.entry) || !w.hasRoom(c):
		case w.wouldFill(c) && !lifecycle.MayTakeLastSlot(s.now, d.othersCalledAt, lifecycle.Slots(c.entry), s.ref.opts.Role):
			otherwise = skipped
		case best == nil || len(w.inFlight) < len(best.inFlight):
			best = w
		}
	}
	return best, otherwise
}

func (d *dispatcher) send(w *workerState, c *call) {
	s := d.s
	d.current = c
	if err := d.checkBeforeSend(c); err != nil {
		d.finish(c, messages.Result{}, err)
		return
	}
	if c.operation == nil || c.uri != "" && !c.lane.Internal {
		s.ref.tenants.add(c.lane.Profile)
	}
	if c.posted() {
		w.conn.Send(&c.request, nil)
		d.finish(c, messages.Result{}, nil)
		return
	}
	c.worker = w
	c.clock.Sent(s.now)
	w.inFlight = append(w.inFlight, c)
	c.background = c.isStream()
	if !c.background { // A stream has no end to wait for, so it keeps no worker.
		s.workers.step(lifecycle.Event{Kind: lifecycle.Sent, Replica: w.replica, Call: c.kind})
	}
	w.send(s.now, c)
}

// checkBeforeSend says why a call whose turn has come is not sent after all. The news that it
// was cancelled, or is late, may still be behind in the mailbox.
func (d *dispatcher) checkBeforeSend(c *call) error {
	s, deadline := d.s, d.deadline(c)
	switch {
	case c.ctx.Err() != nil:
		return failure.Cancelled(c.ctx, s.ref.name, true)
	case lifecycle.Due(s.now, deadline):
		return d.expiredInQueue(c)
	case c.checked != nil && c.checkedIn != s.lists.listing && !s.lists.defines(c.checked):
		// The server may have started, or listed anew, since the call was let through.
		return failure.NotSent(messages.NeedsApproval, s.ref.name, "the tool's definition has changed",
			advice.Do("approve", c.kind.Profile, c.entry)+" to see the difference.")
	case c.operation == nil && !s.spec.MayRun():
		return backend.ErrNotOwner
	case c.kind.Work != lifecycle.ToolCall || lifecycle.Negligible(s.now.Sub(c.began), c.entry):
		return nil
	}
	if usual, late := d.estimates.TooLate(c.kind.Tool, deadline.Sub(s.now), d.queue.Len() > 0); late {
		return s.explainer().tooLate(c, deadline, usual)
	}
	return nil
}

// deadline returns when a call runs out of time.
func (d *dispatcher) deadline(c *call) time.Time {
	at := c.timing().Deadline(c.entry)
	if c.worker == nil {
		return lifecycle.Earliest(at, d.s.workers.machine.WaitLimit(c.began))
	}
	return at
}

// nextDeadline returns when the first call runs out of time, or is to be forgotten.
func (d *dispatcher) nextDeadline() (first time.Time) {
	for _, c := range d.queue.All() {
		first = lifecycle.Earliest(first, d.deadline(c))
	}
	for _, w := range d.s.workers.all {
		for _, c := range w.inFlight {
			first = lifecycle.Earliest(first, d.deadline(c))
		}
		for _, c := range w.abandoned {
			first = lifecycle.Earliest(first, c.cancelled.Expiry)
		}
	}
	return first
}

// answered starts a call's clock again after a question.
func (d *dispatcher) answered(c *call) {
	if !c.finished {
		c.timing().Answer(d.s.now)
		d.s.wakeAt(d.deadline(c))
	}
}
