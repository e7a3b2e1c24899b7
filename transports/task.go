package transports

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A server's own interval between polls is kept within these. defaultPoll is for one that names none.
const minPoll, defaultPoll, maxPoll = 20 * time.Millisecond, 500 * time.Millisecond, 30 * time.Second

// maxFailures is how often a failed poll or tasks/result is tried again, over about 15 s.
const maxFailures = 5

// A follower sees a server's task through, in either form. To its Exchange the request has
// merely gone on: it gets the task's questions, and its outcome as the reply.
type follower struct {
	conn *Conn
	// call stands for the request, under its id, until the task has ended.
	call *call
	id   string
	// capabilities are those of the request.
	capabilities json.RawMessage
	// news is signalled when the task may have changed.
	news chan struct{}
	// asked has the keys of the questions that have been passed on, and ends each.
	asked map[string]context.CancelFunc
	// undelivered has the params of each tasks/update that failed, by its question's key.
	undelivered sync.Map
	// final gets the outcome of finalCall, a legacy task's open tasks/result, or is nil.
	final     waiter
	finalCall *call
	refetches int
}

// run returns the task's outcome. A task that is given up is cancelled.
func (f *follower) run(task extension.Task) (result json.RawMessage, err error) {
	c := f.conn
	f.report(task)
	if task.Status != extension.Working {
		f.signal()
	}
	defer func() {
		if f.final != nil {
			c.abandon(f.finalCall)
		}
	}()
	// failures counts the exchanges in a row that have failed. The task outlives a few.
	for wait, failures := min(task.Poll, defaultPoll), 0; ; {
		// A legacy server sends a task's questions, and its outcome, only to a tasks/result.
		if f.final == nil && !c.modern && task.Status != extension.Working && failures == 0 {
			f.final = make(waiter, 1)
			f.finalCall = f.send(extension.TaskResult, nil, f.final)
		}
		out, isFinal := f.next(wait, f.final != nil && task.Status.Ended())
		rpc, rejected := out.err.(*messages.RPCError) //nolint:errorlint // One that is wrapped is about the transport.
		switch {
		case isFinal && (out.err == nil || rejected || failure.Of(out.err).Class == failure.BadReply):
			return f.outcomeOf(task, out)
		case f.call.ctx.Err() != nil:
			return nil, f.giveUp(errors.New("the request was cancelled"))
		case out.err == nil:
			next := extension.ParseTask(out.result)
			next.Poll = cmp.Or(next.Poll, task.Poll)
			task, wait, failures = next, cmp.Or(next.Poll, defaultPoll), 0
			f.report(task)
			if c.modern && task.Status.Ended() {
				return f.outcomeOf(task, endOf(task, out.result))
			}
			f.ask(jsonrpc.Get(out.result, "inputRequests"))
		case c.Err() != nil, rejected && rpc.Code == jsonrpc.CodeInvalidParams && (f.final == nil || failures > 0):
			return nil, f.lost(out.err) // With a tasks/result open, its reply may have been just behind.
		case failures == maxFailures, isFinal && task.Status.Ended() && f.refetches == maxFailures:
			return nil, f.giveUp(out.err)
		default:
			wait, failures = defaultPoll<<failures, failures+1
			if isFinal && task.Status.Ended() {
				f.refetches++
			}
		}
	}
}

// next waits, and returns the outcome of a poll, or else of the tasks/result if that comes first.
// A task that has ended is not polled: its server may forget it once it has given the result.
func (f *follower) next(wait time.Duration, ended bool) (out outcome, isFinal bool) {
	longest := maxPoll
	if timeout := f.conn.server.Policy.Timeout; timeout > 0 {
		longest = min(longest, timeout/2) // Only a poll shows that the task lives.
	}
	due, news := time.After(max(min(wait, longest), minPoll)), f.news
	if ended {
		due, news = nil, nil
	}
	for state := waiter(nil); ; {
		select {
		case out = <-state:
			return out, false
		case out = <-f.final:
			f.final = nil
			return out, true
		case <-f.call.ctx.Done():
			return outcome{err: f.call.ctx.Err()}, false
		case <-news:
		case <-due:
		}
		state, due, news = make(waiter, 1), nil, nil
		defer f.conn.Forget(f.send(extension.GetTask, nil, state).id)
	}
}

func (f *follower) send(method string, extra json.RawMessage, ex Exchange) *call {
	c := f.conn
	req := &Request{Method: messages.Method(method), Name: f.id, Extra: extra, Capabilities: f.capabilities, AsTask: c.modern, Context: f.call.values}
	cl := &call{id: c.pending.newID(), method: method, ex: ex}
	cl.frame = c.encoder.relayed(cl.id, req)
	c.start(cl, req)
	return cl
}

