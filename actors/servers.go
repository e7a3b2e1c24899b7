package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/reaper"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/sharing"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/credentials"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/process/secret"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// servers is the part of the root that starts and stops the actors of servers.
type servers struct {
	tree   *tree
	reaper reaper.Ref
	// running are those that profiles use, by identity. stopping are those that nobody uses
	// any more, until their processes are gone.
	running  map[string]*localServer
	stopping map[*server.Ref]*worker.Spec
	// outlasts has, for one that is stopping, the ends of the servers that depend on it.
	outlasts map[*server.Ref][]<-chan struct{}
	// ending are the processes that are on their way out.
	ending []predecessor
}

// A predecessor is a process that may hold ports and files that the next one of its name needs.
type predecessor struct {
	server, instance, identity string
	profiles                   []string
	gone                       <-chan struct{}
}

func (ss *servers) newSpec(cfg *config.Config, p plan) *worker.Spec {
	t, state := ss.tree, ss.tree.stateDir(cfg)
	spec := worker.Spec{
		Profile: cfg.Profile, Identity: p.identity, Digest: p.digest, Home: cfg.Home, State: state,
		Capabilities: t.told(p.entry), StderrFile: under(state, "logs", store.Name(p.entry.Name)+".log"),
		Cache: schemacache.New(under(state, "cache", "schemas")), Reaper: ss.reaper, Lease: p.Lease,
		Source: secret.Source{Profile: cfg.Profile, Environment: cfg.Environment},
	}
	if p.entry.InProcess != nil {
		spec.Cache = schemacache.New("") // Its digest holds an address, which means nothing to the next run.
	}
	if p.entry.Kind() != config.Stdio {
		spec.Account = oauth.New(p.entry, cmp.Or(cfg.Home, state), t.sys.LogFor(cfg.Profile, p.entry.Name))
		spec.Account.Profile = cfg.Profile
		spec.Account.UseStore(t.opts.TokenStore)
		spec.Credentials = credentials.New(t.opts.Credentials, cfg.Profile, p.entry.Name, func(panicked *task.PanicError) {
			t.sys.ReportPanicTo(cfg.Profile, "Options.Credentials", panicked)
		})
	}
	return spec.For(p.entry)
}

func (ss *servers) start(parent actor.Context, cfg *config.Config, p plan) *localServer {
	t, spec := ss.tree, ss.newSpec(cfg, p)
	local := &localServer{
		tree: t, topic: t.sys.Events.NewTopic(cfg.Profile),
		questions: questions.NewGates(func(profile string) zerolog.Logger { return t.sys.LogFor(profile, p.entry.Name) }),
	}
	local.spec.Store(spec)
	local.instances.Store(&instances{})
	ss.running[p.identity] = local
	local.shared = ss.spawn(parent, local, server.Options{
		Spec: spec, Topic: local.topic, Listing: p.Offer.Listing, Role: lifecycle.Role{OnDemand: p.OnDemand},
	}, nil)
	return local
}

// replace moves a server and its instances to an entry of another identity.
func (ss *servers) replace(local *localServer, cfg *config.Config, p plan) {
	spec := ss.newSpec(cfg, p)
	old := local.spec.Swap(spec)
	delete(ss.running, old.Identity)
	ss.running[spec.Identity] = local
	ss.remember(local, old, "", local.shared.Replace(spec, ss.predecessors(local, "")))
	for name, in := range *local.instances.Load() {
		if own := instanceSpec(spec, in.plan); own.Entry.Err != nil {
			ss.stopInstance(local, in.ref, server.WhenQuiet) // Its next call is told what is wrong.
		} else {
			ss.remember(local, old, name, in.ref.Replace(own, ss.predecessors(local, name)))
		}
	}
}

// startInstance makes sure that a plan has its instance. At the limit, the one that
// has been idle longest gives way.
func (ss *servers) startInstance(parent actor.Context, local *localServer, plan *sharing.Plan, limit int) error {
	if old := (*local.instances.Load())[plan.Name]; old.ref != nil && old.plan != plan && local.plans.Has(plan) {
		ss.stopInstance(local, old.ref, server.WhenQuiet)
	}
	spec, all := local.spec.Load(), *local.instances.Load()
	var after []<-chan struct{}
	switch {
	case ss.running[spec.Identity] != local:
		return backend.ErrMoved
	case all[plan.Name].ref != nil, !local.plans.Has(plan):
		return nil
	case len(all) >= limit:
		idle := longestIdle(all)
		if idle == nil {
			return failure.NotSent(messages.Busy, spec.Entry.Name, fmt.Sprintf("all %d of its instances are in use", limit),
				"Close a client that uses it, or raise max_instances.")
		}
		ss.stopInstance(local, idle, server.WhenQuiet)
		after = append(after, idle.Done())
	}
	ss.tree.registry.Offer(local, plan.InstanceKey, backend.Offer{Starting: true})
	all = maps.Clone(*local.instances.Load())
	all[plan.Name] = instance{plan: plan, ref: ss.spawn(parent, local, server.Options{
		Spec: instanceSpec(spec, plan), Topic: local.topic.NewInstance(), Instance: plan.Name, After: after,
	}, plan)}
	local.instances.Store(&all)
	for _, old := range local.plans.Trim(func(p *sharing.Plan) bool { return all[p.Name].plan == p }) {
		ss.tree.registry.Forget(local, old.InstanceKey)
	}
	return nil
}

