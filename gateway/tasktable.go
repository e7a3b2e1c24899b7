package gateway

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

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
	t := &clientTask{
		id: rand.Text(), call: call, owner: r.taskOwner(), created: time.Now(),
		token: bytes.Clone(r.meta.progressToken), settled: make(chan struct{}),
	}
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
		t.awaitFetch(r.g.running) // A shutdown would otherwise wait for the task, and then drop its result.
	})
	if !modern {
		r.g.work.Go(t.announce)
	}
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

// anyAwaited reports whether a client may yet come back for an outcome.
func (ts *tasks) anyAwaited() bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byID {
		if !wait.IsClosed(t.settled) {
			return true
		}
	}
	return false
}

func (ts *tasks) closeAll() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byID {
		ts.remove(t)
	}
}
