package actors

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A View is one profile of a [System]: its servers, through its own filters and
// trust. It sees no other profile's entries, requests, results, logins or instances.
//
// Profiles whose entries are the same share a process, unless the entry's Share is set. They
// then share what that process remembers, its queue, restarts and counters, and the breakers
// that its crashes and timeouts open, and the first one's policy supervises it. Once one of them
// has sent it a request, its stderr, log messages and other stray output are withheld from the
// others. Profiles whose configs have one Home share the logins and files in it.
type View struct {
	access
	tree    *tree
	profile string
}

type access = backend.Access

func newView(t *tree, profile string) *View {
	return &View{access: backend.NewAccess(t), tree: t, profile: profile}
}

// state returns nil if there is no such profile.
func (v *View) state() *registry.ProfileState { return v.tree.registry.Snapshot().Profiles[v.profile] }

func (v *View) newCall(req messages.Request) *backend.Call {
	return &backend.Call{Profile: v.profile, Request: req, Began: time.Now()}
}

// Call calls a tool by its name in [View.Tools]. args is a JSON object, or empty.
// progress, if given, runs on the calling goroutine.
//
// A tool that runs and fails gives a result with IsError set. Any error is a
// [*messages.Error], which says whether the call may have had an effect.
func (v *View) Call(ctx context.Context, name string, args json.RawMessage, progress ...func(messages.Progress)) (messages.Result, error) {
	req := messages.Request{Name: name, Arguments: args}
	if len(progress) > 0 {
		req.Caller.Progress = func(p messages.Progress) {
			for _, f := range progress {
				if f != nil {
					f(p)
				}
			}
		}
	}
	return v.Do(ctx, req)
}

// Do carries out any request, as [View.Call] does a tool call. It waits for a
// server that is starting or restarting, and wakes one that is idle. The
// request's bytes are not used after it returns.
func (v *View) Do(ctx context.Context, req messages.Request) (messages.Result, error) {
	return v.tree.Do(ctx, v.newCall(req))
}

// WaitReady returns when each server is ready, is idle, or has failed once. It fails
// if there is no such profile.
func (v *View) WaitReady(ctx context.Context) error {
	var p *registry.ProfileState
	err := v.tree.registry.Await(ctx, func(s *registry.Snapshot) bool {
		p = s.Profiles[v.profile]
		return p == nil || !slices.ContainsFunc(p.Servers, func(s *registry.ServerState) bool { return s.Offer.Starting })
	})
	if err == nil && p == nil {
		return registry.UnknownProfile(v.profile)
	}
	return err
}

// WaitServer returns when one server is ready and its tools are listed, and starts it if it is
// idle. It waits as long as a call would, and fails as that would.
func (v *View) WaitServer(ctx context.Context, server string) error {
	return v.tree.awaitReady(ctx, v.profile, server)
}

// Config returns the profile's config with its defaults filled in, or nil if there
// is no such profile. It must not be modified.
func (v *View) Config() *config.Config {
	if p := v.state(); p != nil {
		return p.Config
	}
	return nil
}

// Tools returns the tools that can be called now.
func (v *View) Tools() []messages.Tool { return slices.Clone(v.Catalog().Tools) }

// Catalog returns all that the servers offer, without waiting for any of them. It
// returns the same pointer until something changes.
func (v *View) Catalog() *messages.Catalog {
	if p := v.state(); p != nil {
		return p.Index.Catalog()
	}
	return &messages.Catalog{}
}

// Changed returns a channel that is closed when the Catalog may have changed. To
// miss nothing, take the channel before reading the Catalog.
func (v *View) Changed() <-chan struct{} { return v.tree.registry.Snapshot().Changed }

// Status describes every entry, in the config's order, each followed by the
// instances of it that are running. It never waits for a server.
func (v *View) Status() []messages.Status {
	p := v.state()
	if p == nil {
		return nil
	}
	all := make([]messages.Status, 0, len(p.Servers))
	for _, s := range p.Servers {
		for _, status := range s.Backend.Status() {
			own := instanceState(s, status.Instance)
			status.Required, status.Withheld = s.Config.Required, slices.Clone(own.Section.Withheld())
			switch {
			case own.Offer.Parked:
				status.Tools = 0
			case status.Tools == 0 || s.Local == nil: // Only a transparent instance counts its own.
				status.Tools = own.Section.Len()
			}
			if local := localOf(s.Entry); local != nil {
				status = local.shared.StatusFor(v.profile, status)
			}
			all = append(all, v.ownPart(status))
		}
	}
	return all
}

// ownPart leaves out of a server's status what belongs to the other profiles that share it.
func (v *View) ownPart(s messages.Status) messages.Status {
	s.Breakers = slices.DeleteFunc(slices.Clone(s.Breakers), func(b messages.BreakerStatus) bool { return b.Profile != "" && b.Profile != v.profile })
	for _, b := range s.Breakers {
		if b.Tool == "" && s.Breaker != messages.BreakerIsOpen {
			s.Breaker = b.Position
		}
	}
	s.WaitingFor = slices.Clone(s.WaitingFor)
	for i, c := range s.WaitingFor {
		if c.Profile != "" && c.Profile != v.profile {
			s.WaitingFor[i] = messages.RunningCall{Since: c.Since}
		}
	}
	return s
}

