package server

import (
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/tracing"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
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
	if !d.takeBack(c) {
		if remove(&w.abandoned, c) && heard {
			d.repliedLate(w)
		}
		return
	}
	if !heard {
		d.failed(c, failure.Of(c.replyErr))
		return
	}
	outcome := lifecycle.Answered
	c.repeated = c.isRepeatedAsTask()
	if c.repeated {
		outcome = lifecycle.Withdrawn
	} else if rejected || c.reply.IsError {
		outcome = lifecycle.ToolError
	}
	d.measure(c)
	d.s.workers.holdForTasks(w)
	d.report(c, outcome)
	if f := c.request.Frame; f != nil && transparent.IsHandshake(f.Method) {
		w.info = w.conn.Info()
		d.s.reporter.publishStatus(d.s.workers.machine.Condition())
	} else if f != nil && f.IsList() && !rejected {
		d.s.lists.observe(w, f, c.reply.Raw)
	}
	if rejected {
		for params := range jsonrpc.Elements(jsonrpc.Get(rpcErr.Data, "elicitations")) {
			w.urls.add(params, &c.client)
		}
		d.finish(c, messages.Result{}, d.s.explainer().rejected(c, rpcErr))
		return
	}
	c.reply.Modern = w.info.Modern
	c.reply.InputRequired = c.reply.InputRequired && c.reply.Modern
	d.finish(c, c.reply, nil)
}

// repliedLate takes a worker's answer to a call that was abandoned.
func (d *dispatcher) repliedLate(w *workerState) {
	for _, c := range w.inFlight {
		if !c.entry.Parallel {
			c.clock.Sent(d.s.now) // A server that does one thing at a time begins on it only now.
		}
	}
	if d.s.workers.isCurrent(w) {
		d.s.workers.step(lifecycle.Event{Kind: lifecycle.Heard, Replica: w.replica})
	}
}

// failed ends a call that got no answer from the server, or queues it again if that is safe.
func (d *dispatcher) failed(c *call, f failure.Error) {
	w, workers := c.worker, &d.s.workers
	outcome := lifecycle.OutcomeOf(f, w.conn.Err() != nil)
	if outcome == lifecycle.Lost && f.Unsent {
		outcome = lifecycle.Unwritten
	}
	if outcome == lifecycle.Lost {
		tracing.Restart(c.ctx, "lost", w.Spec.Redact(f.Error()))
	}
	isList := c.only != nil && c.uri == ""
	if workers.isCurrent(w) && (f.Class == failure.Expired || f.LockedOut() && isList) {
		workers.failed(w, f.Err)
	} else if f.LockedOut() {
		w.Lists.Recheck() // A server may answer pings from anybody.
	}
	d.report(c, outcome)
	if !lifecycle.Resend(f, c.harmless, c.resent) || c.only != nil && !workers.isCurrent(w) {
		c.unsent = f.Unsent && !c.resent
		d.finish(c, messages.Result{}, d.s.explainer().unanswered(c, f))
		return
	}
	// It goes back to the place that it had, ahead of all that came after it.
	c.resent, c.worker = true, nil
	if f.InputSchema != nil {
		c.request.InputSchema = f.InputSchema
	}
	d.queue.Insert(c.lane, c, func(other *call) bool { return other.arrival > c.arrival })
	d.s.wakeAt(d.deadline(c))
}

// abandoned ends a call whose caller has given up.
func (d *dispatcher) abandoned(c *call) {
	switch {
	case d.dequeue(c):
		d.finish(c, messages.Result{}, failure.Cancelled(c.ctx, c.to.name, true))
	case d.takeBack(c):
		c.timing().Resume(d.s.now)
		sent, outcome := c.worker.cancel(d.s.now, c, "the caller gave up", d.fullDeadline(c)), lifecycle.Withdrawn
		if sent {
			outcome = lifecycle.Abandoned
		}
		d.report(c, outcome)
		d.s.wakeAt(c.cancelled.Expiry)
		d.finish(c, messages.Result{}, failure.Cancelled(c.ctx, c.to.name, !sent || c.harmless))
	}
}

