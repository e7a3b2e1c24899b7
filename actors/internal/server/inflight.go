package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/credentials"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

const (
	// maxAbandoned requests are remembered one by one.
	maxAbandoned = 1024
	// lateReplyWait is how long one of a transparent session is, whose timeout may never come.
	lateReplyWait = 5 * time.Minute
)

// A workerState is a worker with the calls that it has been sent.
type workerState struct {
	*worker.Worker
	replica int
	// conn is nil until the worker has connected.
	conn *transports.Conn
	info transports.Info
	pid  int
	// fault is why the worker was stopped, if it failed.
	fault *failure.Error
	// draining says that it has been given up, and may finish its calls.
	draining bool

	inFlight []*call
	// abandoned calls have their answer, but the server may still be running them.
	abandoned []*call
	// untracked stands for those that there was no room to remember, with one for each tenant.
	untracked []lifecycle.Cancelled
	urls      urls
	callers   callers
	// heldUntil is what the machine has been told of a transparent session's tasks.
	heldUntil time.Time
	// These number the last probe that was sent, and the last that was answered.
	lastProbe, answeredProbe int
}

// hasRoom reports whether c may run beside what is in flight. A request from an entry that
// is not parallel runs alone.
func (w *workerState) hasRoom(c *call) bool {
	first, taken := w.foreground()
	return len(w.inFlight)-taken < maxBackground && (taken == 0 || c.posted() || first.entry.Parallel && taken < lifecycle.Slots(c.entry))
}

// foreground returns the first call that takes a slot, and how many do.
func (w *workerState) foreground() (first *call, n int) {
	for _, c := range w.inFlight {
		if !c.background {
			first, n = cmp.Or(first, c), n+1
		}
	}
	return first, n
}

// changing reports whether a change to that subscription is in flight. The next must wait for it.
func (w *workerState) changing(uri string) bool {
	return slices.ContainsFunc(w.inFlight, func(c *call) bool { return c.uri == uri })
}

// wouldFill reports whether c would take the last slot, for a caller that has one already.
func (w *workerState) wouldFill(c *call) bool {
	_, taken := w.foreground()
	return taken == lifecycle.Slots(c.entry)-1 && slices.ContainsFunc(w.inFlight, func(other *call) bool { return other.lane == c.lane && !other.background })
}

// send never blocks. The outcome comes back as a replied message.
func (w *workerState) send(now time.Time, c *call) {
	if c.operation == nil {
		w.callers.add(c)
		c.request.Context = c.ctx
		if w.Spec.Credentials != nil {
			c.request.Context = credentials.WithCaller(c.ctx, c.caller.ID)
		}
		c.id = w.conn.Send(&c.request, c)
		w.Lists.Expire(now)
		return
	}
	ctx, cancel := context.WithCancel(w.Context())
	c.cancelOperation = cancel
	w.Go(func() {
		defer cancel()
		c.Reply(nil, w.Try(func() error { return c.operation(ctx, w.conn) }))
	})
}

// cancel gives up on a call that was in flight, and reports whether it may have reached
// the server. One that did can still own a question, until it replies or expiry comes.
func (w *workerState) cancel(now time.Time, c *call, reason string, expiry time.Time) (sent bool) {
	if c.operation != nil {
		c.cancelOperation()
		return false
	}
	if !w.conn.Cancel(c.id, reason) {
		return false
	}
	if c.request.Frame != nil {
		expiry = lifecycle.Earliest(expiry, now.Add(lateReplyWait))
	}
	c.request.Arguments, c.request.Meta, c.request.Extra, c.request.Frame = nil, nil, nil, nil
	c.cancelled = lifecycle.Cancelled{Caller: c.who(), GraceEnd: now.Add(lifecycle.Grace(c.timedOut, &c.to.Spec().Entry.Policy)), Expiry: expiry, Probe: w.lastProbe}
	if c.background {
		w.conn.Forget(c.id) // What it still sends is marked as its own.
		return true
	}
	if len(w.abandoned) >= maxAbandoned {
		w.untrack(now, w.abandoned[0].cancelled)
		w.forget(w.abandoned[0])
	}
	w.abandoned = append(w.abandoned, c)
	return true
}

