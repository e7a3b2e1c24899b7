package actors

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// This file is the server's side of [View.Watch].

type (
	watch struct {
		quiet
		watcher *watcher
	}
	unwatch struct {
		quiet
		watcher *watcher
	}
	// renew asks for a subscription that no caller waits for.
	renew struct {
		quiet
		uri string
	}
)

// lapsed are the subscriptions that the current connection has failed to renew.
type lapsed struct {
	uris []string
	pace lifecycle.Relister
	// at is when they are tried again, or zero.
	at time.Time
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
	// A subscription that is left over costs only notifications that nobody gets.
	if s.connected() && len(s.calls.queue) < max(s.config.Policy.MaxQueuedCalls, 1) {
		c := s.newChore(func(ctx context.Context, conn *transports.Conn) error { return conn.Unsubscribe(ctx, w.uri) })
		c.uri = w.uri
		s.enqueue(c)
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
	c.uri = uri
	l := s.link
	c.then = func(err error) {
		if l != s.link {
			return
		}
		if explained, ok := errors.AsType[*messages.Error](err); ok {
			s.warn("renewing a subscription: "+explained.Cause, "Accept a subscription to the same URI after a restart.")
			s.lapse(uri)
		} else if err == nil {
			s.updated(jsonrpc.Set([]byte("{}"), "uri", jsonrpc.Quote(uri)))
		}
	}
	s.enqueue(c)
}

func (s *server) lapse(uri string) {
	l := &s.lapsed
	if !slices.Contains(l.uris, uri) {
		l.uris = append(l.uris, uri)
	}
	if l.at.IsZero() {
		l.pace.Done(s.now, false, &s.config.Policy)
		l.at = l.pace.At(s.now)
		s.arm(l.at)
	}
}

func (s *server) renewIfDue() {
	if !lifecycle.Due(s.now, s.lapsed.at) {
		return
	}
	uris := s.lapsed.uris
	s.lapsed.uris, s.lapsed.at = nil, time.Time{}
	for _, uri := range uris {
		if len(s.watchers[uri]) > 0 {
			s.renew(uri)
		}
	}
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
