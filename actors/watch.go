package actors

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hermes-mcp/hermes-mcp/internal/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A watcher is one caller's subscription to one resource.
type watcher struct {
	uri     string
	updates chan json.RawMessage
}

type (
	watch struct {
		quiet
		watcher *watcher
	}
	unwatch struct {
		quiet
		watcher *watcher
	}
)

// Watch subscribes to a server's resource, and returns once the server has
// agreed. Until ctx ends, updated gets the params of each notification, on one
// goroutine. The subscription survives the server's restarts, and since each may
// hide a change, each counts as an update.
func (v *View) Watch(ctx context.Context, server, uri string, caller messages.Caller, updated func(params json.RawMessage)) error {
	w := &watcher{uri: uri, updates: make(chan json.RawMessage, noteBuffer)}
	h, err := v.subscribe(ctx, server, caller, w)
	if err != nil {
		return err
	}
	t := v.tree
	t.tasks.run(func() {
		for {
			select {
			case params := <-w.updates:
				updated(params)
			case <-h.stopped:
				// The entry was reloaded or removed, or its client has left.
				if h.base != nil {
					return
				}
				if h = v.subscribeAgain(ctx, server, w); h == nil {
					return
				}
			case <-ctx.Done():
				h.send(unwatch{watcher: w})
				return
			}
		}
	})
	return nil
}

func (v *View) subscribe(ctx context.Context, server string, caller messages.Caller, w *watcher) (h *handle, err error) {
	req := messages.Request{Method: messages.ReadResource, Server: server, Name: w.uri, Caller: caller}
	_, err = v.route(ctx, &req, func(r route) (messages.Result, error) {
		if !r.row.offer.listing.Can("resources.subscribe") {
			return messages.Result{}, unsupported(server, "subscriptions to resources")
		}
		c, err := v.newCall(ctx, r, &req)
		if err != nil {
			return messages.Result{}, err
		}
		c.chore = func(ctx context.Context, conn *transports.Conn) error { return conn.Subscribe(ctx, w.uri) }
		h = c.to
		h.send(watch{watcher: w})
		if _, err = c.run(); err != nil {
			h.send(unwatch{watcher: w})
		}
		return messages.Result{}, err
	})
	return h, err
}

// subscribeAgain moves a watcher to the server that has replaced its own. It
// returns nil if none has.
func (v *View) subscribeAgain(ctx context.Context, server string, w *watcher) (h *handle) {
	err := v.tree.await(ctx, func(s *snapshot) bool {
		row := s.pages[v.profile].row(server)
		if row == nil || row.handle == nil {
			h = nil
			return true
		}
		h = row.handle
		select {
		case <-h.stopped:
			return false
		default:
			return true
		}
	})
	if err != nil || h == nil || v.tree.closing.Err() != nil {
		return nil
	}
	h.send(watch{watcher: w})
	h.send(renew{uri: w.uri})
	return h
}

// renew asks for a subscription that no caller waits for.
type renew struct {
	quiet
	uri string
}

func (s *server) watch(w *watcher) {
	if len(s.watchers) == 0 {
		s.step(lifecycle.Event{Kind: lifecycle.Held})
	}
	s.watchers[w.uri] = append(s.watchers[w.uri], w)
}

func (s *server) unwatch(w *watcher) {
	rest := slices.DeleteFunc(s.watchers[w.uri], func(other *watcher) bool { return other == w })
	if s.watchers[w.uri] = rest; len(rest) > 0 {
		return
	}
	delete(s.watchers, w.uri)
	if len(s.watchers) == 0 {
		s.calls.usedAt = s.now
		s.step(lifecycle.Event{Kind: lifecycle.Released})
	}
	if s.connected() {
		s.enqueue(s.newChore(func(ctx context.Context, conn *transports.Conn) error { return conn.Unsubscribe(ctx, w.uri) }))
	}
}

func (s *server) connected() bool { return s.link != nil && s.link.conn != nil }

// resubscribe renews every subscription on a new connection.
func (s *server) resubscribe() {
	for uri := range s.watchers {
		s.renew(uri)
	}
}

func (s *server) renew(uri string) {
	if !s.connected() {
		return // The next connection renews them all.
	}
	c := s.newChore(func(ctx context.Context, conn *transports.Conn) error { return conn.Subscribe(ctx, uri) })
	c.then = func(err error) {
		if explained, ok := errors.AsType[*messages.Error](err); ok {
			s.warn("renewing a subscription: "+explained.Cause, "Accept a subscription to the same URI after a restart.")
		} else if err == nil {
			s.updated(jsonrpc.Set([]byte("{}"), "uri", jsonrpc.Quote(uri)))
		}
	}
	s.enqueue(c)
}

// updated tells those who watch a resource, or one that it is a part of.
func (s *server) updated(params json.RawMessage) {
	changed := gjson.GetBytes(params, "uri").Str
	for uri, watchers := range s.watchers {
		if changed != uri && !strings.HasPrefix(changed, strings.TrimSuffix(uri, "/")+"/") {
			continue
		}
		for _, w := range watchers {
			select {
			case w.updates <- params:
			default: // It has a backlog of updates, and will read the resource anyway.
			}
		}
	}
}
