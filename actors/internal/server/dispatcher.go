package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A dispatcher takes each call from the queue to a worker, and to its one answer. This
// file has the way there, and outcomes.go the ways in which a call ends.
type dispatcher struct {
	s     *server
	queue []*call
	// current has left its list and has no answer yet. A panic would otherwise lose it.
	current  *call
	arrivals uint64
	// usedAt is when a caller last had an answer.
	usedAt time.Time
	load   load
}

// take removes a call that is about to be sent or answered, and reports whether it was there.
func (d *dispatcher) take(list *[]*call, c *call) bool {
	found := remove(list, c)
	if found {
		d.current = c
	}
	return found
}

// enqueueInternal queues a request of the actor's own, for the current worker. then gets
// its outcome, unless that worker has been given up.
func (d *dispatcher) enqueueInternal(uri string, operation func(context.Context, *transports.Conn) error, then func(error)) {
	s, w := d.s, d.s.workers.current
	d.enqueue(&call{
		ctx: s.ctx, began: s.now, to: s.ref, entry: s.spec.Entry, work: lifecycle.Internal, harmless: true, uri: uri, operation: operation,
		then: func(err error) {
			if w == s.workers.current {
				then(err)
			}
		},
	})
}

// dropInternal empties the queue of the actor's own requests, whose worker has been given up.
func (d *dispatcher) dropInternal() {
	d.queue = slices.DeleteFunc(d.queue, func(c *call) bool { return c.then != nil })
}

func (d *dispatcher) enqueue(c *call) {
	d.arrivals++
	c.arrival, c.clock = d.arrivals, lifecycle.NewClock(c.began)
	if limit := d.s.policy().MaxQueuedCalls; c.then == nil && len(d.queue) >= limit && !d.couldStart(c) {
		d.finish(c, messages.Result{}, queueFull(d.s.ref.name, limit))
		return
	}
	d.queue = append(d.queue, c)
	d.s.wakeAt(d.deadline(c))
}

// couldStart reports whether c would wait for no other call.
func (d *dispatcher) couldStart(c *call) bool {
	w := d.s.workers.current
	return len(d.queue) == 0 && (w == nil || w.hasRoom(c))
}

// sendQueued sends or refuses the calls at the head of the queue.
func (d *dispatcher) sendQueued() {
	if d.s.stopping {
		d.failQueued(backend.ErrMoved)
		return
	}
	for workers := &d.s.workers; len(d.queue) > 0; {
		c := d.queue[0]
		workers.step(lifecycle.Event{Kind: lifecycle.Demand})
		verdict, w := workers.machine.Admit(c.work), workers.current
		switch {
		case verdict.Decision == lifecycle.Wait:
			return
		case verdict.Decision != lifecycle.Send:
			d.take(&d.queue, c)
			d.finish(c, messages.Result{}, d.s.explainer().refused(verdict))
		case w.conn.Err() != nil:
			if failure.Of(w.conn.Err()).Class != failure.Expired {
				return // The worker is about to report any other end.
			}
			workers.failed(w, w.conn.Err())
		case w.hasRoom(c):
			d.take(&d.queue, c)
			d.send(w, c)
		default:
			return
		}
	}
}

func (d *dispatcher) send(w *workerState, c *call) {
	if err := d.checkBeforeSend(c); err != nil {
		d.finish(c, messages.Result{}, err)
		return
	}
	c.worker, c.sentAt = w, d.s.now
	w.inFlight = append(w.inFlight, c)
	d.s.workers.step(lifecycle.Event{Kind: lifecycle.Sent, Work: c.work})
	w.send(d.s.now, c)
}

// checkBeforeSend says why a call whose turn has come is not sent after all. The news that
// it was cancelled, or is late, may still be behind in the mailbox.
func (d *dispatcher) checkBeforeSend(c *call) error {
	s := d.s
	switch {
	case c.ctx.Err() != nil:
		return failure.Cancelled(c.ctx, s.ref.name, true)
	case lifecycle.Due(s.now, d.deadline(c)):
		return s.explainer().expiredInQueue(c)
	case c.checked != nil && c.checkedIn != s.lists.listing && !s.lists.defines(c.checked):
		// The server may have started, or listed anew, since the call was let through.
		return failure.NotSent(messages.NeedsApproval, s.ref.name, "the tool's definition has changed",
			fmt.Sprintf("Run %s to see the difference.", advice.Command("approve", c.profile, s.ref.name)))
	case c.operation == nil && !s.spec.MayRun():
		return backend.ErrNotOwner
	default:
		return nil
	}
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
	for _, c := range d.queue {
		first = lifecycle.Earliest(first, d.deadline(c))
	}
	for _, w := range d.s.workers.all {
		for _, c := range w.inFlight {
			first = lifecycle.Earliest(first, d.deadline(c))
		}
		for _, c := range w.abandoned {
			first = lifecycle.Earliest(first, c.forgetAt)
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

func (d *dispatcher) publishLoad() {
	d.load.queued, d.load.inFlight = len(d.queue), d.s.workers.inFlight()
	d.s.ref.publish(func(p *published) { p.load = d.load })
}
