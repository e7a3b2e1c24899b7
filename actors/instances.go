package actors

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/sharing"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// instances are the running ones of a server, by name.
type instances = map[string]instance

// An instance is a copy of a server for a client or a project.
type instance struct {
	ref  *server.Ref
	plan *sharing.Plan
}

// instanceSpec returns what a plan's instance of the shared server is started from.
func instanceSpec(shared *worker.Spec, plan *sharing.Plan) *worker.Spec {
	entry := shared.Entry.In(plan.Dir)
	spec := shared.For(&entry)
	spec.Session, spec.Roots = plan.Session, plan.Roots
	switch {
	case len(plan.Capabilities) > 0:
		spec.Capabilities = questions.Narrow(&entry, plan.Capabilities)
	case plan.Roots != nil:
		spec.Capabilities = jsonrpc.Set(spec.Capabilities, "roots", []byte(`{"listChanged":true}`))
	}
	spec.Variant = fmt.Sprintf(" %q %s", plan.Dir, spec.Capabilities)
	if spec.Credentials != nil && plan.Client != "" {
		spec.Credentials = spec.Credentials.ForClient(plan.Client)
		spec.Cache = schemacache.New("") // Each client may be shown other tools.
	}
	if plan.Modern && entry.Protocol == config.Auto { // A server of both eras may offer each something else.
		entry.Protocol, spec.Variant = config.Stateless, spec.Variant+" modern"
	}
	return spec
}

func sharingKey(entry *config.Server, caller *messages.Caller) sharing.Key {
	return sharing.KeyOf(entry.Share, caller.ID, caller.Dir)
}

// viewOf returns how a caller sees the servers that have instances.
func viewOf(caller *messages.Caller) registry.Viewer {
	return func(e *registry.Entry) (key registry.InstanceKey, own bool) {
		k := sharingKey(e.Config, caller)
		if k == (sharing.Key{}) {
			return key, false
		}
		if plan, _ := localOf(e).plans.Find(k); plan != nil {
			key = plan.InstanceKey
		}
		return key, true
	}
}

// actorFor returns the actor that takes a caller's requests, and starts its instance if need be.
func (l *localServer) actorFor(ctx context.Context, call *backend.Call) (*server.Ref, error) {
	for {
		plan, err := l.planFor(ctx, call)
		if plan == nil {
			return l.shared, err
		}
		if in := (*l.instances.Load())[plan.Name]; in.plan == plan {
			return in.ref, nil
		}
		if entry := call.Entry.In(plan.Dir); entry.Err != nil {
			return nil, invalidConfig(&entry)
		}
		err = l.tree.inRoot(ctx, func(r *root, parent actor.Context) error {
			return r.servers.startInstance(parent, l, plan, call.Entry.Policy.MaxInstances)
		})
		if err != nil {
			return nil, err
		}
	}
}

// planFor returns nil for a caller that uses the shared actor.
func (l *localServer) planFor(ctx context.Context, call *backend.Call) (*sharing.Plan, error) {
	caller := &call.Request.Caller
	key := sharingKey(call.Entry, caller)
	if key == (sharing.Key{}) {
		return nil, nil
	}
	plan, current := l.plans.Find(key)
	if call.Session != nil && call.Session.Closed() || plan != nil && plan.Session != call.Session {
		return nil, errNotTransparent(call)
	}
	if current || plan != nil && caller.Ask == nil {
		return plan, nil
	}
	c := sharing.Caller{
		ID: caller.ID, Dir: caller.Dir, Capabilities: caller.Capabilities, Modern: call.Client.Modern,
		Session: call.Session, Guest: call.Client.Guest,
		HasRoots: len(call.Entry.Roots) == 0 && jsonrpc.IsObject(jsonrpc.Get(caller.Capabilities, "roots")),
	}
	if c.HasRoots && caller.Ask != nil {
		c.Roots = askForRoots(ctx, call)
	}
	if ctx.Err() != nil {
		return nil, failure.Cancelled(ctx, call.Entry.Name, true)
	}
	plan, replaced, told := l.plans.Join(key, c)
	if replaced != nil {
		l.tree.registry.Forget(l, replaced.InstanceKey)
	}
	if told {
		call.Waiting()
		wait.Sleep(ctx, transparent.RootsWait) // The server does not say when it has applied them.
	}
	return plan, nil
}

