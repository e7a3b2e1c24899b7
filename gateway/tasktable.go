package gateway

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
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
		state.Status, state.Message = extension.Failed, call.err.Error()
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
	t.cancelled = t.cancelled || live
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

// notify sends a legacy client what it can do without, if it has a stream or a tasks/result open.
func (t *clientTask) notify(method string, params json.RawMessage) {
	t.mu.Lock()
	holder, out := t.holder, t.out
	t.mu.Unlock()
	if holder == nil {
		return
	}
	m := notificationTo(holder.account, method, params)
	m.Optional = true
	if out != nil {
		out.send(m)
	} else if holder.stream != nil {
		holder.stream.send(m)
	}
}

// tasks is the table of tasks. Their ids are random.
type tasks struct {
	limits config.Gateway
	// requests counts the bytes of those that run, and results the outcomes that are kept.
	requests, results *budget.Budget

	mu   sync.Mutex
	byID map[string]*clientTask
	// counts has each owner's tasks and reservations.
	counts map[taskOwner]int
	total  int
	opened uint64
}

func (ts *tasks) init(limits config.Gateway, dir string) {
	ts.limits, ts.byID, ts.counts = limits, map[string]*clientTask{}, map[taskOwner]int{}
	ts.requests, ts.results = newIntake(limits, dir), newIntake(limits, dir)
}

// reserve returns what holds a place for open, or nil. The oldest task that has ended gives way: the owner's own if
// it has its quarter of the places, and else anybody's.
func (ts *tasks) reserve(r *request) *budget.Store {
	owner := r.taskOwner()
	place := ts.requests.Account(fmt.Sprint(owner)).NewStore()
	if !place.Hold(len(r.params)) {
		return nil
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if hasShare := ts.counts[owner] >= max(ts.limits.MaxTasks/4, 1); hasShare || ts.total >= ts.limits.MaxTasks {
		var oldest *clientTask
		for _, t := range ts.byID {
			if wait.IsClosed(t.call.done) && (!hasShare || t.owner == owner) && (oldest == nil || t.number < oldest.number) {
				oldest = t
			}
		}
		if oldest == nil {
			place.Close()
			return nil
		}
		ts.remove(oldest)
	}
	ts.counts[owner]++
	ts.total++
	return place
}

func (ts *tasks) full() error {
	return busy("there are too many tasks running; this call was not sent. Wait for one to end, or raise gateway.max_tasks (%d)", ts.limits.MaxTasks).err
}

// open makes a task of a call. It is kept for ttl if that is positive, and else until task_ttl after its end.
func (ts *tasks) open(r *request, place *budget.Store, call *resumableCall, ttl time.Duration) *clientTask {
	t := &clientTask{id: rand.Text(), call: call, owner: r.taskOwner(), created: time.Now(), token: bytes.Clone(r.meta.progressToken)}
	if !r.sessionless() {
		t.holder = r.client
	}
	longest := ts.limits.TaskTTL + r.g.policy.MaxTimeout
	if entry := r.client.listing().entryOf(&call.request); entry != nil {
		longest = ts.limits.TaskTTL + entry.Policy.MaxTimeout
	}
	lasts, modern := min(cmp.Or(ttl, longest), longest), r.modern
	call.detach(ts.results.Account(fmt.Sprint(t.owner)).NewStore(), func(p messages.Progress) {
		if t.token != nil && !modern {
			t.notify("notifications/progress", extension.RelatedTo(jsonrpc.Set(p.Raw, revision.MetaProgressToken, t.token), t.id))
		}
	})
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.opened++
	ts.byID[t.id], t.number, t.expires = t, ts.opened, t.created.Add(lasts)
	t.expiry = time.AfterFunc(lasts, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.remove(t)
	})
	r.g.work.Go(func() {
		<-call.done
		place.Close()
		if ttl == 0 {
			ts.keepFor(t, ts.limits.TaskTTL)
		}
		if state, _, _ := t.state(false); !modern {
			t.notify(extension.TaskStatus, state.Encode(false))
		}
	})
	return t
}

func (ts *tasks) keepFor(t *clientTask, d time.Duration) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byID[t.id] != nil {
		t.expiry.Reset(d)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.expires = time.Now().Add(d)
	}
}

// remove is called with ts.mu held.
func (ts *tasks) remove(t *clientTask) {
	if ts.byID[t.id] == nil {
		return
	}
	delete(ts.byID, t.id)
	ts.total--
	ts.counts[t.owner]--
	if ts.counts[t.owner] == 0 {
		delete(ts.counts, t.owner)
	}
	t.expiry.Stop()
	go t.call.abandon()
}

// find returns a task if it is the client's. One whose connection has gone passes to the next
// of its owner's that names it.
func (ts *tasks) find(r *request, id string) *clientTask {
	ts.mu.Lock()
	t := ts.byID[id]
	ts.mu.Unlock()
	if t == nil || t.owner != r.taskOwner() || t.call.binding.endpoint.server != r.client.endpoint.server {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder != nil && t.holder != r.client && !t.holder.hasGone() {
		return nil
	}
	t.holder = nil
	if !r.sessionless() {
		t.holder = r.client
	}
	return t
}

// of returns the tasks that a connection holds, oldest first.
func (ts *tasks) of(r *request) (own []*clientTask) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byID {
		t.mu.Lock()
		if t.holder == r.client {
			own = append(own, t)
		}
		t.mu.Unlock()
	}
	slices.SortFunc(own, func(a, b *clientTask) int { return cmp.Compare(a.number, b.number) })
	return own
}

func (ts *tasks) closeAll() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byID {
		ts.remove(t)
	}
}
