package server

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// maxNotifications is how far a caller's callbacks may fall behind its server.
const maxNotifications = 1024

// A call is one request on its way from a caller, through a server's mailbox, to a worker
// and back. It is its own message, so that a call allocates little.
type call struct {
	actorsys.Quiet

	// The caller sets these.
	ctx context.Context
	// began is when the request began to use up its timeout.
	began   time.Time
	to      *Ref
	profile string
	entry   *config.Server
	caller  messages.Caller
	request transports.Request
	work    lifecycle.Work
	// harmless requests have no effect that could happen twice.
	harmless bool
	// checked is the definition that an untrusted tool was let through with.
	checked   *messages.Tool
	checkedIn *catalog.Listing
	// operation, when set, runs on a goroutine of the worker in place of sending request.
	operation func(context.Context, *transports.Conn) error
	// uri is the resource that the operation subscribes to, or unsubscribes from.
	uri string
	// then is set on an internal request, which no caller waits for. The actor runs it
	// with the outcome.
	then func(error)

	// The worker's reader sets these.
	reply         messages.Result
	replyErr      error
	progressed    atomic.Int64 // as time since began
	notifications notifications

	// The actor owns these. Closing done hands over result and err.
	callState
	result messages.Result
	err    error
	done   chan struct{}
}

// callState is how far a call has come.
type callState struct {
	// arrival is the call's number in the order of arrival.
	arrival uint64
	clock   lifecycle.Clock
	sentAt  time.Time
	// worker is nil while the call is in the queue.
	worker          *workerState
	id              transports.ID
	cancelOperation context.CancelFunc
	resent          bool
	finished        bool
	// forgetAt is when an abandoned call can no longer own a question.
	forgetAt time.Time
	// questions is the context of the call's questions, once it has had one.
	questions       context.Context
	cancelQuestions context.CancelFunc
}

// The messages that a call becomes.
type (
	replied   call
	abandoned call
	answered  call
)

func (r *Ref) newCall(ctx context.Context, from *backend.Call) (*call, error) {
	entry, req := from.Entry, &from.Request
	switch {
	case ctx.Err() != nil:
		return nil, failure.Cancelled(ctx, r.name, true)
	case lifecycle.Slots(entry) == 1 && ctx.Value(askingKey{r}) != nil:
		return nil, failure.NotSent(messages.Busy, r.name, "it takes one call at a time, and is waiting for this callback's answer",
			"Answer the question first, or set supports_parallel_tool_calls.")
	}
	c := &call{
		ctx: ctx, began: from.Began, to: r, profile: from.Profile, entry: entry, caller: req.Caller,
		work: lifecycle.Read, harmless: from.Harmless(),
		request: transports.Request{Method: req.Method, Name: from.Name, Arguments: req.Arguments, Meta: req.Meta, Extra: req.Extra},
	}
	if req.Caller.Log != nil {
		c.request.LogLevel = req.Caller.LogLevel
	}
	if len(req.Caller.Capabilities) > 0 && revision.IsModern(from.Listing.Revision) {
		c.request.Capabilities = questions.Narrow(entry, req.Caller.Capabilities)
	}
	if from.Tool != nil {
		c.request.InputSchema, c.work = from.Tool.InputSchema, lifecycle.ToolCall
		if entry.Untrusted {
			c.checked, c.checkedIn = from.Tool, from.Listing
		}
	}
	return c, nil
}

// run sends the call to its server, and waits on the caller's goroutine.
func (c *call) run() (messages.Result, error) {
	c.done = make(chan struct{})
	if c.caller.Progress != nil || c.caller.Log != nil {
		c.notifications.ready = make(chan struct{}, 1)
	}
	c.to.Send(c)
	defer c.abandon() // if one of the caller's callbacks panics
	if c.caller.Waiting != nil {
		c.caller.Waiting()
	}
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

// abandon has the actor finish the call, unless it has: only the actor knows whether the
// request was sent. It reports false if the actor stopped with the call in its mailbox.
func (c *call) abandon() bool {
	if isClosed(c.done) {
		return true
	}
	c.to.Send((*abandoned)(c))
	select {
	case <-c.done:
	case <-c.to.stopped:
	}
	return isClosed(c.done)
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func (c *call) deliver() {
	for _, n := range c.notifications.take() {
		switch {
		case c.ctx.Err() != nil:
		case n.log:
			c.caller.Log(n.params)
		default:
			c.caller.Progress(notification.Progress(n.params))
		}
	}
}

// Progress implements [transports.Exchange]. It bypasses the mailbox, so a flood of it
// costs the actor nothing.
func (c *call) Progress(params json.RawMessage) {
	c.progressed.Store(int64(time.Since(c.began)))
	if c.caller.Progress != nil {
		c.notifications.add(notice{params: params})
	}
}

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

// finish gives the call its one answer.
func (c *call) finish(result messages.Result, err error) {
	if c.finished {
		return
	}
	c.finished, c.result, c.err = true, result, err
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

// A notice is a log message or progress for the caller.
type notice struct {
	log    bool
	params json.RawMessage
}

// notifications are those that a caller has yet to be given.
type notifications struct {
	ready chan struct{} // nil if the caller wants none
	mu    sync.Mutex
	queue []notice
}

// add drops the oldest if the caller is far behind: the last progress is the one that matters.
func (n *notifications) add(next notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.queue = append(n.queue[max(len(n.queue)+1-maxNotifications, 0):], next)
	select {
	case n.ready <- struct{}{}:
	default:
	}
}

func (n *notifications) take() []notice {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken := n.queue
	n.queue = nil
	return taken
}
