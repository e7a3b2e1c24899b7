package actors

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/events"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A localServer is the backend of a server that runs in this System: the shared actor, and
// an instance for each client or project if the entry asks for that.
type localServer struct {
	tree *tree
	// topic has the profiles that use the server. The first one's policy supervises it.
	topic *events.Topic
	// questions holds the limits on questions, which count for all instances together.
	questions *questions.Gate
	shared    *server.Ref
	// These are snapshots, which only the root replaces. spec is that of the latest entry.
	spec      atomic.Pointer[worker.Spec]
	instances atomic.Pointer[instances]
}

type instances = map[string]instance

// An instance is a copy of a server for the caller that works in dir and has those roots.
type instance struct {
	ref   *server.Ref
	dir   string
	roots []string
}

func (in instance) spec(shared *worker.Spec) *worker.Spec {
	entry := shared.Entry.In(in.dir)
	if len(entry.Roots) == 0 {
		entry.Roots = in.roots
	}
	spec := shared.For(&entry)
	spec.Cache = schemacache.New("") // The lists come from the shared server.
	return spec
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
		result, err = rounds{ref: ref, gate: l.questions, call: call}.run(ctx)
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

// Wake goes to the shared actor, which has the lists, unless a project's instance can give it those.
func (l *localServer) Wake(ctx context.Context, call *backend.Call) error {
	if !runsInProject(call.Entry, &call.Request.Caller) {
		return l.shared.Wake(ctx, call)
	}
	defer l.shared.Flush(ctx)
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
	if call.Entry.Share != config.ShareClient {
		return
	}
	name := instanceName(call.Entry, &call.Request.Caller)
	_ = l.tree.inRoot(ctx, func(r *root, _ actor.Context) error { // It fails only when all are stopping anyway.
		r.servers.stopInstance(l, (*l.instances.Load())[name].ref, server.Released)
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

// actorFor starts the caller's instance if need be.
func (l *localServer) actorFor(ctx context.Context, call *backend.Call) (*server.Ref, error) {
	caller := &call.Request.Caller
	name := instanceName(call.Entry, caller)
	if name == "" {
		return l.shared, nil
	}
	for {
		if ref := (*l.instances.Load())[name].ref; ref != nil {
			return ref, nil
		}
		in, entry := instance{dir: caller.Dir}, call.Entry.In(caller.Dir)
		if entry.Err != nil {
			return nil, invalidConfig(&entry)
		}
		if len(entry.Roots) == 0 {
			in.roots = askForRoots(ctx, call)
		}
		err := l.tree.inRoot(ctx, func(r *root, parent actor.Context) error {
			return r.servers.startInstance(parent, l, name, in, entry.Policy.MaxInstances)
		})
		if err != nil {
			return nil, err
		}
	}
}

// instanceName returns whose instance serves a caller, or "" for the shared actor.
func instanceName(entry *config.Server, caller *messages.Caller) string {
	switch {
	case entry.Share == config.ShareClient && caller.ID != "":
		return "client " + caller.ID
	case entry.Share == config.ShareProject && caller.Dir != "":
		return "project " + filepath.Clean(caller.Dir)
	default:
		return ""
	}
}

// askForRoots asks a caller for its roots before its instance starts. Servers ask once,
// straight after the handshake, when no call is there to carry the question.
func askForRoots(ctx context.Context, call *backend.Call) (roots []string) {
	caller := &call.Request.Caller
	if caller.Ask == nil || !jsonrpc.IsObject(jsonrpc.Get(caller.Capabilities, "roots")) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, call.Entry.Policy.ProbeTimeout)
	defer cancel()
	call.Waiting()
	answer, err := caller.Ask(ctx, messages.Question{Server: call.Entry.Name, Method: messages.ListRoots, Params: []byte("{}")})
	if err != nil || !json.Valid(answer) {
		return nil
	}
	for root := range jsonrpc.Elements(jsonrpc.Get(answer, "roots")) {
		if uri := jsonrpc.GetString(root, "uri"); uri != "" {
			roots = append(roots, uri)
		}
	}
	return roots
}
