package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// defaultPoll is what a client is told where no server has said otherwise. Asking us is cheap.
const defaultPoll = time.Second

// A taskOwner is who may use a task. It outlasts a connection.
type taskOwner struct {
	principal
	profile, dir string
	// name is the client's own, with its header over HTTP.
	name string
}

func (r *request) taskOwner() taskOwner {
	c := r.client
	name := cmp.Or(r.state.name, jsonrpc.GetString(r.meta.info, "name"))
	return taskOwner{c.owner, c.endpoint.profile, c.dir, fmt.Sprintf("%.1024q %.1024q", name, r.out.header().Get(clientHeader))}
}

// A clientTask is a call that a client holds a handle of.
type clientTask struct {
	id      string
	call    *resumableCall
	owner   taskOwner
	created time.Time
	// number orders tasks by age.
	number uint64
	// token is that of the call's progress, or nil.
	token json.RawMessage

	mu sync.Mutex
	// holder is the connection that has the task, or nil if its client has none that lasts.
	holder *client
	// out is a legacy client's open tasks/result, or nil.
	out       responder
	expires   time.Time
	expiry    *time.Timer
	cancelled bool
	// settled is closed once its outcome has been asked for, or it has been cancelled.
	settled chan struct{}
}

func (t *clientTask) settleLocked() {
	if !wait.IsClosed(t.settled) {
		close(t.settled)
	}
}

// awaitFetch allows the client of a task that has ended the time for its next poll.
func (t *clientTask) awaitFetch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*defaultPoll)
	defer cancel()
	wait.All(ctx, t.settled)
}

// state returns the task as one form has it, its open questions, and what is closed at its next change.
func (t *clientTask) state(modern bool) (extension.Task, []*question, <-chan struct{}) {
	state, open, changed := t.call.state()
	t.mu.Lock()
	defer t.mu.Unlock()
	state.ID, state.Created, state.TTL = t.id, t.created, t.expires.Sub(t.created)
	state.Poll, state.Updated = min(cmp.Or(state.Poll, defaultPoll), defaultPoll), lifecycle.Latest(state.Updated, t.created)
	switch call := t.call; {
	case t.cancelled:
		state.Status, state.Message = extension.Cancelled, ""
	case !wait.IsClosed(call.done) && len(open) > 0:
		state.Status = extension.InputRequired
	case !wait.IsClosed(call.done):
		state.Status = extension.Working
	case call.err != nil:
		state.Status, state.Message = extension.Failed, extension.ShortMessage(call.err.Error())
	case call.result.IsError && !modern:
		state.Status, state.Message = extension.Failed, "the tool reported an error"
	default:
		state.Status, state.Message = extension.Completed, ""
	}
	return state, open, changed
}

func (t *clientTask) handle(modern bool) messages.Result {
	state, _, _ := t.state(modern)
	state.Status = extension.Working // All else is for tasks/get to tell.
	raw := jsonrpc.Set(nil, "task", state.Encode(false))
	if modern {
		raw = jsonrpc.Set(state.Encode(true), "resultType", []byte(`"task"`))
	}
	return messages.Result{Raw: raw}
}

// outcome returns the answer to the call of a task that has ended.
func (t *clientTask) outcome(r *request) reply {
	t.mu.Lock()
	cancelled := t.cancelled
	t.settleLocked()
	t.mu.Unlock()
	if cancelled {
		return failf(codeCancelled, "the task was cancelled")
	}
	res, err := t.call.kept()
	if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
		return reply{err: relayedError(rpc)}
	} else if err != nil {
		return failf(jsonrpc.CodeInternalError, "%v", err)
	}
	return reply{result: present(r, t.call.binding.method, t.call.binding.name, res)}
}

// cancel reports false if the task had ended.
func (t *clientTask) cancel() bool {
	t.mu.Lock()
	live := !t.cancelled && !wait.IsClosed(t.call.done)
	if live {
		t.cancelled = true
		t.settleLocked()
	}
	t.mu.Unlock()
	t.call.cancel()
	t.call.signal()
	return live
}

// attend has what is sent about a legacy task go to out, until the function is called.
func (t *clientTask) attend(out responder) func() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.out = out
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.out == out {
			t.out = nil
		}
	}
}

// notify sends a legacy client what it can do without: beside its open tasks/result, or else on its stream.
func (t *clientTask) notify(method string, params json.RawMessage) {
	t.mu.Lock()
	holder, out := t.holder, t.out
	t.mu.Unlock()
	if holder == nil {
		return
	}
	m := notificationTo(holder.account, method, params)
	m.Optional = true
	switch {
	case out != nil:
		out.send(m)
	case holder.stream != nil:
		holder.stream.send(m)
	case holder.Streaming():
		holder.notifier.queue(method, params)
	}
}

// announce tells a legacy client of each new status, until the task has ended.
func (t *clientTask) announce() {
	for last := extension.Working; ; {
		state, _, changed := t.state(false)
		if state.Status != last {
			t.notify(extension.TaskStatus, state.Encode(false))
		}
		if state.Status.Ended() {
			return
		}
		last = state.Status
		<-changed
	}
}
