package server

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A call is one request on its way from a caller, through a server's mailbox, to a worker
// and back. It is its own message, so that a call allocates little.
type call struct {
	actorsys.Quiet

	// The caller sets these.
	ctx context.Context
	// began is when the request began to use up its timeout.
	began   time.Time
	to      *Ref
	entry   *config.Server
	caller  messages.Caller
	client  backend.Client
	lane    lifecycle.Lane
	request transports.Request
	kind    lifecycle.Call
	// taskChanged and notified are the Call's.
	taskChanged func(extension.Task)
	notified    func(method string, params json.RawMessage)
	tasks       backend.TaskMode
	// harmless requests have no effect that could happen twice.
	harmless bool
	// checked is the definition that an untrusted tool was let through with.
	checked   *messages.Tool
	checkedIn *catalog.Listing
	// operation, when set, runs on a goroutine of the worker in place of sending request.
	operation func(context.Context, *transports.Conn) error
	// uri is the resource that the operation subscribes to, or unsubscribes from. That is
	// done on the first replica.
	uri string
	// only, if not nil, is the worker that the call is for.
	only *workerState
	// then is set on an internal request, which no caller waits for. The actor runs it
	// with the outcome.
	then func(error)

	// The worker's reader sets these.
	reply         messages.Result
	replyErr      error
	progressed    atomic.Int64 // as time since began
	notifications notifications
	task          taskState

	// The actor owns these. Closing done hands over result, err and times.
	callState
	result messages.Result
	err    error
	times  backend.Times
	done   chan struct{}
}

// callState is how far a call has come.
type callState struct {
	// arrival is the call's number in the order of arrival.
	arrival uint64
	clock   lifecycle.Clock
	// worker is nil while the call is in the queue.
	worker          *workerState
	id              transports.ID
	cancelOperation context.CancelFunc
	resent          bool
	timedOut        bool
	finished        bool
	// repeated says that the server wants the call as a task, and will be sent it as one.
	repeated bool
	// unsent says that the call was given to a worker, and failed before its server had it.
	unsent bool
	// background calls are tasks and streams, which take none of the worker's slots.
	background bool
	// cancelled is set once the call has been abandoned in flight.
	cancelled lifecycle.Cancelled
	// questions is the context of the call's questions, once it has had one.
	questions       context.Context
	cancelQuestions context.CancelFunc
}

// The messages that a call becomes.
type (
	replied   call
	abandoned call
	answered  call
	detached  call
)

func (r *Ref) newCall(ctx context.Context, from *backend.Call) (*call, error) {
	entry, req := from.Entry, &from.Request
	switch {
	case ctx.Err() != nil:
		return nil, failure.Cancelled(ctx, r.name, true)
	case lifecycle.Slots(entry)*entry.Policy.Replicas == 1 && ctx.Value(askingKey{r}) != nil:
		return nil, failure.NotSent(messages.Busy, r.name, "it takes one call at a time, and is waiting for this callback's answer",
			"Answer the question first, or set supports_parallel_tool_calls.")
	}
	c := &call{
		ctx: ctx, began: from.Began, to: r, entry: entry, caller: req.Caller, client: from.Client, lane: laneOf(from),
		kind: lifecycle.Call{Work: lifecycle.Read, Profile: from.Profile}, harmless: from.Harmless(),
		request:     transports.Request{Method: req.Method, Name: from.Name, Arguments: req.Arguments, Meta: req.Meta, Extra: req.Extra, Open: from.Open},
		taskChanged: from.TaskChanged, notified: from.Notified, tasks: from.Tasks,
	}
	if from.Frame != nil {
		c.request.Frame, c.kind = from.Frame, workOf(from)
		return c, nil
	}
	if req.Caller.Log != nil {
		c.request.LogLevel = req.Caller.LogLevel
	}
	if len(req.Caller.Capabilities) > 0 && revision.IsModern(from.Listing.Revision) {
		c.request.Capabilities = questions.Narrow(entry, req.Caller.Capabilities)
	}
	if from.Tool != nil {
		c.request.InputSchema, c.kind.Work, c.kind.Tool = from.Tool.InputSchema, lifecycle.ToolCall, from.Name
		c.request.AsTask = asTask(from)
		if entry.Untrusted {
			c.checked, c.checkedIn = from.Tool, from.Listing
		}
	}
	return c, nil
}

// workOf says what a transparent session's frame is for.
func workOf(from *backend.Call) lifecycle.Call {
	switch {
	case from.Frame.IsSetup():
		return lifecycle.Call{Work: lifecycle.Internal}
	case from.Request.Method == messages.CallTool:
		return lifecycle.Call{Work: lifecycle.ToolCall, Profile: from.Profile, Tool: from.Name}
	default:
		return lifecycle.Call{Work: lifecycle.Read, Profile: from.Profile}
	}
}

