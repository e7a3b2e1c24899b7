package page

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// maxEvents are kept for each server and instance.
	maxEvents = 100
	// surveyInterval is how soon a new profile is followed, and what has left is forgotten.
	surveyInterval = 5 * time.Second
)

// A history keeps the last events of every server.
type history struct {
	// tasks recovers each step by itself, so that a panic loses only that step.
	tasks task.Group

	mu   sync.Mutex
	past map[subject][]messages.Event
}

type subject struct{ profile, server, instance string }

// follow records a System's events until ctx ends or the System is closed.
func follow(ctx context.Context, sys *actors.System, panicked func(*task.PanicError)) *history {
	h := &history{past: map[subject][]messages.Event{}}
	h.tasks.Panicked = panicked
	ctx, stop := context.WithCancel(ctx)
	followed := map[string]context.CancelFunc{}
	h.subscribe(ctx, sys, followed)
	go func() {
		defer stop()
		for tick := time.Tick(surveyInterval); ; {
			select {
			case <-tick:
				h.survey(ctx, sys, followed)
			case <-ctx.Done():
				return
			case <-sys.Done():
				return
			}
		}
	}()
	return h
}

func (h *history) survey(ctx context.Context, sys *actors.System, followed map[string]context.CancelFunc) {
	defer h.tasks.Recover()
	h.subscribe(ctx, sys, followed)
	h.prune(sys)
}

// subscribe makes the followed profiles those that the System has now.
func (h *history) subscribe(ctx context.Context, sys *actors.System, followed map[string]context.CancelFunc) {
	profiles := sys.Profiles()
	for profile, stop := range followed {
		if !slices.Contains(profiles, profile) {
			stop()
			delete(followed, profile)
		}
	}
	for _, profile := range profiles {
		if followed[profile] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		followed[profile] = stop
		events := sys.Profile(profile).Events(ctx)
		go func() {
			for ev := range events {
				h.record(profile, ev)
			}
		}()
	}
}

func (h *history) record(profile string, ev messages.Event) {
	defer h.tasks.Recover()
	// After a reload, the old server may stop when the new one is ready already.
	if ev.Server == "" || ev.State == messages.Stopped {
		return
	}
	ev.Cause = cut(ev.Cause, 300)
	key := subject{profile, ev.Server, ev.Instance}
	h.mu.Lock()
	defer h.mu.Unlock()
	events := h.past[key]
	h.past[key] = append(slices.Delete(events, 0, max(0, len(events)+1-maxEvents)), ev)
}

// prune forgets the servers and instances that are gone.
func (h *history) prune(sys *actors.System) {
	began, present := time.Now(), map[subject]bool{}
	for _, profile := range sys.Profiles() {
		for _, s := range sys.Profile(profile).Status() {
			present[subject{profile, s.Server, s.Instance}] = true
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.past, func(key subject, events []messages.Event) bool {
		return !present[key] && events[len(events)-1].Time.Before(began)
	})
}

func (h *history) events(profile string, s messages.Status) []messages.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.past[subject{profile, s.Server, s.Instance}])
}

// A span is a state that lasts until the next span begins.
type span struct {
	Since int64          `json:"since"` // in Unix milliseconds
	State messages.State `json:"state"`
}

// timeline returns the states that a server has been in since a time.
func (h *history) timeline(profile string, s messages.Status, from time.Time) []span {
	var spans []span
	enter := func(at time.Time, state messages.State) {
		if !at.After(from) {
			spans, at = spans[:0], from
		}
		if n := len(spans); n == 0 || spans[n-1].State != state && at.UnixMilli() >= spans[n-1].Since {
			spans = append(spans, span{at.UnixMilli(), state})
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, ev := range h.past[subject{profile, s.Server, s.Instance}] {
		if ev.Kind == messages.StateChanged {
			enter(ev.Time, ev.State)
		}
	}
	// Status also knows of a disabled entry, and of a change whose event we missed.
	enter(s.Since, s.State)
	return spans
}
