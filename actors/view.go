package actors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A View is one profile of a [System]: its servers, through its own filters and
// trust. It sees nothing of any other profile.
type View struct {
	tree    *tree
	profile string
}

func (v *View) page() *page { return v.tree.snapshot.Load().pages[v.profile] }

// WaitReady returns when each server is ready, is idle, or has failed once.
func (v *View) WaitReady(ctx context.Context) error {
	return v.tree.await(ctx, func(s *snapshot) bool {
		p := s.pages[v.profile]
		return p == nil || !slices.ContainsFunc(p.rows, func(r *row) bool { return r.offer.starting })
	})
}

// Config returns the profile's config with its defaults filled in, or nil if there
// is no such profile. It must not be modified.
func (v *View) Config() *config.Config {
	if p := v.page(); p != nil {
		return p.config
	}
	return nil
}

// Tools returns the tools that can be called now.
func (v *View) Tools() []messages.Tool { return slices.Clone(v.Catalog().Tools) }

// Catalog returns all that the servers offer, without waiting for any of them. It
// returns the same pointer until something changes.
func (v *View) Catalog() *messages.Catalog {
	if p := v.page(); p != nil {
		return p.index.Catalog()
	}
	return &messages.Catalog{}
}

// Changed returns a channel that is closed when the Catalog may have changed. To
// miss nothing, take the channel before reading the Catalog.
func (v *View) Changed() <-chan struct{} { return v.tree.snapshot.Load().changed }

// Status describes every entry, in the config's order, each followed by the
// instances of it that are running. It never waits for a server.
func (v *View) Status() []messages.Status {
	p := v.page()
	if p == nil {
		return nil
	}
	all := make([]messages.Status, 0, len(p.rows))
	for _, r := range p.rows {
		first := len(all)
		all = append(all, r.status(r.handle))
		if r.handle != nil {
			instances := *r.handle.instances.Load()
			for _, scope := range slices.Sorted(maps.Keys(instances)) {
				all = append(all, r.status(instances[scope]))
			}
		}
		if c := v.tree.opts.Cluster; c != nil {
			all = append(all[:first], c.Status(v.profile, r.server, all[first:])...)
		}
	}
	return all
}

func (r *row) status(h *handle) messages.Status {
	s := messages.Status{Server: r.server.Name, Transport: string(r.server.Kind()), Breaker: messages.BreakerIsClosed}
	switch {
	case r.server.Disabled:
		s.State = messages.Disabled
	case h == nil && !r.away:
		err := invalidConfig(r.server)
		s.State, s.Parked, s.Error, s.Next = messages.Parked, messages.ParkedPermanent, err.Cause, err.Next
	default:
		if h != nil {
			s = h.report()
		}
		s.Withheld = slices.Clone(r.section.Withheld())
		if !r.offer.parked {
			s.Tools = r.section.Len()
		}
	}
	s.Required = r.server.Required
	return s
}

// Stderr returns the last lines that a stdio server wrote there, without secrets.
func (v *View) Stderr(server string, lines int) []string {
	if r := v.page().row(server); r != nil && r.handle != nil {
		return r.handle.stderr.Tail(lines)
	}
	return nil
}

// Events returns the profile's transitions, beginning with the present state of
// each server whose entry is enabled and valid. The channel is closed when ctx ends or
// the System is closed. A reader that falls behind misses events, and is told how many.
// The Catalog follows an event by a moment, so [View.Changed] is the signal to read it.
func (v *View) Events(ctx context.Context) <-chan messages.Event {
	return v.tree.events.subscribe(ctx, v.profile)
}

// Add adds a server to the profile, and returns while it connects.
func (v *View) Add(ctx context.Context, server config.Server) error {
	return v.edit(ctx, func(cfg *config.Config) error {
		resolved := cfg.Resolve(server)
		if resolved.Err != nil {
			return invalidConfig(&resolved)
		}
		if slices.ContainsFunc(cfg.Servers, func(s config.Server) bool { return s.Name == server.Name }) {
			return refused(messages.InvalidConfig, server.Name, fmt.Sprintf("profile %q already has a server of that name", v.profile),
				"Remove it first, or choose another name.")
		}
		cfg.Servers = append(cfg.Servers, resolved)
		return nil
	})
}

// Remove takes a server out of the profile. Unless another profile uses it, it
// stops once its running calls have finished.
func (v *View) Remove(ctx context.Context, server string) error {
	return v.edit(ctx, func(cfg *config.Config) error {
		before := len(cfg.Servers)
		if cfg.Servers = slices.DeleteFunc(cfg.Servers, func(s config.Server) bool { return s.Name == server }); len(cfg.Servers) == before {
			return v.page().unknownServer(server)
		}
		return nil
	})
}

// edit changes a copy of the profile's config, and applies it.
func (v *View) edit(ctx context.Context, change func(*config.Config) error) error {
	return v.tree.amend(ctx, v.profile, func(old *config.Config) (*config.Config, error) {
		if old == nil {
			return nil, unknownProfile(v.profile)
		}
		cfg := *old
		cfg.Servers = slices.Clone(old.Servers)
		return &cfg, change(&cfg)
	})
}

// Restart replaces a server's connection, and those of its instances, at no cost
// to its budget. Calls in flight fail as outcome unknown; later ones wait for the
// new connection. It also wakes a server that is idle or parked.
func (v *View) Restart(ctx context.Context, server string) error {
	switch {
	case ctx.Err() != nil:
		return failure.Cancelled(ctx, server, true)
	case v.tree.closing.Err() != nil:
		return failure.Closed(server)
	}
	row, err := v.tree.snapshot.Load().usable(v.profile, server)
	if err != nil {
		return err
	}
	if row.away {
		if err := v.tree.opts.Cluster.Restart(ctx, v.profile, row.server); !errors.Is(err, errMoved) {
			return err
		}
		return nil // It has just been started here.
	}
	row.handle.sendAll(restart{})
	return nil
}

// Release stops the instances that were started for a caller who has left. A later
// request with its ID starts new ones. An ID means the same caller in every profile.
func (v *View) Release(callerID string) {
	v.tree.releaseClient(callerID)
	if c := v.tree.opts.Cluster; c != nil {
		c.Release(v.profile, callerID)
	}
}