// posted reports whether the call is over once it has been sent.
func (c *call) posted() bool { return c.request.Frame != nil && c.request.Frame.Posted() }

func laneOf(c *backend.Call) lifecycle.Lane {
	return lifecycle.Lane{Profile: c.Profile, Caller: c.ClientKey()}
}

func (c *call) who() lifecycle.Caller {
	return lifecycle.Caller{Profile: c.kind.Profile, Token: c.client.Token, ID: c.caller.ID}
}

// run sends the call to its server, tells queued that it has, and waits on the caller's goroutine.
func (c *call) run(queued func()) (messages.Result, error) {
	c.done = make(chan struct{})
	if c.caller.Progress != nil || c.caller.Log != nil || c.taskChanged != nil || c.notified != nil {
		c.notifications.ready, c.notifications.budget = make(chan struct{}, 1), c.client.Budget
	}
	c.to.Send(c)
	defer c.close()
	queued()
	for waiting := true; waiting; {
		select {
		case <-c.notifications.ready:
			c.deliver()
			continue
		case <-c.done:
		case <-c.ctx.Done():
		case <-c.to.stopped:
		}
		waiting = false
	}
	if !c.abandon() {
		return messages.Result{}, backend.ErrMoved
	}
	c.deliver()
	return c.result, c.err
}

// close gives back the bytes that waited in the call. It has not ended if one of the caller's
// callbacks has panicked.
func (c *call) close() {
	if c.abandon() {
		c.client.Budget.Release(len(c.result.Raw))
	}
	c.notifications.close()
}

// abandon has the actor finish the call, unless it has: only the actor knows whether the
// request was sent. It reports false if the actor stopped with the call in its mailbox.
func (c *call) abandon() bool {
	if wait.IsClosed(c.done) {
		return true
	}
	c.to.Send((*abandoned)(c))
	select {
	case <-c.done:
	case <-c.to.stopped:
	}
	return wait.IsClosed(c.done)
}

func (c *call) deliver() {
	for n, ok := c.notifications.next(); ok; n, ok = c.notifications.next() {
		switch {
		case c.ctx.Err() != nil:
		case n.task != nil:
			c.taskChanged(*n.task)
		case n.method == logMethod:
			c.caller.Log(n.params)
		case n.method != "":
			c.notified(n.method, n.params)
		default:
			c.caller.Progress(notification.Progress(n.params))
		}
	}
}

// Progress implements [transports.Exchange]. It bypasses the mailbox, so a flood of it
// costs the actor nothing.
func (c *call) Progress(params json.RawMessage) {
	c.renew()
	c.task.hasProgress.Store(true)
	if c.caller.Progress != nil {
		c.notifications.add(notice{params: params})
	}
}

func (c *call) renew() { c.progressed.Store(int64(time.Since(c.began))) }

// Reply implements [transports.Exchange].
func (c *call) Reply(result json.RawMessage, err error) {
	c.reply, c.replyErr = messages.Result{Server: c.to.name, Raw: result}, err
	for key, value := range jsonrpc.Members(result) {
		switch key {
		case "isError":
			c.reply.IsError = string(value) == "true"
		case "resultType":
			c.reply.InputRequired = string(value) == `"input_required"`
		}
	}
	c.to.Send((*replied)(c))
}

// timing returns the call's clock, with the progress that the reader has seen.
func (c *call) timing() *lifecycle.Clock {
	if since := c.progressed.Load(); since != 0 {
		c.clock.Progress(c.began.Add(time.Duration(since)))
	}
	return &c.clock
}

// measureTimes divides the time since the call began between the queue and the server.
func (c *call) measureTimes(now time.Time) {
	sent := now
	if c.worker != nil && !c.unsent {
		sent = c.clock.SentAt()
	}
	c.times = backend.Times{Queued: max(sent.Sub(c.began), 0), AtServer: now.Sub(sent)}
}

// finish gives the call its one answer.
func (c *call) finish(result messages.Result, err error) {
	if c.finished {
		return
	}
	c.finished, c.result, c.err = true, result, err
	c.client.Budget.Add(len(result.Raw))
	if c.cancelQuestions != nil {
		c.cancelQuestions()
	}
	if c.then != nil {
		c.then(err)
	} else {
		close(c.done)
	}
}

// Abort answers a call that its actor panicked on.
func (c *call) Abort() {
	c.finish(messages.Result{}, failure.ActorPanicked(c.to.name, c.worker != nil))
}