// askForRoots returns a caller's roots. Servers ask straight after the handshake, when no call
// is there to carry the question, so it is put ahead of time.
func askForRoots(ctx context.Context, call *backend.Call) json.RawMessage {
	ctx, cancel := context.WithTimeout(ctx, call.Entry.Policy.ProbeTimeout)
	defer cancel()
	call.Waiting()
	answer, err := call.Request.Caller.Ask(ctx, messages.Question{Server: call.Entry.Name, Method: messages.ListRoots, Params: []byte("{}")})
	if answer = jsonrpc.ValidObject(answer); err != nil || !jsonrpc.IsArray(jsonrpc.Get(answer, "roots")) {
		return questions.Roots(nil)
	}
	return bytes.Clone(answer)
}

// start starts what a caller's lists come from, if that has never been needed, and reports whether it did.
func (l *localServer) start(ctx context.Context, call *backend.Call, seen backend.Offer) bool {
	plan, err := l.planFor(ctx, call)
	switch {
	case err != nil:
		return false
	case plan == nil:
		l.shared.Start()
		l.shared.Flush(ctx)
		return seen.Deferred
	}
	if in := (*l.instances.Load())[plan.Name]; in.plan == plan {
		in.ref.Attend(call.Client.Presence)
		return false
	}
	// One that was stopped for idleness has left its lists.
	if own, name := l.tree.OfferTo(call); name != "" && own.Listed() {
		return false
	}
	// A list is no reason to stop another caller's instance.
	if len(*l.instances.Load()) >= call.Entry.Policy.MaxInstances && seen.Listing != nil {
		return false
	}
	ref, err := l.actorFor(ctx, call)
	if err == nil {
		ref.Attend(call.Client.Presence)
	}
	return err == nil
}

// Start implements [backend.Tree].
func (t *tree) Start(ctx context.Context, call *backend.Call) (started bool) {
	p := t.registry.Snapshot().Profiles[call.Profile]
	if p == nil {
		return false
	}
	caller := &call.Request.Caller
	if ask := caller.Ask; ask != nil { // One question serves for all servers.
		roots := sync.OnceValues(func() (json.RawMessage, error) {
			ctx, cancel := context.WithTimeout(ctx, p.Config.Resolve(config.Server{}).Policy.ProbeTimeout)
			defer cancel()
			return ask(ctx, messages.Question{Server: call.Entry.Name, Method: messages.ListRoots, Params: []byte("{}")})
		})
		caller.Ask = func(context.Context, messages.Question) (json.RawMessage, error) { return roots() }
	}
	for _, s := range p.OnDemand {
		if only := call.Request.Server; (only == "" || only == s.Config.Name) && s.Config.OfferedIn(caller.Dir) {
			call.Entry = s.Config
			started = localOf(s.Entry).start(ctx, call, s.Latest) || started
		}
	}
	if started {
		_ = t.registry.Sync(ctx) // It fails only when the caller has gone.
	}
	return started
}

// Catalog implements [backend.Tree].
func (t *tree) Catalog(profile string, caller *messages.Caller) *messages.Catalog {
	if p := t.registry.Snapshot().Profiles[profile]; p != nil {
		return p.SeenBy(viewOf(caller)).Index.Catalog()
	}
	return &messages.Catalog{}
}

// OfferTo implements [backend.Tree].
func (t *tree) OfferTo(call *backend.Call) (_ backend.Offer, instance string) {
	s := t.registry.Snapshot().Profiles[call.Profile].Server(call.Entry.Name)
	if s == nil {
		return backend.Offer{}, ""
	}
	s = s.SeenBy(viewOf(&call.Request.Caller))
	return s.Latest, s.Instance.Name
}

// RootsChanged implements [backend.Tree].
func (t *tree) RootsChanged(profile, callerID string) {
	if p := t.registry.Snapshot().Profiles[profile]; p != nil {
		for _, s := range p.OnDemand {
			localOf(s.Entry).plans.RootsChanged(callerID)
		}
	}
}
