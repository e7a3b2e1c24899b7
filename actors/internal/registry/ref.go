// Package registry is the actor that turns the roster and the servers' lists, which it
// is sent, into immutable snapshots. Callers resolve names in the latest of those.
package registry

import (
	"context"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// A Ref is the address of a registry, and its latest snapshot.
type Ref struct {
	sys      *actorsys.System
	actor    *registry
	pid      atomic.Pointer[actor.PID]
	snapshot atomic.Pointer[Snapshot]
}

// New returns a registry that has yet to be spawned.
func New(sys *actorsys.System, style catalog.Style) *Ref {
	r := &Ref{sys: sys}
	r.actor = &registry{ref: r, style: style, local: map[backend.Backend]map[InstanceKey]backend.Offer{}}
	r.snapshot.Store(&Snapshot{Changed: make(chan struct{})})
	return r
}

// Spawn starts the actor, or starts it again with what it knew, as a child of the actor
// that parent belongs to.
func (r *Ref) Spawn(parent actor.Context) {
	r.pid.Store(parent.SpawnPrefix(actorsys.Props(r.actor), "registry"))
}

func (r *Ref) send(m actorsys.Message) { r.sys.Send(r.pid.Load(), m) }

// Prefixes returns the prefix of each server of a profile. Those of old, which may be nil,
// keep theirs.
func (r *Ref) Prefixes(servers []string, old *Profile) map[string]string {
	held := map[string]string{}
	if old != nil {
		for _, e := range old.Entries {
			held[e.Config.Name] = e.Prefix
		}
	}
	return catalog.Prefixes(r.actor.style, servers, held)
}

// SetRoster replaces the roster.
func (r *Ref) SetRoster(roster Roster) { r.send(rosterChanged{roster: roster}) }

// Offer says what a local server, or an instance of it, offers now.
func (r *Ref) Offer(server backend.Backend, instance InstanceKey, offer backend.Offer) {
	r.send(offered{server: server, instance: instance, offer: offer})
}

// Forget drops the offer of an instance, or all those of a local server that has stopped.
func (r *Ref) Forget(server backend.Backend, instance InstanceKey) {
	r.send(stopped{server: server, instance: instance})
}

// OfferRemote replaces the offers of all remote entries. It keeps the map.
func (r *Ref) OfferRemote(offers map[backend.Key]backend.Offer) {
	r.send(offeredRemote{offers: offers})
}

// RecheckPins has the tools that are withheld compared with their pins again.
func (r *Ref) RecheckPins() { r.send(recheckPins{}) }

// Snapshot returns the latest snapshot.
func (r *Ref) Snapshot() *Snapshot { return r.snapshot.Load() }

// Sync returns when the latest snapshot shows all that the registry was sent before.
func (r *Ref) Sync(ctx context.Context) error {
	for {
		// A message is lost if the root restarts, which also makes a new snapshot.
		changed, done := r.Snapshot().Changed, make(chan struct{})
		r.send(syncWanted{done: done})
		select {
		case <-done:
			return nil
		case <-changed:
			if wait.IsClosed(done) {
				return nil
			}
		case <-ctx.Done():
			return failure.Cancelled(ctx, "", true)
		case <-r.sys.Closing.Done():
			return failure.Closed("")
		}
	}
}

// Await returns once the latest snapshot is one that ok accepts.
func (r *Ref) Await(ctx context.Context, ok func(*Snapshot) bool) error {
	for {
		s := r.Snapshot()
		if ok(s) {
			return nil
		}
		select {
		case <-s.Changed:
		case <-ctx.Done():
			return failure.Cancelled(ctx, "", true)
		case <-r.sys.Closing.Done():
			return failure.Closed("")
		}
	}
}

// AwaitServer is Await for the state of one server, which is nil if it has no entry.
func (r *Ref) AwaitServer(ctx context.Context, profile, server string, ok func(*ServerState) bool) error {
	return r.Await(ctx, func(s *Snapshot) bool { return ok(s.Profiles[profile].Server(server)) })
}
