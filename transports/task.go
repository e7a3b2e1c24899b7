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
}

// followers are those of one Conn, by the server's id of their task.
type followers struct {
	mu   sync.Mutex
	byID map[string]*follower
}

func (fs *followers) find(id string) *follower {
	if id == "" {
		return nil
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.byID[id]
}

// relate returns the call that a message belongs to, and its params without the task that they
// name. It reports false if that task is over: the message is then nobody's.
func (fs *followers) relate(carrier *call, params json.RawMessage) (*call, json.RawMessage, bool) {
	fs.mu.Lock()
	used := fs.byID != nil
	fs.mu.Unlock()
	id := ""
	if used {
		id = extension.RelatedTask(params)
	}
	if f := fs.find(id); f != nil {
		return f.call, extension.RelatedTo(params, ""), true
	}
	return carrier, params, id == ""
}

// follow takes over a call if its result is a handle, and reports whether it is.
func (fs *followers) follow(c *Conn, first *call, result json.RawMessage) bool {
	if !first.relayed || !c.modern && !first.asTask {
		return false
	}
	task := extension.Handle(result, c.modern)
	if task.ID == "" {
		return false
	}
	cl := &call{id: first.id, method: first.method, ex: first.ex, relayed: true, isTask: true, values: first.values}
	cl.ctx, cl.stop = context.WithCancel(c.ctx)
	cl.stage.Store(written)
	f := &follower{conn: c, call: cl, id: task.ID, capabilities: first.capabilities, news: make(chan struct{}, 1), asked: map[string]context.CancelFunc{}}
	fs.mu.Lock()
	if fs.byID == nil {
		fs.byID = map[string]*follower{}
	}
	fs.byID[f.id] = f
	fs.mu.Unlock()
	if !c.pending.replace(first, cl) {
		cl.stop() // Nobody waits for it any more.
	}
	c.transport.release(first)
	c.tasks.Go(func() {
		result, err := f.run(task)
		fs.mu.Lock()
		delete(fs.byID, f.id)
		fs.mu.Unlock()
		c.complete(cl, result, err)
	})
	return true
}

// run returns the task's outcome. A task that is given up is cancelled.
func (f *follower) run(task extension.Task) (result json.RawMessage, err error) {
	c, ctx := f.conn, f.call.ctx
	f.report(task)
	if task.Status != extension.Working {
		f.signal()
	}
	// A legacy server sends a task's questions, and its outcome, only to a tasks/result.
	var final waiter
	for wait := min(task.Poll, defaultPoll); ; wait = cmp.Or(task.Poll, defaultPoll) {
		if final == nil && !c.modern && task.Status != extension.Working {
			final = make(waiter, 1)
			defer c.abandon(f.send(extension.TaskResult, nil, final))
		}
		select {
		case out := <-final:
			return f.outcomeOf(task, out)
		case <-ctx.Done():
			return nil, f.giveUp(errors.New("the request was cancelled"))
		case <-f.news:
		case <-time.After(min(max(wait, minPoll), maxPoll)):
		}
		state := make(waiter, 1)
		poll := f.send(extension.GetTask, nil, state)
		var out outcome
		select {
		case out = <-state:
		case out = <-final:
			c.Forget(poll.id)
			return f.outcomeOf(task, out)
		case <-ctx.Done():
			c.Forget(poll.id)
			continue
		}
		if out.err != nil {
			if _, rejected := rpcCode(out.err); rejected || c.Err() != nil {
				return nil, f.lost(out.err)
			}
			continue // The task outlives a failed exchange. Its caller's timeout bounds the tries.
		}
		next := extension.ParseTask(out.result)
		next.Poll = cmp.Or(next.Poll, task.Poll)
		task = next
		f.report(task)
		if c.modern && task.Status.Ended() {
			return f.outcomeOf(task, endOf(task, out.result))
		}
		f.ask(jsonrpc.Get(out.result, "inputRequests"))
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
	case !rejected && failure.Of(out.err).Class == failure.BadReply:
		return nil, out.err
	case !rejected:
		return nil, f.giveUp(out.err)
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
		f.send(extension.UpdateTask, jsonrpc.Set(nil, "inputResponses", jsonrpc.Set(nil, key, result)), signaller{f})
		return
	}
	// The extension has no way to refuse a question, and the task would wait for ever.
	refusal := &messages.RPCError{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("its task needs an answer to %q, which was refused: %v", method, err)}
	f.conn.tasks.Go(func() { f.conn.complete(f.call, nil, refusal) })
}

// A signaller is the Exchange of a request after which a task is worth a poll.
type signaller struct{ *follower }

func (signaller) Progress(json.RawMessage)       {}
func (s signaller) Reply(json.RawMessage, error) { s.signal() }
