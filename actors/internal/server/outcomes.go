package server

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// replied ends a call to which its worker has an answer, or has none to give.
func (d *dispatcher) replied(c *call) {
	w := c.worker
	rpcErr, rejected := errors.AsType[*messages.RPCError](c.replyErr)
	if _, classed := errors.AsType[*failure.Error](c.replyErr); classed {
		rejected = false
	}
	heard := c.replyErr == nil || rejected
	if !d.take(&w.inFlight, c) {
		if remove(&w.abandoned, c) && heard && w == d.s.workers.current {
			d.s.workers.step(lifecycle.Event{Kind: lifecycle.Heard})
		}
		return
	}
	if !heard {
		d.failed(c, failure.Of(c.replyErr))
		return
	}
	outcome := lifecycle.Answered
	if rejected || c.reply.IsError {
		outcome = lifecycle.ToolError
	}
	d.measure(c)
	d.report(c, outcome)
	if rejected {
		d.finish(c, messages.Result{}, d.s.explainer().rejected(rpcErr))
		return
	}
	c.reply.Modern = w.info.Modern
	c.reply.InputRequired = c.reply.InputRequired && c.reply.Modern
	d.finish(c, c.reply, nil)
}

// failed ends a call that got no answer from the server, or queues it again if that is safe.
func (d *dispatcher) failed(c *call, f failure.Error) {
	w, workers := c.worker, &d.s.workers
	d.report(c, lifecycle.OutcomeOf(f, w.conn.Err() != nil))
	if w == workers.current && (f.LockedOut() || f.Class == failure.Expired) {
		workers.failed(w, f.Err)
	}
	if !lifecycle.Resend(f, c.harmless, c.resent) || c.then != nil && w != workers.current {
		d.finish(c, messages.Result{}, d.s.explainer().unanswered(c, f))
		return
	}
	// It goes back to the place that it had, ahead of all that came after it.
	c.resent, c.worker = true, nil
	at, _ := slices.BinarySearchFunc(d.queue, c, func(a, b *call) int { return cmp.Compare(a.arrival, b.arrival) })
	d.queue = slices.Insert(d.queue, at, c)
	d.s.wakeAt(d.deadline(c))
}

// abandoned ends a call whose caller has given up.
func (d *dispatcher) abandoned(c *call) {
	switch w := c.worker; {
	case d.take(&d.queue, c):
		d.finish(c, messages.Result{}, failure.Cancelled(c.ctx, c.to.name, true))
	case w != nil && d.take(&w.inFlight, c):
		c.timing().Resume(d.s.now)
		sent, outcome := w.cancel(c, "the caller gave up", d.deadline(c)), lifecycle.Withdrawn
		if sent {
			outcome = lifecycle.Abandoned
		}
		d.report(c, outcome)
		d.s.wakeAt(c.forgetAt)
		d.finish(c, messages.Result{}, failure.Cancelled(c.ctx, c.to.name, !sent || c.harmless))
	}
}

// expire ends the calls that have run out of time.
func (d *dispatcher) expire() {
	s := d.s
	for _, c := range slices.Clone(d.queue) {
		if lifecycle.Due(s.now, d.deadline(c)) && d.take(&d.queue, c) {
			d.finish(c, messages.Result{}, s.explainer().expiredInQueue(c))
		}
	}
	for _, w := range slices.Clone(s.workers.all) {
		for _, c := range slices.Clone(w.abandoned) {
			if lifecycle.Due(s.now, c.forgetAt) {
				w.forget(c)
			}
		}
		for _, c := range slices.Clone(w.inFlight) {
			if lifecycle.Due(s.now, d.deadline(c)) && d.take(&w.inFlight, c) {
				d.timedOut(c)
			}
		}
	}
}

func (d *dispatcher) timedOut(c *call) {
	s := d.s
	// It is remembered while the probe runs, so that a late reply counts.
	sent, outcome := c.worker.cancel(c, "timed out", s.now.Add(s.policy().ProbeTimeout)), lifecycle.Stalled
	if sent {
		outcome = lifecycle.Unanswered
	}
	d.report(c, outcome)
	d.finish(c, messages.Result{}, s.explainer().timedOut(c, sent))
}

func (d *dispatcher) failQueued(err error) {
	queue := d.queue
	d.queue = nil
	for _, c := range queue {
		d.finish(c, messages.Result{}, err)
	}
}

// failAll answers every caller, with the error for a request that was sent or not.
func (d *dispatcher) failAll(why func(sent bool) error) {
	if d.current != nil {
		defer d.current.Abort() // after the others, which may include it
	}
	d.failQueued(why(false))
	var inFlight []*call
	for _, w := range d.s.workers.all {
		inFlight, w.inFlight = append(inFlight, w.inFlight...), nil
	}
	sent := slices.Repeat([]bool{true}, len(inFlight))
	// The callers are answered even if the connection is what panics.
	defer func() {
		for i, c := range inFlight {
			d.finish(c, messages.Result{}, why(sent[i]))
		}
	}()
	for i, c := range inFlight {
		sent[i] = c.worker.cancel(c, "the client is stopping", d.s.now)
	}
}

// report tells the machine how a call ended, unless its worker has been given up.
func (d *dispatcher) report(c *call, outcome lifecycle.Outcome) {
	if workers := &d.s.workers; c.worker == workers.current {
		workers.step(lifecycle.Event{Kind: lifecycle.Finished, Work: c.work, Outcome: outcome, Expiry: c.forgetAt})
	}
}

// measure keeps an exponential moving average of the server's latency.
func (d *dispatcher) measure(c *call) {
	if c.work == lifecycle.Internal {
		return
	}
	took, average := d.s.now.Sub(c.sentAt), d.load.latency
	if average != 0 {
		took = average + (took-average)/8
	}
	d.load.latency = took
}

func (d *dispatcher) finish(c *call, result messages.Result, err error) {
	if c.then == nil {
		d.usedAt = d.s.now
	}
	if c.work != lifecycle.Internal && !errors.Is(err, backend.ErrMoved) && !errors.Is(err, backend.ErrNotOwner) {
		d.load.calls++
		if err != nil {
			d.load.failures++
		}
		d.publishLoad() // The caller may read the status as soon as it has its answer.
	}
	c.finish(result, err)
	if d.current == c {
		d.current = nil
	}
}
