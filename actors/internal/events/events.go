// Package events hands the transitions of servers to the subscribers of their
// profiles, and never waits for one.
package events

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// buffer is how far a subscriber may fall behind, besides a few events for each server.
	buffer = 1024
	// maxRecent events are kept for each topic.
	maxRecent = 100
)

// A Hub has the subscribers of one System. The zero value is ready to use.
type Hub struct {
	// Tap, if not nil, gets every server's events, once for each of its profiles. It must not
	// block, and is set before anything is published.
	Tap func(profile string, ev messages.Event)

	mu          sync.Mutex
	subscribers map[*subscriber]struct{}
	// states holds each server's last change of state, for those who subscribe later.
	states map[*Topic]messages.Event
	topics int
	closed bool
}

type subscriber struct {
	profile string
	events  chan messages.Event
	missed  int
	detach  func() bool
}

// A Topic is where one server publishes.
type Topic struct {
	hub    *Hub
	serial int
	// profiles is shared with the server's instances, and guarded by the hub's lock.
	profiles *[]string
	// filter returns an event as a profile may see it. It may be nil.
	filter func(profile string, ev messages.Event) messages.Event
	// recent is guarded by the hub's lock too.
	recent []published
}

// published is an event, with the one profile that it was for, if it was not for all.
type published struct {
	messages.Event
	profile string
}

// NewTopic returns the topic of a new server.
func (h *Hub) NewTopic(profile string) *Topic { return h.newTopic(&[]string{profile}) }

// NewInstance returns a topic that always has the same profiles as t.
func (t *Topic) NewInstance() *Topic { return t.hub.newTopic(t.profiles) }

func (h *Hub) newTopic(profiles *[]string) *Topic {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.topics++
	return &Topic{hub: h, serial: h.topics, profiles: profiles}
}

// Profiles returns the profiles that get the topic's events. It must not be modified.
func (t *Topic) Profiles() []string {
	t.hub.mu.Lock()
	defer t.hub.mu.Unlock()
	return *t.profiles
}

// SetProfiles keeps the slice.
func (t *Topic) SetProfiles(profiles []string) {
	t.hub.mu.Lock()
	defer t.hub.mu.Unlock()
	*t.profiles = profiles
}

// SetFilter must come before the first event. The filter runs under the hub's lock.
func (t *Topic) SetFilter(filter func(profile string, ev messages.Event) messages.Event) {
	t.filter = filter
}

func (t *Topic) seenBy(profile string, ev messages.Event) messages.Event {
	if t.filter == nil {
		return ev
	}
	return t.filter(profile, ev)
}

// Publish sends an event to the subscribers of the topic's profiles.
func (t *Topic) Publish(ev messages.Event) { t.PublishTo("", ev) }

// PublishTo is Publish for one of those profiles, or for all if it is empty.
func (t *Topic) PublishTo(profile string, ev messages.Event) {
	h := t.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	t.recent = append(slices.Delete(t.recent, 0, max(0, len(t.recent)+1-maxRecent)), published{ev, profile})
	switch {
	case ev.Kind != messages.StateChanged:
	case ev.State == messages.Stopped:
		delete(h.states, t)
	case h.states == nil:
		h.states = map[*Topic]messages.Event{t: ev}
	default:
		h.states[t] = ev
	}
	for _, each := range *t.profiles {
		if h.Tap != nil && (profile == "" || profile == each) {
			h.Tap(each, t.seenBy(each, ev))
		}
	}
	for s := range h.subscribers {
		if slices.Contains(*t.profiles, s.profile) && (profile == "" || profile == s.profile) {
			s.send(t.seenBy(s.profile, ev))
		}
	}
}

// Recent returns the last events that were for a profile, oldest first. They are for whoever
// operates all profiles, and have not been through the filter.
func (t *Topic) Recent(profile string) (events []messages.Event) {
	t.hub.mu.Lock()
	defer t.hub.mu.Unlock()
	for _, p := range t.recent {
		if p.profile == "" || p.profile == profile {
			events = append(events, p.Event)
		}
	}
	return events
}

// Publish sends an event to a profile's subscribers, or to all if it is empty.
func (h *Hub) Publish(profile string, ev messages.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.subscribers {
		if profile == "" || profile == s.profile {
			s.send(ev)
		}
	}
}

func (s *subscriber) send(ev messages.Event) {
	ev.Missed = s.missed
	select {
	case s.events <- ev:
		s.missed = 0
	default:
		s.missed++
	}
}

// Subscribe returns a profile's events, beginning with the state of each of its servers.
// The channel is closed when ctx ends or the hub is closed.
func (h *Hub) Subscribe(ctx context.Context, profile string) <-chan messages.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &subscriber{profile: profile, events: make(chan messages.Event, buffer+4*len(h.states))}
	if h.closed {
		close(s.events)
		return s.events
	}
	bySerial := func(a, b *Topic) int { return cmp.Compare(a.serial, b.serial) }
	for _, t := range slices.SortedFunc(maps.Keys(h.states), bySerial) {
		if slices.Contains(*t.profiles, profile) {
			s.send(t.seenBy(profile, h.states[t]))
		}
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

func (h *Hub) drop(s *subscriber) {
	if _, ok := h.subscribers[s]; ok {
		delete(h.subscribers, s)
		s.detach()
		close(s.events)
	}
}

// Close ends every subscription.
func (h *Hub) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for s := range h.subscribers {
		h.drop(s)
	}
}