func longestIdle(all instances) (longest *server.Ref) {
	var since time.Time
	for _, in := range all {
		if t := in.ref.IdleSince(); !t.IsZero() && (longest == nil || t.Before(since)) {
			longest, since = in.ref, t
		}
	}
	return longest
}

// spawn starts the shared actor, or else a plan's instance.
func (ss *servers) spawn(parent actor.Context, local *localServer, opts server.Options, plan *sharing.Plan) *server.Ref {
	t, root := ss.tree, parent.Self()
	var key registry.InstanceKey
	if plan != nil {
		key = plan.InstanceKey
	}
	opts.Env, opts.Questions = t.workers, local.questions
	opts.After = append(opts.After, ss.predecessors(local, opts.Instance)...)
	role := &opts.Role
	role.Gateway, role.OneShot, role.Instance, role.Transparent = t.opts.Gateway, t.opts.OneShot, plan != nil, opts.Spec.Session != nil
	opts.Offered = func(o backend.Offer) {
		t.registry.Offer(local, key, o)
		// The shared actor runs in no caller's directory, and may be unable to start there.
		if plan != nil && o.Listed() && opts.Spec.Entry.Share == config.ShareProject {
			local.shared.AdoptListing(o.Listing)
		}
	}
	opts.Listed = func(listing *catalog.Listing) {
		if plan != nil && role.Gateway { // It then has no need to start.
			local.shared.AdoptListing(listing)
		}
	}
	opts.Unused = func(ref *server.Ref) { t.sys.Send(root, instanceUnused{of: local, ref: ref}) }
	opts.Ended = func(ref *server.Ref) {
		if plan == nil || !local.plans.Has(plan) {
			t.registry.Forget(local, key)
		}
		t.sys.Send(root, serverEnded{ref: ref})
	}
	return server.Spawn(parent, opts)
}

func (ss *servers) remember(of *localServer, spec *worker.Spec, instance string, gone <-chan struct{}) {
	if spec.Entry.Kind() == config.Stdio {
		ss.ending = append(ss.ending, predecessor{spec.Entry.Name, instance, spec.Identity, of.topic.Profiles(), gone})
	}
}

func (ss *servers) predecessors(local *localServer, instance string) (ends []<-chan struct{}) {
	spec, profile := local.spec.Load(), local.topic.Profiles()[0]
	ss.ending = slices.DeleteFunc(ss.ending, func(p predecessor) bool { return wait.IsClosed(p.gone) })
	for _, p := range ss.ending {
		if p.server == spec.Entry.Name && p.instance == instance && (p.identity == spec.Identity || slices.Contains(p.profiles, profile)) {
			ends = append(ends, p.gone)
		}
	}
	return ends
}

// stopInstance takes an instance out of callers' reach, and then stops it.
func (ss *servers) stopInstance(local *localServer, ref *server.Ref, mode server.StopMode) {
	all := maps.Clone(*local.instances.Load())
	for name, in := range all {
		if in.ref == ref {
			delete(all, name)
			local.instances.Store(&all)
			ss.markStopping(local, name, ref)
			ref.Stop(mode)
			return
		}
	}
}

func (ss *servers) markStopping(local *localServer, instance string, ref *server.Ref) {
	ss.stopping[ref] = local.spec.Load()
	ss.remember(local, local.spec.Load(), instance, ref.Done())
}

// remove moves a server and its instances to those that are stopping, and returns them.
func (ss *servers) remove(local *localServer) (refs []*server.Ref) {
	delete(ss.running, local.spec.Load().Identity)
	all := maps.Clone(*local.instances.Swap(&instances{}))
	all[""] = instance{ref: local.shared}
	for name, in := range all {
		ss.markStopping(local, name, in.ref)
		refs = append(refs, in.ref)
	}
	return refs
}

func (ss *servers) removeAll() { ss.removeTogether(slices.Collect(maps.Values(ss.running))) }

func (ss *servers) stoppingUnderLease(name string) (refs []*server.Ref) {
	for ref, spec := range ss.stopping {
		if spec.Entry.Name == name && spec.Lease != nil {
			refs = append(refs, ref)
		}
	}
	return refs
}
