package actors

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// profiles is the part of the root that binds each profile's entries to backends.
type profiles struct {
	tree    *tree
	servers *servers
	roster  registry.Roster
	// fetched are the secrets that servers were started with. They outlast a reload, as the
	// process that holds them may. Each list is bounded, so profiles must not share one.
	fetched map[backend.Key]*redact.Recent
}

// rememberSecrets prepares a config that nobody else has yet. It is nil if the profile is removed.
func (ps *profiles) rememberSecrets(profile string, cfg *config.Config) {
	if cfg == nil {
		maps.DeleteFunc(ps.fetched, func(k backend.Key, _ *redact.Recent) bool { return k.Profile == profile })
		return
	}
	for i := range cfg.Servers {
		// An entry that another has replaced may still have its process running.
		s := &cfg.Servers[i]
		k := backend.Key{Profile: profile, Server: s.Name}
		if ps.fetched[k] == nil && len(s.SecretRefs()) > 0 {
			ps.fetched[k] = new(redact.Recent)
		}
		s.Fetched = ps.fetched[k]
	}
}

func (ps *profiles) bindAll(parent actor.Context) {
	for name, p := range ps.roster {
		ps.bind(parent, name, p.Config)
	}
}

// bind makes the running servers match a profile's config, which is nil if the profile is
// removed, and sends the registry the new roster.
func (ps *profiles) bind(parent actor.Context, name string, cfg *config.Config) {
	old, roster := ps.roster[name], maps.Clone(ps.roster)
	if history := ps.tree.history; history != nil {
		history.SetProfile(name, cfg) // A server may fail before the registry has the roster.
	}
	var plans []plan
	if cfg != nil {
		plans = ps.plan(cfg, old)
	}
	// Those that the profile gives up go first, so that a replacement can wait for the ports
	// and files that they hold.
	if old != nil {
		byName := make(map[string]plan, len(plans))
		for _, p := range slices.Backward(plans) {
			byName[p.entry.Name] = p
		}
		var unused []*localServer
		for _, e := range old.Entries {
			switch local, p := localOf(e), byName[e.Config.Name]; {
			case local == nil || local.spec.Load().Identity == p.identity:
			case ps.canReplace(local, p):
				ps.servers.replace(local, cfg, p)
			case ps.leave(local, name):
				unused = append(unused, local)
			}
		}
		for _, ref := range ps.servers.removeTogether(unused) {
			ps.servers.stop(ref, server.WhenQuiet)
		}
	}
	delete(roster, name)
	if cfg != nil {
		roster[name] = ps.newProfile(parent, cfg, old, plans)
	}
	ps.roster = roster
	ps.tree.registry.SetRoster(roster)
}

// canReplace reports whether a server can move to a changed entry, and so keep its queue and
// serve until the new process does. It cannot while another profile needs it as it is. Nor does it
// move to another sandbox, since a new process that failed would leave the old one with its rights.
func (ps *profiles) canReplace(local *localServer, p plan) bool {
	spec := local.spec.Load()
	return p.identity != "" && ps.servers.running[p.identity] == nil && ps.servers.running[spec.Identity] == local &&
		len(local.topic.Profiles()) == 1 && spec.Entry.Share == p.entry.Share && spec.Lease == p.Lease &&
		reflect.DeepEqual(spec.Entry.Sandbox, p.entry.Sandbox)
}

// A plan is what is to become of one entry.
type plan struct {
	entry *config.Server
	backend.Placement
	// These are empty unless the server runs in this System.
	digest, identity string
}

func (ps *profiles) plan(cfg *config.Config, old *registry.Profile) []plan {
	t, plans := ps.tree, make([]plan, len(cfg.Servers))
	for i := range cfg.Servers {
		p := plan{entry: &cfg.Servers[i]}
		if placer := t.opts.Cluster; placer != nil {
			p.Placement = placer.Place(cfg.Profile, p.entry)
		}
		// A gateway's clients list their own instances. Other nodes of a cluster need the shared actor's lists.
		p.OnDemand = p.OnDemand || t.opts.Gateway && !t.opts.OneShot && p.entry.Share.PerCaller() && p.Wrap == nil
		switch {
		case p.entry.Disabled, p.Remote:
		case p.entry.Err == nil:
			p.digest = t.digest(cfg, p.entry)
			p.identity = ps.identityFor(cfg.Profile, p)
		case old == nil || old.Config != cfg:
			t.sys.Log.Warn().Str("server", p.entry.Name).Str("profile", cfg.Profile).Msg(invalidConfig(p.entry).Cause)
		}
		plans[i] = p
	}
	return plans
}

