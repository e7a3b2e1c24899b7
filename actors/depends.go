package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// This file has the order in which servers start and stop.

// awaitReady returns when a server is ready and listed, or else why a call to it would fail.
func (t *tree) awaitReady(ctx context.Context, profile, name string) error {
	call := &backend.Call{Profile: profile, Request: messages.Request{Server: name}, Began: time.Now()}
	return t.withServer(ctx, call, func(s *registry.ServerState) error {
		// To wake it is to take a turn in its queue, which a long call may hold up.
		if all := s.Backend.Status(); len(all) > 0 && all[0].State == messages.Ready {
			return t.awaitOffer(ctx, call)
		}
		return t.wake(ctx, call, s)
	})
}

// awaitDependencies returns when the servers that an entry depends on are ready.
func (t *tree) awaitDependencies(ctx context.Context, profile string, entry *config.Server) error {
	// The root may still be starting the profile's servers, and the registry not know of them.
	if err := t.inRoot(ctx, func(*root, actor.Context) error { return nil }); err != nil {
		return err
	}
	if err := t.registry.Sync(ctx); err != nil {
		return err
	}
	for _, name := range entry.DependsOn {
		err := t.awaitReady(ctx, profile, name)
		if e, ok := errors.AsType[*messages.Error](err); ok {
			// Its cause is left out: a chain of them would repeat one server's stderr many times.
			return &failure.Error{Err: fmt.Errorf("it depends on %q, which is not ready (%s)", name, e.Kind), Next: fmt.Sprintf("See the status of %q.", name)}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// removeTogether removes servers, and has each outlast those of them that depend on it.
func (ss *servers) removeTogether(all []*localServer) (refs []*server.Ref) {
	dependents := map[backend.Key][]<-chan struct{}{}
	for _, local := range all {
		for _, name := range local.spec.Load().Entry.DependsOn {
			key := backend.Key{Profile: local.topic.Profiles()[0], Server: name}
			for _, ref := range local.actors() {
				dependents[key] = append(dependents[key], ref.Done())
			}
		}
	}
	for _, local := range all {
		refs = append(refs, ss.remove(local)...)
		for _, profile := range local.topic.Profiles() {
			ss.outlasts[local.shared] = append(ss.outlasts[local.shared], dependents[backend.Key{Profile: profile, Server: local.spec.Load().Entry.Name}]...)
		}
	}
	return refs
}

// stop stops a server that has been removed, once its dependents are gone.
func (ss *servers) stop(ref *server.Ref, mode server.StopMode) {
	dependents := ss.outlasts[ref]
	if len(dependents) == 0 {
		ref.Stop(mode)
		return
	}
	ss.tree.sys.Tasks.Go(func() {
		wait.All(context.Background(), dependents...)
		ref.Stop(mode)
	})
}

// stopRounds returns how many servers of a config may have to stop one after another, at most.
func stopRounds(cfg *config.Config) int {
	needed := map[string]bool{}
	for _, s := range cfg.Servers {
		for _, name := range s.DependsOn {
			needed[name] = true
		}
	}
	return 1 + len(needed)
}

// neededBy returns the name of an enabled server that depends on another, or "".
func neededBy(cfg *config.Config, name string) string {
	for _, s := range cfg.Servers {
		if !s.Disabled && s.Name != name && slices.Contains(s.DependsOn, name) {
			return s.Name
		}
	}
	return ""
}
