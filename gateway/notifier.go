package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A notifier sends a client the notifications that belong to no request. It holds state
// and not a history, so a client that does not listen costs a bounded amount.
type notifier struct {
	wake chan struct{}
	// declared are the capabilities of a modern client's listen, or nil.
	declared json.RawMessage

	mu sync.Mutex
	// seen are the lists as the client last had them or heard of them.
	seen    [listKinds]digest
	updates []notice
	store   *budget.Store // counts them; nil until there is a subscription
}

func (n *notifier) capabilities(c *client) json.RawMessage {
	if n.declared != nil {
		return n.declared
	}
	return c.currentState().capabilities
}

// setBaseline takes the client to know the lists of l, where it has not listed for itself.
func (n *notifier) setBaseline(l *listing) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for kind := range listKinds {
		if n.seen[kind] == (digest{}) {
			n.seen[kind] = l.digest(kind)
		}
	}
}

// markSeen notes that the client was given a list.
func (n *notifier) markSeen(l *listing, kind listKind) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen[kind] = l.digest(kind)
	n.signal() // l may be out of date already
}

// countIn has updates count in an account until ctx ends. Further calls do nothing.
func (n *notifier) countIn(ctx context.Context, a *budget.Account) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.store == nil {
		n.store = a.NewStore()
		context.AfterFunc(ctx, n.store.Close)
	}
}

// queueUpdate queues an update to the subscription of uri, unless the same one is still
// queued. One that has no room is cut down to that URI, which the client will read anyway.
func (n *notifier) queueUpdate(uri string, params json.RawMessage) {
	n.mu.Lock()
	defer n.mu.Unlock()
	update := notice{method: "notifications/resources/updated", params: params, held: len(params)}
	queued := func() bool {
		return slices.ContainsFunc(n.updates, func(other notice) bool { return bytes.Equal(other.params, update.params) })
	}
	if len(n.updates) >= maxSubscriptions || queued() {
		return
	}
	if !n.store.Hold(update.held) {
		update.params, update.held = notification.Updated(uri), 0
		if queued() {
			return
		}
	}
	n.updates = append(n.updates, update)
	n.signal()
}

// queue queues a small notification, if there is room.
func (n *notifier) queue(method string, params json.RawMessage) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.updates) < maxSubscriptions && len(params) <= smallMessage {
		n.updates = append(n.updates, notice{method: method, params: params})
		n.signal()
	}
}

func (n *notifier) signal() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// A notice is a notification that is ready to be sent.
type notice struct {
	method string
	params json.RawMessage
	held   int // in the store
}

// A topic is a notification of changed lists, and the key that opts in to it.
type topic struct {
	method, key string
	lists       []listKind
}

func topics() []topic {
	return []topic{
		{"notifications/tools/list_changed", "toolsListChanged", []listKind{toolList}},
		{"notifications/prompts/list_changed", "promptsListChanged", []listKind{promptList}},
		{"notifications/resources/list_changed", "resourcesListChanged", []listKind{resourceList, templateList}},
	}
}

// take returns what the client must be told to catch up with l.
func (n *notifier) take(l *listing, wanted []topic) []notice {
	n.mu.Lock()
	defer n.mu.Unlock()
	var notices []notice
	for _, t := range wanted {
		before := n.seen
		for _, kind := range t.lists {
			if before[kind] != (digest{}) {
				n.seen[kind] = l.digest(kind)
			}
		}
		if n.seen != before {
			notices = append(notices, notice{method: t.method})
		}
	}
	notices, n.updates = append(notices, n.updates...), nil
	return notices
}

func (n *notifier) sendAll(notices []notice, send func(notice) bool) bool {
	ok := true
	for i, m := range notices {
		ok, notices[i] = ok && send(m), notice{}
		if m.held > 0 {
			n.store.Release(m.held)
		}
	}
	return ok
}

// run sends notifications until ctx ends, the gateway stops serving, or send fails.
// Servers that come up at launch are not reported, since lists wait for them.
func (n *notifier) run(ctx context.Context, c *client, wanted []topic, send func(notice) bool) {
	g, e := c.g, c.endpoint
	var launch <-chan time.Time
	if wait := time.Until(c.startupEnd()); wait > 0 {
		launch = time.After(wait)
	}
	for known := e.view.Config(); ; {
		changed := e.view.Changed()
		if cfg := e.view.Config(); cfg != known {
			known = cfg
			c.startServers(ctx, messages.Caller{Capabilities: n.capabilities(c)}) // A reload may have added some.
		}
		l := c.listing()
		if !n.sendAll(n.take(l, wanted), send) {
			return
		}
		if !l.partial || launch == nil {
			n.setBaseline(l)
		}
		select {
		case <-changed:
		case <-n.wake:
		case <-launch:
			launch = nil
		case <-ctx.Done():
			return
		case <-g.serving.Done():
			return
		}
	}
}

// serveListen serves a modern client's subscription until either side ends it.
func serveListen(r *request) reply {
	filter := jsonrpc.Get(r.params, "notifications")
	resources := slices.Collect(jsonrpc.Elements(jsonrpc.Get(filter, "resourceSubscriptions")))
	if len(resources) > maxSubscriptions {
		return invalidParams("a listen holds at most %d resources", maxSubscriptions)
	}
	if jsonrpc.Get(filter, "taskIds") != nil && !extension.Declares(r.state.capabilities, extension.Tasks) {
		return tasksUndeclared()
	}
	if !r.g.listens.add(r.client.key, len(resources)) {
		return invalidParams("one client's listens hold at most %d resources in all", maxListened)
	}
	defer r.g.listens.remove(r.client.key, len(resources))
	if !r.g.sessions.reserve() {
		return r.g.sessions.full()
	}
	defer r.g.sessions.release()
	r.out.yield()
	defer r.cancelOnDisconnect()()

	n := &notifier{wake: make(chan struct{}, 1), declared: r.state.capabilities}
	n.countIn(r.ctx, r.client.account)
	if l := r.client.listing(); !l.partial {
		n.setBaseline(l)
	}
	wanted := slices.DeleteFunc(topics(), func(t topic) bool { return string(jsonrpc.Get(filter, t.key)) != "true" })
	granted := []byte("{")
	for _, t := range wanted {
		granted = appendMember(granted, t.key, []byte("true"))
	}
	watched := []byte("[")
	for _, raw := range resources {
		if uri, ok := jsonrpc.String(raw); ok && watch(r.ctx, r, uri, n).none() {
			watched = appendItem(watched, raw)
		}
	}
	if len(watched) > 1 {
		granted = appendMember(granted, "resourceSubscriptions", append(watched, ']'))
	}

	send := func(m notice) bool { return r.notify(m.method, r.tag(m.params)) && r.out.flush() }
	tasks, followTasks := listenToTasks(r, jsonrpc.Get(filter, "taskIds"), send)
	if tasks != nil {
		granted = appendMember(granted, "taskIds", tasks)
	}
	acknowledged := make(chan struct{})
	for key, value := range jsonrpc.Members(listenUpstream(r, filter, acknowledged)) {
		granted = appendMember(granted, key, value)
	}
	if !r.notify("notifications/subscriptions/acknowledged", r.tag(fmt.Appendf(nil, `{"notifications":%s}}`, granted))) {
		return failf(jsonrpc.CodeInvalidRequest, "a listen must accept text/event-stream")
	}
	close(acknowledged)
	followTasks()
	n.run(r.ctx, r.client, wanted, send)
	return reply{result: r.tag(nil)}
}