func (w *workerState) untrack(now time.Time, c lifecycle.Cancelled) {
	w.untracked = slices.DeleteFunc(w.untracked, func(old lifecycle.Cancelled) bool {
		sameTenant := old.Caller.Profile == c.Caller.Profile && old.Caller.Token == c.Caller.Token
		if sameTenant {
			c = c.Merge(old)
		}
		return sameTenant || lifecycle.Due(now, old.Expiry)
	})
	w.untracked = append(w.untracked, c)
}

func (w *workerState) forget(c *call) {
	remove(&w.abandoned, c)
	w.conn.Forget(c.id)
}

// remove takes c out of the list, and reports whether it was there.
func remove(list *[]*call, c *call) bool {
	i := slices.Index(*list, c)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}

// owner returns the call that a question or a log message belongs to: the one whose HTTP
// response carried it, or else one of the only caller that could own it. It returns nil
// where it would have to guess. A task marks its questions, but may send anything else unmarked.
func (w *workerState) owner(now time.Time, carrier transports.Exchange, unmarked bool) *call {
	if c, ok := carrier.(*call); ok && slices.Contains(w.inFlight, c) {
		return c
	}
	if carrier != nil {
		return nil
	}
	var owner *call
	for _, c := range w.inFlight {
		switch {
		case c.operation != nil, c.background && (!unmarked || c.isStream()):
		case owner == nil:
			owner = c
		case !owner.who().Same(c.who()):
			return nil
		}
	}
	// A server may go on logging about a call that it has answered, and which was another profile's.
	if owner == nil || unmarked && !owner.to.tenants.showsOutputTo(owner.lane.Profile) {
		return nil
	}
	couldOwn := func(c lifecycle.Cancelled) bool { return c.CouldOwn(now, owner.who(), w.answeredProbe) }
	if slices.ContainsFunc(w.untracked, couldOwn) || slices.ContainsFunc(w.abandoned, func(c *call) bool { return couldOwn(c.cancelled) }) {
		return nil
	}
	return owner
}

// askingKey marks the context of a callback that answers a question of that server.
type askingKey struct{ server *Ref }

// asked puts a question to its owner's caller, within the limits of that caller's entry.
func (w *workerState) asked(now time.Time, m worker.Asked) {
	c, q := w.owner(now, m.Carrier, false), m.Question
	if c == nil {
		w.Warnings.Add("refused a question that did not belong to exactly one caller: "+q.Method, advice.StrayQuestion)
		q.Answer(nil, &messages.RPCError{Code: jsonrpc.CodeInvalidRequest, Message: "there is no single call that this question could belong to"})
		return
	}
	if c.questions == nil {
		c.questions, c.cancelQuestions = context.WithCancel(context.WithValue(c.ctx, askingKey{c.to}, true))
	}
	c.timing().Ask(now)
	w.urls.add(q.Params, &c.client)
	ctx, cancel := context.WithCancel(c.questions)
	w.Go(func() {
		defer cancel()
		defer context.AfterFunc(q.Context(), cancel)()
		q.Answer(c.to.opts.Questions.For(c.lane.Profile).Ask(ctx, c.entry, messages.Question{Server: c.to.name, Method: q.Method, Params: q.Params}, c.caller.Ask))
		c.to.Send((*answered)(c))
	})
}

// logged passes a log message to its owner's caller.
func (w *workerState) logged(now time.Time, m worker.Logged) {
	c := w.owner(now, m.Carrier, true)
	if c != nil && c.caller.Log != nil && notification.Severity(jsonrpc.GetString(m.Params, "level")) >= notification.Severity(c.caller.LogLevel) {
		c.notifications.add(notice{method: logMethod, params: w.Spec.Redactor().JSON(m.Params)})
	}
}
