package server

import (
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// usage knows when a server was last used, and by whom, so that an instance can give way.
type usage struct {
	s *server
	// usedAt is when a caller last had an answer.
	usedAt time.Time
	// keptAt is when an idle instance was last spared for its client.
	keptAt time.Time
	// clients are those of an instance whose presence is known. The slice is never changed in place.
	clients []backend.Presence
}

type attend struct {
	actorsys.Quiet
	client backend.Presence
}

func (u *usage) note(p backend.Presence) {
	if p != nil && u.s.ref.opts.Role.Instance && !slices.Contains(u.clients, p) {
		u.clients = append(u.connected(), p)
	}
}

func (u *usage) connected() []backend.Presence {
	return slices.DeleteFunc(slices.Clone(u.clients), func(p backend.Presence) bool { return !p.Connected() })
}

// idleSince is the zero time for a server that is in use, or is no instance. Subscriptions count
// as use only if it is not known whether their clients have a stream to hear of updates on.
func (u *usage) idleSince() time.Time {
	s := u.s
	if !s.ref.opts.Role.Instance || s.calls.queue.Len()+s.workers.inFlight()+s.subscriptions.withoutPresence > 0 || !wait.IsClosed(s.ref.tried) {
		return time.Time{}
	}
	if !u.tasksUntil().IsZero() {
		return time.Time{}
	}
	return u.usedAt
}

// tasksUntil returns when a transparent session's tasks expire, or the zero time if it has none.
func (u *usage) tasksUntil() time.Time {
	if session := u.s.spec.Session; session != nil {
		return session.TasksUntil(u.s.now)
	}
	return time.Time{}
}

// deadline returns when an instance has idled for long enough to be stopped.
func (u *usage) deadline() time.Time {
	since := u.idleSince()
	if since.IsZero() || len(u.s.subscriptions.watchers) > 0 {
		return u.tasksUntil() // It is asked again then.
	}
	at, _ := lifecycle.UnusedAt(lifecycle.Latest(since, u.keptAt), u.s.policy())
	return at
}

func (u *usage) tick() {
	s := u.s
	if !lifecycle.Due(s.now, u.deadline()) {
		return
	}
	u.keptAt = s.now
	if _, evenIfConnected := lifecycle.UnusedAt(s.now, s.policy()); evenIfConnected || len(u.connected()) == 0 {
		s.ref.opts.Unused(s.ref)
	}
}
