package actors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// closeMargin is what Close allows, beyond the longest teardown, for work that
// ignores its context.
const closeMargin = 3 * time.Second

// A System is a running supervision tree. Its methods, and those of its views,
// are safe for concurrent use. Two Systems share nothing.
type System struct {
	// View is the profile that the System was started with.
	*View

	inbox *actor.PID
	close func() error
}

// Start builds the tree and returns while its servers connect; see
// [View.WaitReady]. The context bounds only the start. An entry that cannot be
// used is no error here: its status says what is wrong.
func Start(ctx context.Context, cfg *config.Config, opts Options) (*System, error) {
	if cfg == nil {
		cfg = &config.Config{}
	}
	cfg = cfg.WithDefaults()
	t := newTree(cfg, opts)
	s := &System{View: newView(t, cfg.Profile)}
	s.close = sync.OnceValue(s.stop)

	restart := actor.WithGuardian(actor.RestartingSupervisorStrategy())
	t.root = t.sys.Root.SpawnPrefix(actorsys.Props(newRoot(t), restart), "hermes-mcp")
	in := newInbox(s)
	s.inbox = t.sys.Root.SpawnPrefix(actorsys.Props(in, restart, actor.WithMailbox(actor.Unbounded(lateCalls{in}))), "hermes-mcp-inbox")
	if err := s.Apply(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Profile returns the view of a profile. While there is no such profile, its
// view lists nothing and its calls fail. An empty name means the one that the
// System was started with.
func (s *System) Profile(name string) *View {
	if name == "" {
		return s.View
	}
	return newView(s.tree, name)
}

// Profiles returns the names of the profiles, sorted.
func (s *System) Profiles() []string {
	return slices.Sorted(maps.Keys(s.tree.registry.Snapshot().Profiles))
}

// Apply adds the profile that cfg names, or replaces its config. Servers whose
// identity is unchanged keep running; the others stop once their calls have
// finished. Profiles whose entries resolve to the same identity share a server.
func (s *System) Apply(ctx context.Context, cfg *config.Config) error {
	if cfg == nil {
		return errors.New("no config to apply")
	}
	cfg = cfg.WithDefaults()
	return s.tree.editProfile(ctx, cfg.Profile, func(*registry.Profile) (*config.Config, error) { return cfg, nil })
}

// RemoveProfile removes a profile, and stops the servers that only it used.
func (s *System) RemoveProfile(ctx context.Context, name string) error {
	return s.tree.editProfile(ctx, name, func(old *registry.Profile) (*config.Config, error) {
		if old == nil {
			return nil, registry.UnknownProfile(name)
		}
		return nil, nil
	})
}

// Release is [View.Release] in every profile. Its receiver is a value, as that of a method of View is.
func (s System) Release(callerID string) {
	for _, name := range s.Profiles() {
		s.Profile(name).Release(callerID)
	}
}

// PID returns the actor to which a host's actors send [messages.Call] and
// [messages.Subscribe]. They must be in the [Options.ActorSystem].
func (s *System) PID() *actor.PID { return s.inbox }

// Nodes returns the nodes of the System's cluster by name, or nil if it is in none.
func (s *System) Nodes() []messages.Node {
	if placer := s.tree.opts.Cluster; placer != nil {
		return placer.Nodes()
	}
	return nil
}

// Done returns a channel that is closed when the System stops taking calls.
func (s *System) Done() <-chan struct{} { return s.tree.sys.Closing.Done() }

// Shutdown refuses new calls, gives running ones until their server's
// drain_timeout or the end of ctx, and then closes the System.
func (s *System) Shutdown(ctx context.Context) error {
	s.beginClose(server.AfterDrainTimeout)
	select {
	case <-s.tree.stopped:
	case <-ctx.Done():
	}
	return s.Close()
}

// Close fails the calls that are running, stops every server, and returns when
// their processes and our goroutines are gone. It waits no longer than the
// slowest teardown, once for each step of depends_on, and three seconds. It then reports what would not stop.
func (s *System) Close() error { return s.close() }

func (s *System) stop() error {
	t := s.tree
	s.beginClose(server.Now)
	limit := s.longestTeardown() + closeMargin
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()

	var err error
	select {
	case <-t.stopped:
	case <-ctx.Done():
		err = fmt.Errorf("some servers had not stopped after %v", limit)
		t.sys.Root.Stop(t.root)
	}
	t.sys.Events.Close()
	// The inbox answers the calls that it has taken before it stops.
	t.sys.Send(s.inbox, closeInbox{})
	if !t.sys.Tasks.Wait(ctx) && err == nil {
		err = fmt.Errorf("a callback or a connection was still running after %v", limit)
	}
	t.closeHistory()
	t.sys.Close()
	return err
}

func (s *System) beginClose(mode server.StopMode) {
	s.tree.sys.BeginClosing()
	s.tree.sys.Send(s.tree.root, shutdown{mode: mode})
}

func (s *System) longestTeardown() time.Duration {
	// A server that was removed a moment ago is in no profile, and is still ending.
	longest := closeMargin
	for _, p := range s.tree.registry.Snapshot().Profiles {
		rounds := stopRounds(p.Config)
		for _, e := range p.Entries {
			longest = max(longest, time.Duration(rounds)*(max(e.Config.Policy.StdinGrace, 0)+max(e.Config.Policy.TermGrace, 0)))
		}
	}
	return longest
}
