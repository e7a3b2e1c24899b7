package actors

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// eventBuffer is how far a subscriber may fall behind, besides a few events for
// each server.
const eventBuffer = 1024

// hub hands events to subscribers, and never waits for one.
type hub struct {
	mu          sync.Mutex
	subscribers map[*subscriber]struct{}
	// states holds each server's last change of state, for those who join later.
	states map[*handle]messages.Event
	closed bool
}

type subscriber struct {
	profile string
	events  chan messages.Event
	missed  int
	detach  func() bool
}

// publish sends a server's event to its profiles, or with a nil server, to all.
func (h *hub) publish(server *handle, ev messages.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case ev.Kind != messages.StateChanged:
	case ev.State == messages.Stopped:
		delete(h.states, server)
	case h.states == nil:
		h.states = map[*handle]messages.Event{server: ev}
	default:
		h.states[server] = ev
	}
	for s := range h.subscribers {
		s.offer(server, ev)
	}
}

func (s *subscriber) offer(server *handle, ev messages.Event) {
	if server != nil && !server.usedBy(s.profile) {
		return
	}
	ev.Missed = s.missed
	select {
	case s.events <- ev:
		s.missed = 0
	default:
		s.missed++
	}
}

func (h *hub) subscribe(ctx context.Context, profile string) <-chan messages.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &subscriber{profile: profile, events: make(chan messages.Event, eventBuffer+4*len(h.states))}
	if h.closed {
		close(s.events)
		return s.events
	}
	bySerial := func(a, b *handle) int { return cmp.Compare(a.serial, b.serial) }
	for _, server := range slices.SortedFunc(maps.Keys(h.states), bySerial) {
		s.offer(server, h.states[server])
	}
	if h.subscribers == nil {
		h.subscribers = map[*subscriber]struct{}{}
	}
	h.subscribers[s] = struct{}{}
	s.detach = context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.drop(s)
	})
	return s.events
}

func (h *hub) drop(s *subscriber) {
	if _, ok := h.subscribers[s]; ok {
		delete(h.subscribers, s)
		s.detach()
		close(s.events)
	}
}

func (h *hub) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for s := range h.subscribers {
		h.drop(s)
	}
}
