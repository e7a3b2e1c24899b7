package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// A feed is what a client has yet to hear outside its requests. It holds state
// and not a history, so a client that does not listen costs a bounded amount.
type feed struct {
	wake chan struct{}

	mu sync.Mutex
	// seen are the lists as the client last had them or heard of them.
	seen    [listKinds]digest
	updates []json.RawMessage // the params of resources/updated
}

// start takes l for what the client knows, where it has not listed for itself.
func (f *feed) start(l *listing) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for kind := range listKinds {
		if f.seen[kind] == (digest{}) {
			f.seen[kind] = l.digest(kind)
		}
	}
}

// saw notes that the client was given a list.
func (f *feed) saw(l *listing, kind listKind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen[kind] = l.digest(kind)
	f.poke() // l may be out of date already
}

// post queues a resource's update, unless the same one is still queued.
func (f *feed) post(params json.RawMessage) {
	f.mu.Lock()
	defer f.mu.Unlock()
	queued := slices.ContainsFunc(f.updates, func(other json.RawMessage) bool { return bytes.Equal(other, params) })
	if !queued && len(f.updates) < maxSubscriptions {
		f.updates = append(f.updates, params)
		f.poke()
	}
}

func (f *feed) poke() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// An announcement is a notification that a feed has ready.
type announcement struct {
	method string
	params json.RawMessage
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
func (f *feed) take(l *listing, wanted []topic) []announcement {
	f.mu.Lock()
	defer f.mu.Unlock()
	var announcements []announcement
	for _, t := range wanted {
		before := f.seen
		for _, kind := range t.lists {
			if before[kind] != (digest{}) {
				f.seen[kind] = l.digest(kind)
			}
		}
		if f.seen != before {
			announcements = append(announcements, announcement{method: t.method})
		}
	}
	for _, params := range f.updates {
		announcements = append(announcements, announcement{"notifications/resources/updated", params})
	}
	f.updates = nil
	return announcements
}

// follow sends a feed's announcements until ctx ends, the gateway stops serving, or
// send fails. Servers that come up at launch are no news, since lists wait for them.
func (g *Gateway) follow(ctx context.Context, e *endpoint, f *feed, wanted []topic, send func(announcement) bool) {
	var launch <-chan time.Time
	if wait := time.Until(g.startupEnd()); wait > 0 {
		launch = time.After(wait)
	}
	for {
		changed := e.view.Changed()
		l := e.listing()
		for _, n := range f.take(l, wanted) {
			if !send(n) {
				return
			}
		}
		if !l.partial || launch == nil {
			f.start(l)
		}
		select {
		case <-changed:
		case <-f.wake:
		case <-launch:
			launch = nil
		case <-ctx.Done():
			return
		case <-g.serving.Done():
			return
		}
	}
}

// listen serves a modern client's subscription until either side ends it.
func (r *request) listen() reply {
	filter := jsonrpc.Get(r.params, "notifications")
	resources := slices.Collect(jsonrpc.Elements(jsonrpc.Get(filter, "resourceSubscriptions")))
	if len(resources) > maxSubscriptions {
		return invalidParams("a listen holds at most %d resources", maxSubscriptions)
	}
	if !r.g.sessions.reserve() {
		return r.g.sessions.full()
	}
	defer r.g.sessions.release()
	r.out.yield()
	go func() {
		select {
		case <-r.out.gone():
			r.cancel()
		case <-r.ctx.Done():
		}
	}()

	e, f := r.client.endpoint, &feed{wake: make(chan struct{}, 1)}
	if l := e.listing(); !l.partial {
		f.start(l)
	}
	wanted := slices.DeleteFunc(topics(), func(t topic) bool { return string(jsonrpc.Get(filter, t.key)) != "true" })
	granted := []byte("{")
	for _, t := range wanted {
		granted = appendMember(granted, t.key, []byte("true"))
	}
	watched := []byte("[")
	for _, raw := range resources {
		if uri, ok := jsonrpc.String(raw); ok && r.watch(r.ctx, uri, f).none() {
			watched = appendItem(watched, raw)
		}
	}
	if len(watched) > 1 {
		granted = appendMember(granted, "resourceSubscriptions", append(watched, ']'))
	}

	tag := func(object json.RawMessage) json.RawMessage {
		return jsonrpc.Set(object, "_meta", jsonrpc.Set(jsonrpc.Get(object, "_meta"), revision.MetaSubscriptionID, r.id))
	}
	if !r.notify("notifications/subscriptions/acknowledged", tag(fmt.Appendf(nil, `{"notifications":%s}}`, granted))) {
		return failf(jsonrpc.CodeInvalidRequest, "a listen must accept text/event-stream")
	}
	r.g.follow(r.ctx, e, f, wanted, func(n announcement) bool { return r.notify(n.method, tag(n.params)) })
	return reply{result: tag(nil)}
}
