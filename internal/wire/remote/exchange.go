package remote

import (
	"context"
	"errors"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// overdue is how long after a server's timeout the other process has to report it.
const overdue = 2 * time.Second

var (
	errSilent = errors.New("it said nothing within the server's timeout")
	errClosed = errors.New("this process is shutting down")
)

// An exchange is one request of a Client, and the frames that come back.
type exchange struct {
	client *Client
	call   *backend.Call
	// ctx is the caller's context, and also ends with the exchange.
	caller, ctx context.Context
	cancel      context.CancelCauseFunc
	detach      func() bool
	frames      *Stream
	// silence ends the wait for a process that has stopped keeping time.
	silence *time.Timer
	// questions cancels each question that the caller is being asked, by its id.
	questions map[string]context.CancelFunc
}

func (c *Client) newExchange(ctx context.Context, call *backend.Call) *exchange {
	x := &exchange{client: c, call: call, caller: ctx}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.detach = context.AfterFunc(c.Closed, func() { x.cancel(errClosed) })
	x.silence = time.AfterFunc(max(call.Entry.Policy.Timeout-time.Since(call.Began), 0)+overdue, func() { x.cancel(errSilent) })
	return x
}

func (x *exchange) close() {
	x.silence.Stop()
	x.detach()
	if x.frames != nil {
		x.frames.Close()
	}
	x.cancel(nil)
}

// start sends the request, and returns as next does.
func (x *exchange) start(path string) (_ *frame, err error) {
	x.client.reportOn(x.call)
	x.frames, err = x.client.Post(x.ctx, path, newRequest(x.call))
	if err != nil {
		return nil, x.explain(err)
	}
	x.call.Queued()
	return x.next()
}

// next passes on progress, logs and questions, and returns the first frame of another kind.
func (x *exchange) next() (*frame, error) {
	call, caller := x.call, &x.call.Request.Caller
	for {
		var f frame
		if err := x.frames.Next(&f); err != nil {
			return nil, x.explain(err)
		}
		x.client.reportOn(call) // Its account may have filled since.
		if f.Times != nil {
			call.Times.Add(*f.Times)
		}
		switch {
		case f.Result != nil, f.Subscribed, f.Updated != nil:
			x.silence.Stop() // A subscription has no end.
			return &f, nil
		case f.Error != nil:
			f.Error.Name = "" // The caller may know it by another.
			return nil, f.Error
		case f.Moved != nil:
			call.Acted = call.Acted || !call.Harmless() && len(f.Moved.Extra) > len(call.Request.Extra)
			call.Request.Extra = f.Moved.Extra
			return nil, backend.ErrNotOwner
		case f.Progress != nil && caller.Progress != nil:
			caller.Progress(notification.Progress(f.Progress))
		case f.Task != nil && call.TaskChanged != nil:
			call.TaskChanged(*f.Task)
		case f.Notice != nil && call.Notified != nil:
			call.Notified(f.Notice.Method, f.Notice.Params)
		case f.Log != nil && caller.Log != nil:
			caller.Log(f.Log)
		case f.Question != nil && caller.Ask != nil:
			x.ask(f.Question)
		case x.questions[f.Withdrawn] != nil:
			x.questions[f.Withdrawn]()
			delete(x.questions, f.Withdrawn)
		}
		if len(x.questions) > 0 {
			x.silence.Stop() // Time spent waiting for a person does not count.
		} else {
			x.silence.Reset(call.Entry.Policy.Timeout + overdue)
		}
	}
}

func (x *exchange) explain(err error) error {
	_, unsent := errors.AsType[UnsentError](err)
	switch {
	case x.caller.Err() != nil:
		return failure.Cancelled(x.caller, x.call.Entry.Name, unsent || x.call.Harmless())
	case unsent:
		return err
	case x.ctx.Err() != nil:
		err = context.Cause(x.ctx)
	}
	return LostError{Silent: errors.Is(err, errSilent), peer: x.client.Name, cause: err}
}

// ask puts a question to the caller, and posts the answer. One that is lost on the way
// times out at the server, like one that was never given.
func (x *exchange) ask(q *question) {
	if x.questions == nil {
		x.questions = map[string]context.CancelFunc{}
	}
	ctx, cancel := context.WithCancel(x.ctx)
	x.questions[q.ID] = cancel
	ask, asked := x.call.Request.Caller.Ask, messages.Question{Server: x.call.Entry.Name, Method: q.Method, Params: q.Params}
	go func() {
		a := &answer{ID: q.ID}
		err := task.Try(func() (err error) {
			a.Result, err = ask(ctx, asked)
			return err
		})
		if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
			a.Result, a.RPC = nil, rpc
		} else if err != nil {
			a.Result, a.Failure = nil, err.Error()
		}
		x.client.notify(ctx, pathAnswer, a)
	}()
}