// identityFor keeps a profile out of a server that another is still moving to the same entry: its
// old process, with that profile's keys, may be taking the calls. The newcomer gets a server of
// its own, and keeps it for as long as its entry is unchanged.
func (ps *profiles) identityFor(profile string, p plan) string {
	usual, own := identity(p.digest, profile, p.entry), ownIdentity(p.digest, profile)
	local := ps.servers.running[usual]
	if ps.servers.running[own] != nil || local != nil && !slices.Contains(local.topic.Profiles(), profile) && !local.shared.SettledOn(usual) {
		return own
	}
	return usual
}

func (ps *profiles) newProfile(parent actor.Context, cfg *config.Config, old *registry.Profile, plans []plan) *registry.Profile {
	t := ps.tree
	profile := &registry.Profile{Config: cfg, ByName: make(map[string]int, len(plans))}
	if old != nil && old.Config.Home == cfg.Home {
		profile.Pins = old.Pins
	} else {
		profile.Pins = pins.New(under(t.stateDir(cfg), "pins"), cfg.Profile)
	}
	var names []string
	for i, p := range plans {
		if _, taken := profile.ByName[p.entry.Name]; !taken {
			profile.ByName[p.entry.Name] = i
			names = append(names, p.entry.Name)
		}
	}
	prefixes, listed := t.registry.Prefixes(names, old), t.registry.Snapshot().Profiles[cfg.Profile]
	for _, p := range plans {
		e := &registry.Entry{Config: p.entry, Prefix: prefixes[p.entry.Name], Remote: p.Remote}
		switch {
		case p.Remote:
			e.Initial = p.Offer
		case p.identity == "":
			e.Backend = unusable{p.entry}
		default:
			e.Local, e.Initial = ps.join(parent, cfg, p), backend.Offer{Listing: p.Offer.Listing, Starting: !p.OnDemand, Deferred: p.OnDemand}
			e.Backend = e.Local
			if was := listed.Server(p.entry.Name); was != nil && e.Initial.Listing == nil && was.Offer.Listed() {
				e.Initial.Listing = was.Offer.Listing // Its tools stay listed while it starts.
			}
		}
		if p.Wrap != nil {
			e.Backend = p.Wrap(e.Backend)
		}
		profile.Entries = append(profile.Entries, e)
	}
	return profile
}

// join counts a profile among the users of a server, which the first one starts. That
// one's policy supervises it.
func (ps *profiles) join(parent actor.Context, cfg *config.Config, p plan) *localServer {
	local := ps.servers.running[p.identity]
	if local == nil {
		return ps.servers.start(parent, cfg, p)
	}
	switch users := local.topic.Profiles(); slices.Index(users, cfg.Profile) {
	case -1:
		local.topic.SetProfiles(append(slices.Clone(users), cfg.Profile))
	case 0:
		local.reconfigure(p.entry)
	}
	return local
}

// leave undoes join, and reports whether the server is now to be removed. The last user stays on
// record, so that it sees the server stop.
func (ps *profiles) leave(local *localServer, profile string) (last bool) {
	users := slices.DeleteFunc(slices.Clone(local.topic.Profiles()), func(p string) bool { return p == profile })
	switch {
	case ps.servers.running[local.spec.Load().Identity] != local:
	case len(users) > 0:
		local.topic.SetProfiles(users)
		local.questions.Forget(profile)
		if next := ps.roster[users[0]].Entry(local.spec.Load().Entry.Name); next != nil {
			local.reconfigure(next.Config)
		}
	default:
		return true
	}
	return false
}

// unusable is the backend of an entry that is disabled or invalid.
type unusable struct{ entry *config.Server }

func (u unusable) err() *messages.Error {
	if !u.entry.Disabled {
		return invalidConfig(u.entry)
	}
	e := failure.NotSent(messages.Unavailable, u.entry.Name, "it is disabled", "Set enabled: true"+advice.InFile(u.entry)+".")
	e.Permanent = true
	return e
}

func (u unusable) Do(context.Context, *backend.Call) (messages.Result, error) {
	return messages.Result{}, u.err()
}

func (u unusable) Subscribe(context.Context, *backend.Call) (backend.Subscription, error) {
	return nil, u.err()
}
func (u unusable) Wake(context.Context, *backend.Call) error    { return u.err() }
func (u unusable) Restart(context.Context, *backend.Call) error { return u.err() }
func (unusable) Release(context.Context, *backend.Call)         {}

func (u unusable) Status() []messages.Status {
	s := messages.Status{Server: u.entry.Name, Transport: string(u.entry.Kind()), State: messages.Disabled, Breaker: messages.BreakerIsClosed}
	if !u.entry.Disabled {
		s.State, s.Parked, s.Error, s.Next = messages.Parked, messages.ParkedPermanent, u.err().Cause, u.err().Next
	}
	return []messages.Status{s}
}

func invalidConfig(entry *config.Server) *messages.Error {
	cause := redact.New(entry.Secrets).String(entry.Err.Error())
	return failure.NotSent(messages.InvalidConfig, entry.Name, cause, "Correct its entry"+advice.InFile(entry)+".")
}