// Stderr returns the last lines that a stdio server wrote there, without secrets. It returns
// none once another profile has sent that server a request.
func (v *View) Stderr(server string, lines int) []string {
	if s := v.state().Server(server); s != nil && s.Local != nil {
		return localOf(s.Entry).shared.Stderr(v.profile, lines)
	}
	return nil
}

// Events returns the profile's transitions, beginning with the present state of
// each server whose entry is enabled and valid. The channel is closed when ctx ends or
// the System is closed. A reader that falls behind misses events, and is told how many.
// The Catalog follows an event by a moment, so [View.Changed] is the signal to read it.
func (v *View) Events(ctx context.Context) <-chan messages.Event {
	return v.tree.sys.Events.Subscribe(ctx, v.profile)
}

// Add adds a server to the profile, and returns while it connects.
func (v *View) Add(ctx context.Context, server config.Server) error {
	return v.edit(ctx, func(old *registry.Profile, cfg *config.Config) error {
		resolved := cfg.Resolve(server)
		switch {
		case resolved.Err != nil:
			return invalidConfig(&resolved)
		case old.Entry(server.Name) != nil:
			return failure.NotSent(messages.InvalidConfig, server.Name, fmt.Sprintf("profile %q already has a server of that name", v.profile),
				"Remove it first, or choose another name.")
		}
		cfg.Servers = append(cfg.Servers, resolved)
		if len(server.DependsOn) > 0 {
			if checked := &cfg.WithDefaults().Servers[len(cfg.Servers)-1]; checked.Err != nil {
				return invalidConfig(checked)
			}
		}
		return nil
	})
}

// Remove takes a server out of the profile. Unless another profile uses it, it
// stops once its running calls have finished. It fails if another server depends on it.
func (v *View) Remove(ctx context.Context, server string) error {
	return v.edit(ctx, func(old *registry.Profile, cfg *config.Config) error {
		if old.Entry(server) == nil {
			return old.UnknownServer(server)
		}
		if dependent := neededBy(cfg, server); dependent != "" {
			return failure.NotSent(messages.InvalidConfig, server, fmt.Sprintf("%q depends on it", dependent), "Remove that one first.")
		}
		cfg.Servers = slices.DeleteFunc(cfg.Servers, func(s config.Server) bool { return s.Name == server })
		return nil
	})
}

// edit changes a copy of the profile's config, and applies it.
func (v *View) edit(ctx context.Context, change func(*registry.Profile, *config.Config) error) error {
	return v.tree.editProfile(ctx, v.profile, func(old *registry.Profile) (*config.Config, error) {
		if old == nil {
			return nil, registry.UnknownProfile(v.profile)
		}
		cfg := *old.Config
		cfg.Servers = slices.Clone(cfg.Servers)
		return &cfg, change(old, &cfg)
	})
}

// Restart replaces a server's connection, and those of its instances, at no cost
// to its budget. Calls in flight fail as outcome unknown; later ones wait for the
// new connection. It also wakes a server that is idle or parked.
func (v *View) Restart(ctx context.Context, server string) error {
	return v.tree.Restart(ctx, v.newCall(messages.Request{Server: server}))
}

// Release stops the profile's instances that were started for a caller who has left. A later
// request with its ID starts new ones.
func (v *View) Release(callerID string) {
	v.tree.Release(context.Background(), v.newCall(messages.Request{Caller: messages.Caller{ID: callerID}}))
}

// Scout gets the tools of servers with "share: project" listed for a caller: it
// starts in the caller's directory each one that cannot start in the System's. With
// server not empty it does so for that one alone. It returns when each is listed or
// has failed there too, or when ctx ends.
//
// Only a host whose callers work in different directories needs it, before it shows one of them the [View.Catalog]. Calls need no such step.
func (v *View) Scout(ctx context.Context, server string, caller messages.Caller) {
	p := v.state()
	if p == nil {
		return
	}
	var running sync.WaitGroup
	for _, s := range p.Servers {
		if server != "" && server != s.Config.Name || s.Local == nil || !runsInProject(s.Config, &caller) || s.Offer.Listed() {
			continue
		}
		call := v.newCall(messages.Request{Caller: caller})
		call.Entry = s.Config
		call.Waiting()
		running.Add(1)
		v.tree.sys.Tasks.Go(func() {
			defer running.Done()
			localOf(s.Entry).listInProject(ctx, call)
		})
	}
	running.Wait()
}

// Watch subscribes to a server's resource, and returns once the server has
// agreed. Until ctx ends or the caller is released, updated gets the params of
// each notification, on one goroutine. The subscription survives restarts and
// reloads, and since each may hide a change, each counts as an update.
func (v *View) Watch(ctx context.Context, server, uri string, caller messages.Caller, updated func(params json.RawMessage)) error {
	return v.tree.Watch(ctx, v.newCall(messages.Request{Server: server, Name: uri, Caller: caller}), updated)
}
