package actors

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/events"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/sharing"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A localServer is the backend of a server that runs in this System: the shared actor, and
// an instance for each client or project if the entry asks for that.
type localServer struct {
	tree *tree
	// topic has the profiles that use the server. The first one's policy supervises it.
	topic *events.Topic
	// questions holds the limits on questions, which count for all of a profile's instances together.
	questions *questions.Gates
	shared    *server.Ref
	plans     sharing.Table
	// These are snapshots, which only the root replaces. spec is that of the latest entry.
	spec      atomic.Pointer[worker.Spec]
	instances atomic.Pointer[instances]
}

// localOf returns the local server of an entry, or nil.
func localOf(e *registry.Entry) *localServer {
	local, _ := e.Local.(*localServer)
	return local
}

// actors returns the shared actor, and then the instances by name.
func (l *localServer) actors() []*server.Ref {
	refs, all := []*server.Ref{l.shared}, *l.instances.Load()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		refs = append(refs, all[name].ref)
	}
	return refs
}

func (l *localServer) reconfigure(entry *config.Server) {
	spec := *l.spec.Load()
	spec.Entry = entry
	l.spec.Store(&spec)
	for _, ref := range l.actors() {
		ref.Reconfigure(entry)
	}
}

func (l *localServer) Do(ctx context.Context, call *backend.Call) (result messages.Result, err error) {
	err = l.withActor(ctx, call, func(ref *server.Ref) (err error) {
		if call.Frame != nil {
			result, err = ref.Do(ctx, call)
			return err
		}
		result, err = rounds{ref: ref, gate: l.questions.For(call.Profile), call: call}.run(ctx)
		return err
	})
	return result, err
}

func (l *localServer) Subscribe(ctx context.Context, call *backend.Call) (sub backend.Subscription, err error) {
	err = l.withActor(ctx, call, func(ref *server.Ref) (err error) {
		sub, err = ref.Subscribe(ctx, call)
		return err
	})
	return sub, err
}

func (l *localServer) Wake(ctx context.Context, call *backend.Call) error {
	defer l.shared.Flush(ctx) // It may be taking over an instance's lists.
	return l.withActor(ctx, call, func(ref *server.Ref) error { return ref.Wake(ctx, call) })
}

// listInProject starts a caller's instance for its lists, if the shared actor has none. It
// reports no failure, since the instance's status does.
func (l *localServer) listInProject(ctx context.Context, call *backend.Call) {
	if !wait.All(ctx, l.shared.Tried()) || l.tree.registry.Sync(ctx) != nil {
		return
	}
	if offer, _ := l.tree.Offer(backend.Key{Profile: call.Profile, Server: call.Entry.Name}); offer.Listed() {
		return
	}
	if ref, err := l.actorFor(ctx, call); err == nil && wait.All(ctx, ref.Tried()) {
		l.shared.Flush(ctx)
		_ = l.tree.awaitOffer(ctx, call)
	}
}

func runsInProject(entry *config.Server, caller *messages.Caller) bool {
	return entry.Share == config.ShareProject && caller.Dir != "" && entry.OfferedIn(caller.Dir)
}

func (l *localServer) Restart(context.Context, *backend.Call) error {
	for _, ref := range l.actors() {
		ref.Restart()
	}
	return nil
}

// Release returns once no request can reach the caller's old instance.
func (l *localServer) Release(ctx context.Context, call *backend.Call) {
	if !call.Entry.Share.PerCaller() {
		return
	}
	plan := l.plans.Leave(call.Request.Caller.ID)
	if plan == nil {
		return
	}
	l.tree.registry.Forget(l, plan.InstanceKey)
	_ = l.tree.inRoot(ctx, func(r *root, _ actor.Context) error { // It fails only when all are stopping anyway.
		if in := (*l.instances.Load())[plan.Name]; in.plan == plan {
			r.servers.stopInstance(l, in.ref, server.Released)
		}
		return nil
	})
}

func (l *localServer) Status() (all []messages.Status) {
	for _, ref := range l.actors() {
		all = append(all, ref.Status())
	}
	return all
}

// withActor runs f with the actor that takes a caller's requests, and again if that was
// an instance that has just been stopped.
func (l *localServer) withActor(ctx context.Context, call *backend.Call, f func(*server.Ref) error) error {
	for {
		ref, err := l.actorFor(ctx, call)
		if err != nil {
			return err
		}
		if err := f(ref); ref == l.shared || !errors.Is(err, backend.ErrMoved) {
			return err
		}
	}
}