// expire ends the calls that have run out of time.
func (d *dispatcher) expire() {
	s := d.s
	for _, c := range d.queue.All() {
		if lifecycle.Due(s.now, d.deadline(c)) && d.dequeue(c) {
			d.finish(c, messages.Result{}, d.expiredInQueue(c))
		}
	}
	for _, w := range slices.Clone(s.workers.all) {
		for _, c := range slices.Clone(w.abandoned) {
			if lifecycle.Due(s.now, c.cancelled.Expiry) {
				w.forget(c)
			}
		}
		for _, c := range slices.Clone(w.inFlight) {
			if session := w.Spec.Session; session != nil {
				c.clock.Progress(session.AskedUntil(s.now)) // Its questions do not pass this actor.
			}
			if lifecycle.Due(s.now, d.deadline(c)) && d.takeBack(c) {
				d.timedOut(c)
			}
		}
	}
}

func (d *dispatcher) timedOut(c *call) {
	s, clock := d.s, c.timing()
	c.timedOut = true
	// It is remembered while the probe runs, so that a late reply counts.
	outcome, expiry := lifecycle.Unanswered, s.now.Add(s.policy().ProbeTimeout)
	if full := d.fullDeadline(c); !lifecycle.Negligible(full.Sub(s.now), c.entry) {
		// The time that it spent in the queue, or was never given, is not the server's fault.
		outcome, expiry = lifecycle.Abandoned, full
		if !clock.Extended() {
			d.estimates.RecordCutShort(c.kind.Tool, s.now.Sub(clock.SentAt()))
		}
	}
	sent := c.worker.cancel(s.now, c, "timed out", expiry)
	if !sent {
		outcome = lifecycle.Stalled
	}
	d.report(c, outcome)
	d.finish(c, messages.Result{}, s.explainer().timedOut(c, sent))
}

// fullDeadline returns when the server will have had a call for a whole timeout. A caller can
// lengthen that, but one with a shorter timeout of its own only gives up sooner.
func (d *dispatcher) fullDeadline(c *call) time.Time {
	return lifecycle.Latest(c.timing().FullDeadline(c.entry), c.timing().FullDeadline(d.s.spec.Entry))
}

func (d *dispatcher) expiredInQueue(c *call) error {
	return d.s.explainer().expiredInQueue(c, slices.Collect(d.s.workers.running), d.queue.Len())
}

func (d *dispatcher) failQueued(err error) {
	queue := d.queue.All()
	d.queue = lifecycle.Queue[*call]{}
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
		sent[i] = c.worker.cancel(d.s.now, c, "the client is stopping", d.s.now)
	}
}

// report tells the machine how a call ended, unless its worker has been given up.
func (d *dispatcher) report(c *call, outcome lifecycle.Outcome) {
	if c.background && outcome == lifecycle.Abandoned {
		outcome = lifecycle.Withdrawn // It held no slot, so there is nothing to wait for.
	}
	if workers := &d.s.workers; workers.isCurrent(c.worker) && !c.isStream() {
		workers.step(lifecycle.Event{
			Kind: lifecycle.Finished, Replica: c.worker.replica, Call: c.kind, Outcome: outcome, Expiry: c.cancelled.Expiry, TimedOut: c.timedOut,
		})
	}
}

// measure keeps an exponential moving average of the server's latency, and each tool's estimate.
func (d *dispatcher) measure(c *call) {
	if c.kind.Work == lifecycle.Internal || c.background {
		return
	}
	took, average := d.s.now.Sub(c.clock.SentAt()), d.load.latency
	if c.timing().Extended() {
		d.estimates.Forget(c.kind.Tool)
	} else if !c.reply.IsError && c.replyErr == nil {
		d.estimates.Record(c.kind.Tool, took)
	}
	if average != 0 {
		took = average + (took-average)/8
	}
	d.load.latency = took
}

func (d *dispatcher) finish(c *call, result messages.Result, err error) {
	if c.then == nil {
		d.s.usage.usedAt = d.s.now
	}
	moved := errors.Is(err, backend.ErrMoved) || errors.Is(err, backend.ErrNotOwner)
	if c.kind.Work != lifecycle.Internal && !moved && !c.repeated {
		d.load.calls++
		if err != nil {
			d.load.failures++
		} else if result.IsError {
			d.load.toolErrors++
		}
		d.s.publishLoad() // The caller may read the status as soon as it has its answer.
	}
	if !moved && !c.finished { // Where it goes next, its wait counts from the same beginning.
		c.measureTimes(d.s.now)
	}
	c.finish(result, d.s.ref.tenants.errorFor(c.lane.Profile, err))
	if d.current == c {
		d.current = nil
	}
}
