package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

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
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// servers is the part of the root that starts and stops the actors of servers.
type servers struct {
	tree   *tree
	reaper reaper.Ref
	// running are those that profiles use, by identity. stopping are those that nobody
	// uses any more, until their processes are gone.
	running  map[string]*localServer
	stopping map[*server.Ref]stoppingServer
}

type stoppingServer struct {
	of       *localServer
	instance string
}

func (ss *servers) start(parent actor.Context, cfg *config.Config, p plan) *localServer {
	t, log := ss.tree, ss.tree.sys.Log.With().Str("server", p.entry.Name).Logger()
	state := t.stateDir(cfg)
	spec := worker.Spec{
		Entry: p.entry, Identity: p.identity, Home: cfg.Home, Capabilities: t.advertised(p.entry),
		Cache: schemacache.New(under(state, "cache", "schemas")), Reaper: ss.reaper, Lease: p.Lease,
	}
	if p.entry.Kind() != config.Stdio {
		spec.Account = oauth.New(p.entry, cmp.Or(cfg.Home, state), log)
		spec.Account.Profile = cfg.Profile
	}
	local := &localServer{
		tree: t, topic: t.sys.Events.NewTopic(cfg.Profile), questions: questions.NewGate(log),
		stderrFile: under(state, "logs", store.Name(p.entry.Name)+".log"),
	}
	local.spec = local.specFor(spec, p.entry)
	local.instances.Store(&instances{})
	ss.running[p.identity] = local
	local.shared = ss.spawn(parent, local, cfg.Profile, server.Options{
		Spec: local.spec, Topic: local.topic, Listing: p.Offer.Listing,
		Offered: func(o backend.Offer) { t.registry.Offer(local, o) },
	})
	return local
}

// startInstance makes sure that there is an instance of that name.
func (ss *servers) startInstance(parent actor.Context, local *localServer, profile, name string, entry *config.Server) error {
	all := *local.instances.Load()
	switch limit := entry.Policy.MaxInstances; {
	case ss.running[local.spec.Identity] != local:
		return backend.ErrMoved
	case all[name] != nil:
		return nil
	case len(all) >= limit:
		return failure.NotSent(messages.Busy, entry.Name, fmt.Sprintf("all %d of its instances are in use", limit),
			"Close a client that uses it, or raise max_instances.")
	}
	spec := local.specFor(*local.spec, entry)
	spec.Cache = schemacache.New("") // The lists come from the shared server.
	all = maps.Clone(all)
	all[name] = ss.spawn(parent, local, profile, server.Options{
		Spec: spec, Topic: local.topic.NewInstance(), Instance: name,
		Offered: func(o backend.Offer) {
			// The shared server runs in no caller's directory, and may be unable to start there.
			if entry.Share == config.ShareProject && o.Listed() {
				local.shared.AdoptListing(o.Listing)
			}
		},
	})
	local.instances.Store(&all)
	return nil
}

func (ss *servers) spawn(parent actor.Context, local *localServer, profile string, opts server.Options) *server.Ref {
	t, root := ss.tree, parent.Self()
	opts.Env, opts.Questions = t.workers, local.questions
	opts.Role = lifecycle.Role{Gateway: t.opts.Gateway, OneShot: t.opts.OneShot, Instance: opts.Instance != ""}
	opts.Unused = func(ref *server.Ref) { t.sys.Send(root, instanceUnused{of: local, ref: ref}) }
	opts.Ended = func(ref *server.Ref) {
		if opts.Instance == "" {
			t.registry.Forget(local)
		}
		t.sys.Send(root, serverEnded{ref: ref})
	}
	for ref, old := range ss.stopping {
		spec := old.of.spec
		if spec.Entry.Name == local.spec.Entry.Name && old.instance == opts.Instance && spec.Entry.Kind() == config.Stdio &&
			(spec.Identity == local.spec.Identity || slices.Contains(old.of.topic.Profiles(), profile)) {
			opts.After = append(opts.After, ref.Done())
		}
	}
	return server.Spawn(parent, opts)
}

// stopInstance takes an instance out of callers' reach, and then stops it.
func (ss *servers) stopInstance(local *localServer, ref *server.Ref, mode server.StopMode) {
	all := maps.Clone(*local.instances.Load())
	for name := range all {
		if all[name] == ref {
			delete(all, name)
			local.instances.Store(&all)
			ss.stopping[ref] = stoppingServer{local, name}
			ref.Stop(mode)
			return
		}
	}
}

// remove moves a server and its instances to those that are stopping, and returns them.
func (ss *servers) remove(local *localServer) (refs []*server.Ref) {
	delete(ss.running, local.spec.Identity)
	all := maps.Clone(*local.instances.Swap(&instances{}))
	all[""] = local.shared
	for name, ref := range all {
		ss.stopping[ref], refs = stoppingServer{local, name}, append(refs, ref)
	}
	return refs
}

func (ss *servers) removeAll() {
	for _, local := range ss.running {
		ss.remove(local)
	}
}

func (ss *servers) stoppingUnderLease(name string) (refs []*server.Ref) {
	for ref, s := range ss.stopping {
		if spec := s.of.spec; spec.Entry.Name == name && spec.Lease != nil {
			refs = append(refs, ref)
		}
	}
	return refs
}