func (f *follower) report(task extension.Task) {
	if ex, ok := f.call.ex.(extension.Exchange); ok {
		task.Status = extension.Working // Its questions and its end come in their own ways.
		ex.Task(task)
	}
}

func (f *follower) signal() {
	select {
	case f.news <- struct{}{}:
	default:
	}
}

// endOf returns the outcome that a modern task holds.
func endOf(task extension.Task, state json.RawMessage) outcome {
	switch result, failed := jsonrpc.Get(state, "result"), jsonrpc.Get(state, "error"); {
	case jsonrpc.IsObject(result):
		return outcome{result: result}
	case jsonrpc.IsObject(failed):
		return outcome{err: rpcError(failed)}
	case task.Status == extension.Completed:
		return outcome{err: badReply(errors.New("its task has completed with no result"))}
	default:
		return outcome{err: &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the task has " + string(task.Status)}}
	}
}

func (f *follower) outcomeOf(task extension.Task, out outcome) (json.RawMessage, error) {
	rpc, rejected := out.err.(*messages.RPCError) //nolint:errorlint // One that is wrapped is about the transport.
	switch {
	case out.err == nil:
		return extension.RelatedTo(out.result, ""), nil
	case !rejected:
		return nil, out.err
	case task.Status == extension.Cancelled:
		return nil, &messages.RPCError{Code: rpc.Code, Message: strings.TrimSuffix("the server cancelled the task: "+task.Message, ": ")}
	case task.Status == extension.Failed && !f.conn.modern && !strings.Contains(rpc.Message, task.Message):
		return nil, &messages.RPCError{Code: rpc.Code, Message: rpc.Message + " (" + task.Message + ")", Data: rpc.Data}
	default:
		return nil, rpc
	}
}

// lost explains a task that can no longer be followed. It may have run, so the cause must not
// pass for a request that was never sent, or one that may be sent again.
func (f *follower) lost(cause error) error {
	return &failure.Error{Narrow: true, Err: fmt.Errorf("its task was lost: %s", cmp.Or(f.conn.Err(), cause).Error())}
}

func (f *follower) giveUp(cause error) error {
	c := f.conn
	if c.Err() == nil {
		done := make(waiter, 1)
		defer c.Forget(f.send(extension.CancelTask, nil, done).id)
		select {
		case <-done:
		case <-time.After(oneWayWait):
		}
	}
	return f.lost(cause)
}

// ask passes on a modern task's new questions, and withdraws those that it no longer has.
func (f *follower) ask(requests json.RawMessage) {
	for key, withdraw := range f.asked {
		if jsonrpc.Get(requests, key) == nil {
			withdraw()
			delete(f.asked, key)
		}
	}
	for key, request := range jsonrpc.Members(requests) {
		if params, failed := f.undelivered.LoadAndDelete(key); failed {
			f.update(key, params.(json.RawMessage))
		}
		if f.asked[key] != nil {
			continue
		}
		q := &Question{Method: jsonrpc.GetString(request, "method"), Params: objectOrEmpty(jsonrpc.Get(request, "params")), set: &f.conn.questions}
		q.reply = func(result json.RawMessage, err error) { f.answer(key, q.Method, result, err) }
		if q.set.add(f.call.ctx, q) { // Otherwise there may be room at the next poll.
			f.asked[key] = q.withdraw
			context.AfterFunc(q.ctx, q.withdraw)
			f.conn.handler.Ask(f.call.ex, q)
		}
	}
}

func (f *follower) answer(key, method string, result json.RawMessage, err error) {
	if err == nil && jsonrpc.Validate(result, 0) == nil {
		f.update(key, jsonrpc.Set(nil, "inputResponses", jsonrpc.Set(nil, key, result)))
		return
	}
	// The extension has no way to refuse a question, and the task would wait for ever.
	refusal := &messages.RPCError{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("its task needs an answer to %q, which was refused: %v", method, err)}
	f.conn.tasks.Go(func() { f.conn.complete(f.call, nil, refusal) })
}

func (f *follower) update(key string, params json.RawMessage) {
	f.send(extension.UpdateTask, params, update{f, key, params})
}

// An update is the Exchange of a tasks/update. One that fails goes again if its question stays open.
type update struct {
	follower *follower
	key      string
	params   json.RawMessage
}

func (update) Progress(json.RawMessage) {}

func (u update) Reply(_ json.RawMessage, err error) {
	if err != nil {
		u.follower.undelivered.Store(u.key, u.params)
	} else {
		u.follower.signal()
	}
}
