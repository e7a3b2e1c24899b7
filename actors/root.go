package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/reaper"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// A child that panics again within panicWindow waits that long to be restarted.
const panicWindow = time.Second

// root supervises the reaper, the registry and the servers.
type root struct {
	tree     *tree
	profiles profiles
	servers  servers
	panicked map[string]time.Time // by child
	closing  bool
}

type (
	// A command is a change that only the root may make. See [tree.inRoot].
	command struct {
		actorsys.Quiet
		run           func(*root, actor.Context) error
		done          chan error
		evenIfClosing bool
	}
	instanceUnused struct {
		actorsys.Quiet
		of  *localServer
		ref *server.Ref
	}
	// serverEnded reports that a server has stopped and its processes are gone.
	serverEnded struct {
		actorsys.Quiet
		ref *server.Ref
	}
	shutdown struct {
		actorsys.Quiet
		mode server.StopMode
	}
)

func (m command) Abort() { m.done <- failure.ActorPanicked("", false) }

func newRoot(t *tree) *root {
	r := &root{tree: t, panicked: map[string]time.Time{}}
	r.servers = servers{
		tree: t, running: map[string]*localServer{}, stopping: map[*server.Ref]*worker.Spec{}, outlasts: map[*server.Ref][]<-chan struct{}{},
	}
	r.profiles = profiles{tree: t, servers: &r.servers, roster: registry.Roster{}, fetched: map[backend.Key]*redact.Recent{}}
	return r
}

func (r *root) Receive(ctx actor.Context) {
	defer actorsys.Guard(ctx.Message(), "the root actor", r.tree.sys)
	switch m := ctx.Message().(type) {
	case *actor.Started:
		if !r.closing {
			r.servers.reaper = reaper.Spawn(ctx, r.tree.sys)
			r.tree.registry.Spawn(ctx)
			r.profiles.bindAll(ctx)
		}
	case command:
		if r.closing && !m.evenIfClosing {
			m.done <- failure.Closed("")
		} else {
			m.done <- m.run(r, ctx)
		}
	case instanceUnused:
		r.servers.stopInstance(m.of, m.ref, server.WhenQuiet)
	case serverEnded:
		delete(r.servers.stopping, m.ref)
		delete(r.servers.outlasts, m.ref)
	case *actor.Terminated:
		delete(r.panicked, m.Who.Id)
	case shutdown:
		r.closing = true
		r.servers.removeAll()
		for ref := range r.servers.stopping {
			r.servers.stop(ref, m.mode)
		}
	case *actor.Restarting:
		// The children are about to be stopped. Started replaces them from the roster.
		r.servers.removeAll()
		return
	case *actor.Stopping:
		return
	case *actor.Stopped:
		close(r.tree.stopped)
		return
	default:
		actorsys.Unexpected(m)
	}
	// The reaper and the registry stop only after the last server.
	if r.closing && len(r.servers.stopping) == 0 {
		ctx.Stop(ctx.Self())
	}
}

// HandleFailure restarts any child that panics, and slows one that keeps at it.
func (r *root) HandleFailure(_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, _, _ any) {
	last, now := r.panicked[child.Id], time.Now()
	if now.Sub(last) > panicWindow {
		r.panicked[child.Id] = now
		supervisor.RestartChildren(child)
		return
	}
	r.panicked[child.Id] = now.Add(panicWindow)
	r.tree.sys.Tasks.Go(func() {
		wait.Sleep(r.tree.sys.Closing, panicWindow)
		supervisor.RestartChildren(child)
	})
}
