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

	"github.com/hermes-mcp/hermes-mcp/config"
)

// stubbornGrace is what Close allows, beyond the longest teardown, for work that
// ignores its context.
const stubbornGrace = 3 * time.Second

// A System is a running supervision tree. Its methods, and those of its views,
// are safe for concurrent use. Two Systems share nothing.
type System struct {
	// View is the profile that the System was started with.
	*View

	front *actor.PID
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
	s := &System{View: &View{tree: t, profile: cfg.Profile}}
	s.close = sync.OnceValue(s.stop)
	if opts.Cluster != nil {
		opts.Cluster.Attach(member{t})
	}

	restart := actor.WithGuardian(actor.RestartingSupervisorStrategy())
	t.root = t.actors.Root.SpawnPrefix(propsOf(newRoot(t), restart), "hermes-mcp")
	f := newFront(s)
	s.front = t.actors.Root.SpawnPrefix(propsOf(f, restart, actor.WithMailbox(actor.Unbounded(leftovers{f}))), "hermes-mcp-front")
	if err := s.Apply(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Profile returns the view of a profile. While there is no such profile, its
// view lists nothing and its calls fail.
func (s *System) Profile(name string) *View {
	if name == "" {
		return s.View
	}
	return &View{tree: s.tree, profile: name}
}

// Profiles returns the names of the profiles, sorted.
func (s *System) Profiles() []string {
	return slices.Sorted(maps.Keys(s.tree.snapshot.Load().pages))
}

// Apply adds the profile that cfg names, or replaces its config. Servers whose
// identity is unchanged keep running; the others stop once their calls have
// finished. Profiles whose entries resolve to the same identity share a server.
func (s *System) Apply(ctx context.Context, cfg *config.Config) error {
	if cfg == nil {
		return errors.New("no config to apply")
	}
	cfg = cfg.WithDefaults()
	return s.tree.amend(ctx, cfg.Profile, func(*config.Config) (*config.Config, error) { return cfg, nil })
}

// RemoveProfile removes a profile, and stops the servers that only it used.
func (s *System) RemoveProfile(ctx context.Context, name string) error {
	return s.tree.amend(ctx, name, func(old *config.Config) (*config.Config, error) {
		if old == nil {
			return nil, unknownProfile(name)
		}
		return nil, nil
	})
}

// PID returns the actor to which a host's actors send [messages.Call] and
// [messages.Subscribe]. They must be in the [Options.ActorSystem].
func (s *System) PID() *actor.PID { return s.front }

// Done returns a channel that is closed when the System stops taking calls.
func (s *System) Done() <-chan struct{} { return s.tree.closing.Done() }

// Shutdown refuses new calls, gives running ones until their server's
// drain_timeout or the end of ctx, and then closes the System.
func (s *System) Shutdown(ctx context.Context) error {
	s.tree.beginClose(true)
	select {
	case <-s.tree.stopped:
	case <-ctx.Done():
	}
	return s.Close()
}

// Close fails the calls that are running, stops every server, and returns when
// their processes and our goroutines are gone. It waits no longer than the
// slowest teardown and three seconds, and then reports what would not stop.
func (s *System) Close() error { return s.close() }

func (s *System) stop() error {
	t := s.tree
	t.beginClose(false)
	limit := t.roster.Load().longestTeardown() + stubbornGrace
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()

	var err error
	select {
	case <-t.stopped:
	case <-ctx.Done():
		err = fmt.Errorf("some servers had not stopped after %v", limit)
		t.actors.Root.Stop(t.root)
	}
	t.events.close()
	// The front answers the calls that it has taken before it stops.
	t.send(s.front, closeFront{})
	if !t.tasks.wait(ctx) && err == nil {
		err = fmt.Errorf("a callback or a connection was still running after %v", limit)
	}
	t.release()
	return err
}
