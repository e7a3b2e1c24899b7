package server

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

type (
	watch struct {
		actorsys.Quiet
		watcher *watcher
	}
	unwatch watch
)

// A watcher is one caller's subscription to one resource.
type watcher struct {
	uri     string
	updates notifications
	// granted is set once the server has agreed. Until then its own request is on the way.
	granted atomic.Bool
	// hasPresence says that it is known when its client has a stream open.
	hasPresence bool
}

// Subscribe returns once the server has agreed. The subscription is renewed for each new
// worker, and since a change may have been missed, that counts as an update.
func (r *Ref) Subscribe(ctx context.Context, request *backend.Call) (backend.Subscription, error) {
	c, err := r.newCall(ctx, request)
	if err != nil {
		return nil, err
	}
	w := &watcher{uri: request.Name, updates: notifications{ready: make(chan struct{}, 1)}, hasPresence: c.client.Presence != nil}
	c.uri, c.operation = w.uri, func(ctx context.Context, conn *transports.Conn) error {
		err := conn.Subscribe(ctx, w.uri)
		w.granted.Store(err == nil)
		return err
	}
	r.Send(watch{watcher: w})
	if _, err := c.run(request.Queued); err != nil {
		r.Send(unwatch{watcher: w})
		return nil, err
	}
	return func(updated func(json.RawMessage)) error {
		defer r.Send(unwatch{watcher: w})
		for {
			select {
			case <-w.updates.ready:
				for n, ok := w.updates.next(); ok && ctx.Err() == nil; n, ok = w.updates.next() {
					updated(n.params)
				}
			case <-ctx.Done():
				return ctx.Err()
			case <-r.stopped:
				if r.released {
					return nil
				}
				return backend.ErrMoved
			}
		}
	}, nil
}

// subscriptions are the resources that callers watch, by URI.
type subscriptions struct {
	s        *server
	watchers map[string][]*watcher
	// withoutPresence counts the watchers that have none.
	withoutPresence int
	// ofSession says that a transparent session has subscriptions, which it renews itself.
	ofSession bool

	// failed are those that the current worker has not renewed. They are tried again at retryAt.
	failed  []string
	retryAt time.Time
	pace    lifecycle.Relister
}

func (ss *subscriptions) add(w *watcher) {
	if len(ss.watchers) == 0 {
		ss.s.workers.step(lifecycle.Event{Kind: lifecycle.Subscribed})
	}
	if len(ss.watchers[w.uri]) == 0 {
		// The watcher's request could overtake one that unsubscribes, and be undone by it.
		ss.s.calls.dropInternal(func(c *call) bool { return c.uri == w.uri })
	}
	ss.watchers[w.uri] = append(ss.watchers[w.uri], w)
	if !w.hasPresence {
		ss.withoutPresence++
	}
}

func (ss *subscriptions) remove(w *watcher) {
	s := ss.s
	if !w.hasPresence {
		ss.withoutPresence--
	}
	ss.watchers[w.uri] = slices.DeleteFunc(ss.watchers[w.uri], func(other *watcher) bool { return other == w })
	if len(ss.watchers[w.uri]) > 0 {
		return
	}
	delete(ss.watchers, w.uri)
	if len(ss.watchers) == 0 {
		s.usage.usedAt = s.now
		s.workers.step(lifecycle.Event{Kind: lifecycle.Unsubscribed})
	}
	// A subscription that is left over costs only notifications that nobody gets.
	if first := s.workers.ready(0); first != nil && s.calls.queue.Len() < max(s.policy().MaxQueuedCalls, 1) {
		unsubscribe := func(ctx context.Context, conn *transports.Conn) error { return conn.Unsubscribe(ctx, w.uri) }
		s.calls.enqueueInternal(first, w.uri, unsubscribe, func(error) {})
	}
}

func (ss *subscriptions) followSession() {
	if session := ss.s.spec.Session; session != nil && session.Subscribed() != ss.ofSession {
		ss.ofSession = !ss.ofSession
		kind := lifecycle.Unsubscribed
		if ss.ofSession {
			kind = lifecycle.Subscribed
		}
		ss.s.workers.step(lifecycle.Event{Kind: kind})
	}
}

func (ss *subscriptions) renewAll() {
	for uri, watchers := range ss.watchers {
		if slices.ContainsFunc(watchers, func(w *watcher) bool { return w.granted.Load() }) {
			ss.renew(uri)
		}
	}
}

func (ss *subscriptions) renew(uri string) {
	const topic = "renewing a subscription"
	s, w := ss.s, ss.s.workers.ready(0)
	if w == nil {
		return // The next worker renews them all.
	}
	s.calls.enqueueInternal(w, uri, func(ctx context.Context, conn *transports.Conn) error { return conn.Subscribe(ctx, uri) }, func(err error) {
		if explained, ok := errors.AsType[*messages.Error](err); ok {
			w.Warnings.Set(topic, explained.Cause, "Accept a subscription to the same URI after a restart.")
			ss.retryLater(uri)
		} else if err == nil {
			if len(ss.failed) == 0 {
				w.Warnings.Clear(topic)
			}
			ss.updated(notification.Updated(uri))
		}
	})
}

func (ss *subscriptions) retryLater(uri string) {
	if !slices.Contains(ss.failed, uri) {
		ss.failed = append(ss.failed, uri)
	}
	if s := ss.s; ss.retryAt.IsZero() {
		ss.pace.Done(s.now, false, s.policy())
		ss.retryAt = ss.pace.At(s.now)
		s.wakeAt(ss.retryAt)
	}
}

// reset forgets the plans for a worker that has been given up.
func (ss *subscriptions) reset() {
	ss.failed, ss.retryAt, ss.pace = nil, time.Time{}, lifecycle.Relister{}
}

func (ss *subscriptions) tick() {
	if !lifecycle.Due(ss.s.now, ss.retryAt) {
		return
	}
	uris := ss.failed
	ss.failed, ss.retryAt = nil, time.Time{}
	for _, uri := range uris {
		if len(ss.watchers[uri]) > 0 {
			ss.renew(uri)
		}
	}
}

// updated tells those who watch a resource, or one that it is a part of.
func (ss *subscriptions) updated(params json.RawMessage) {
	changed := jsonrpc.GetString(params, "uri")
	for uri, watchers := range ss.watchers {
		if changed != uri && !strings.HasPrefix(changed, strings.TrimSuffix(uri, "/")+"/") {
			continue
		}
		for _, w := range watchers {
			w.updates.add(notice{params: params})
		}
	}
}
