package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/reaper"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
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
		Identity: p.identity, Home: cfg.Home, Capabilities: t.advertised(p.entry), StderrFile: under(state, "logs", store.Name(p.entry.Name)+".log"),
		Cache: schemacache.New(under(state, "cache", "schemas")), Reaper: ss.reaper, Lease: p.Lease,
	}
	if p.entry.Kind() != config.Stdio {
		spec.Account = oauth.New(p.entry, cmp.Or(cfg.Home, state), t.sys.Log.With().Str("server", p.entry.Name).Logger())
		spec.Account.Profile = cfg.Profile
	}
	return spec.For(p.entry)
}

func (ss *servers) start(parent actor.Context, cfg *config.Config, p plan) *localServer {
	t, spec := ss.tree, ss.newSpec(cfg, p)
	local := &localServer{
		tree: t, topic: t.sys.Events.NewTopic(cfg.Profile),
		questions: questions.NewGate(t.sys.Log.With().Str("server", p.entry.Name).Logger()),
	}
	local.spec.Store(spec)
	local.instances.Store(&instances{})
	ss.running[p.identity] = local
	local.shared = ss.spawn(parent, local, server.Options{
		Spec: spec, Topic: local.topic, Listing: p.Offer.Listing,
		Offered: func(o backend.Offer) { t.registry.Offer(local, o) },
	})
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
		if own := in.spec(spec); own.Entry.Err != nil {
			ss.stopInstance(local, in.ref, server.WhenQuiet) // Its next call is told what is wrong.
		} else {
			ss.remember(local, old, name, in.ref.Replace(own, ss.predecessors(local, name)))
		}
	}
}

// startInstance makes sure that there is an instance of that name. At the limit, the one that
// has been idle longest gives way.
func (ss *servers) startInstance(parent actor.Context, local *localServer, name string, in instance, limit int) error {
	spec, all := local.spec.Load(), *local.instances.Load()
	var after []<-chan struct{}
	switch {
	case ss.running[spec.Identity] != local:
		return backend.ErrMoved
	case all[name].ref != nil:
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
	in.ref = ss.spawn(parent, local, server.Options{
		Spec: in.spec(spec), Topic: local.topic.NewInstance(), Instance: name, After: after,
		Offered: func(o backend.Offer) {
			// The shared server runs in no caller's directory, and may be unable to start there.
			if spec.Entry.Share == config.ShareProject && o.Listed() {
				local.shared.AdoptListing(o.Listing)
			}
		},
	})
	all = maps.Clone(*local.instances.Load())
	all[name] = in
	local.instances.Store(&all)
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

func (ss *servers) spawn(parent actor.Context, local *localServer, opts server.Options) *server.Ref {
	t, root := ss.tree, parent.Self()
	opts.Env, opts.Questions = t.workers, local.questions
	opts.After = append(opts.After, ss.predecessors(local, opts.Instance)...)
	opts.Role = lifecycle.Role{Gateway: t.opts.Gateway, OneShot: t.opts.OneShot, Instance: opts.Instance != ""}
	opts.Unused = func(ref *server.Ref) { t.sys.Send(root, instanceUnused{of: local, ref: ref}) }
	opts.Ended = func(ref *server.Ref) {
		if opts.Instance == "" {
			t.registry.Forget(local)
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

func (ss *servers) removeAll() {
	for _, local := range ss.running {
		ss.remove(local)
	}
}

func (ss *servers) stoppingUnderLease(name string) (refs []*server.Ref) {
	for ref, spec := range ss.stopping {
		if spec.Entry.Name == name && spec.Lease != nil {
			refs = append(refs, ref)
		}
	}
	return refs
}
