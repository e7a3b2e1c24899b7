package actors

import (
	"context"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// This file is how the root makes the running servers match the profiles' configs.

// An amendment changes one profile's config. A nil config is no profile.
type amendment struct {
	quiet
	profile string
	edit    func(old *config.Config) (*config.Config, error)
	done    chan error
}

func (m amendment) abort() { m.done <- crashed("") }

// amend changes a profile, and returns when callers can see the change.
func (t *tree) amend(ctx context.Context, profile string, edit func(*config.Config) (*config.Config, error)) error {
	if ctx.Err() != nil {
		return failure.Cancelled(ctx, "", true)
	}
	m := amendment{profile: profile, edit: edit, done: make(chan error, 1)}
	t.send(t.root, m)
	return t.awaitChange(ctx, m.done)
}

// awaitChange waits for the root's answer, and then for the registry to show it.
func (t *tree) awaitChange(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		if err != nil {
			return err
		}
	case <-ctx.Done():
		return failure.Cancelled(ctx, "", true)
	case <-t.closing.Done():
		return failure.Closed("")
	}
	version := t.roster.Load().version
	return t.await(ctx, func(s *snapshot) bool { return s.version >= version })
}

func (r *root) amend(ctx actor.Context, m amendment) error {
	if r.closing {
		return failure.Closed("")
	}
	var old *config.Config
	if p := r.tree.roster.Load().profiles[m.profile]; p != nil {
		old = p.config
	}
	cfg, err := m.edit(old)
	if err != nil {
		return err
	}
	r.bind(ctx, m.profile, cfg)
	r.tree.refresh()
	return nil
}

// bind makes the running servers match a profile's config, and publishes the
// roster. Those that the profile gives up leave first, so that a replacement can
// wait for the ports and files that they hold.
func (r *root) bind(ctx actor.Context, name string, cfg *config.Config) {
	t, roster := r.tree, r.tree.roster.Load()
	old := roster.profiles[name]
	p, identities := r.plan(cfg, old)

	wanted := make(map[string]bool, len(identities))
	for _, id := range identities {
		wanted[id] = true
	}
	if old != nil {
		for _, e := range old.entries {
			if e.handle != nil && !wanted[e.handle.identity] {
				r.leave(e.handle, name)
			}
		}
	}
	for i, id := range identities {
		if id != "" {
			p.entries[i].handle = r.join(ctx, cfg, p.entries[i].server, id)
		}
	}
	t.roster.Store(roster.with(name, p))
}

// plan lays out a profile, and returns the identity of each entry that can run.
func (r *root) plan(cfg *config.Config, old *profile) (*profile, []string) {
	if cfg == nil {
		return nil, nil
	}
	t := r.tree
	p := &profile{config: cfg, byName: make(map[string]int, len(cfg.Servers))}
	if old != nil && old.config.Home == cfg.Home {
		p.pins = old.pins
	} else {
		p.pins = pins.New(under(t.stateDir(cfg), "pins"), cfg.Profile)
	}
	var names, identities []string
	for i := range cfg.Servers {
		s, id := &cfg.Servers[i], ""
		if _, taken := p.byName[s.Name]; !taken {
			p.byName[s.Name] = i
			names = append(names, s.Name)
		}
		switch {
		case s.Disabled:
		case s.Err != nil:
			if old == nil || old.config != cfg {
				t.log.Warn().Str("server", s.Name).Msg(invalidConfig(s).Cause)
			}
		case t.placed(s) && !t.opts.Cluster.Runs(s.Name):
		default:
			id = t.identity(cfg, s)
		}
		identities = append(identities, id)
	}
	prefixes := catalog.Prefixes(t.style(), names, old.prefixes())
	for i := range cfg.Servers {
		s := &cfg.Servers[i]
		p.entries = append(p.entries, entry{server: s, prefix: prefixes[s.Name], away: identities[i] == "" && !s.Disabled && s.Err == nil})
	}
	return p, identities
}

// join counts a profile among the users of a server, which the first one starts.
// That one's policy supervises it.
func (r *root) join(ctx actor.Context, cfg *config.Config, s *config.Server, identity string) *handle {
	h := r.shared[identity]
	if h == nil {
		r.serial++
		h = newHandle(r.tree, r.serial, cfg, s, identity)
		h.profiles.Store(&[]string{cfg.Profile})
		h.offer.Store(&offer{listing: r.tree.inheritance(cfg.Profile, s.Name), starting: true})
		r.shared[identity] = h
		r.spawn(ctx, h, s, r.predecessors(h, cfg.Profile))
		return h
	}
	switch users := *h.profiles.Load(); slices.Index(users, cfg.Profile) {
	case -1:
		h.profiles.Store(new(append(slices.Clone(users), cfg.Profile)))
	case 0:
		h.sendAll(reconfigure{server: s})
	}
	return h
}

// leave undoes join. The last user stays on record, so that it sees the server stop.
func (r *root) leave(h *handle, profile string) {
	users := slices.DeleteFunc(slices.Clone(*h.profiles.Load()), func(p string) bool { return p == profile })
	switch {
	case r.shared[h.identity] != h:
	case len(users) > 0:
		h.profiles.Store(&users)
		if heir := r.tree.roster.Load().profiles[users[0]]; heir != nil {
			h.sendAll(reconfigure{server: heir.entries[heir.byName[h.name]].server})
		}
	default:
		for _, gone := range r.dismiss(h) {
			gone.send(retire{patience: untilDone})
		}
	}
}
