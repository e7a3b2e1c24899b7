package actors

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// A child that panics again within panicWindow waits that long to be restarted.
const panicWindow = time.Second

// root supervises the reaper, the registry and the servers, and keeps the roster.
type root struct {
	tree   *tree
	reaper *actor.PID
	serial int
	// shared are the servers that profiles use, by identity. leaving are those
	// that nobody uses any more, until their processes are gone.
	shared   map[string]*handle
	leaving  map[*handle]struct{}
	panicked map[string]time.Time
	closing  bool
}

type (
	// departed reports that a server has stopped and its processes are gone.
	departed struct {
		quiet
		server *handle
	}
	shutdown struct {
		quiet
		drain bool
	}
)

func newRoot(t *tree) *root {
	return &root{tree: t, shared: map[string]*handle{}, leaving: map[*handle]struct{}{}, panicked: map[string]time.Time{}}
}

func (r *root) Receive(ctx actor.Context) {
	defer r.tree.guard(ctx.Message(), "root", nil)
	switch m := ctx.Message().(type) {
	case *actor.Started:
		r.started(ctx)
	case amendment:
		m.done <- r.amend(ctx, m)
	case replan:
		m.done <- r.replan(ctx)
	case census:
		m.leaving <- r.census(m.server)
	case instanceWanted:
		m.done <- r.instance(ctx, m)
	case instanceUnused:
		r.vacate(m.server)
	case clientLeft:
		r.clientLeft(m.id)
		close(m.done)
	case departed:
		delete(r.leaving, m.server)
		delete(r.panicked, m.server.pid.Id)
		r.stopIfDone(ctx)
	case shutdown:
		r.shutdown(ctx, m.drain)
	case *actor.Restarting:
		// The children are about to be stopped. Started replaces them from the roster.
		r.dismissAll()
	case *actor.Stopped:
		close(r.tree.stopped)
	default:
		unexpected(m)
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
	r.tree.tasks.run(func() {
		select {
		case <-time.After(panicWindow):
		case <-r.tree.closing.Done():
		}
		supervisor.RestartChildren(child)
	})
}

func (r *root) started(ctx actor.Context) {
	if r.closing {
		r.stopIfDone(ctx)
		return
	}
	r.reaper = ctx.SpawnPrefix(propsOf(newReaper(r.tree)), "reaper")
	for name, p := range r.tree.roster.Load().profiles {
		r.bind(ctx, name, p.config)
	}
	r.tree.registry.Store(ctx.SpawnPrefix(propsOf(newRegistry(r.tree)), "registry"))
	r.tree.stale.Store(false)
	r.tree.refresh()
}

// dismiss moves a server and its instances to those leaving, and returns them.
func (r *root) dismiss(h *handle) []*handle {
	delete(r.shared, h.identity)
	h.dismissed.Store(true)
	all := append(slices.Collect(maps.Values(*h.instances.Swap(&map[string]*handle{}))), h)
	for _, each := range all {
		r.leaving[each] = struct{}{}
	}
	return all
}

func (r *root) dismissAll() {
	for _, h := range r.shared {
		r.dismiss(h)
	}
}

// predecessors returns the ends of the servers that h replaces.
func (r *root) predecessors(h *handle, profile string) []<-chan struct{} {
	var gone []<-chan struct{}
	for old := range r.leaving {
		if old.name == h.name && old.scope == h.scope && old.account == nil && (old.identity == h.identity || old.usedBy(profile)) {
			gone = append(gone, old.gone)
		}
	}
	return gone
}

func (r *root) spawn(ctx actor.Context, h *handle, s *config.Server, after []<-chan struct{}) {
	// A server's mailbox runs on the goroutine that finds it idle. Receive never
	// blocks, and a call is spared two wake-ups.
	inline := actor.WithDispatcher(actor.NewSynchronizedDispatcher(300))
	ctx.SpawnPrefix(propsOf(newServer(h, s, r.reaper, after), inline), fmt.Sprintf("server-%s", store.Name(s.Name)))
}

func (r *root) shutdown(ctx actor.Context, drain bool) {
	r.closing = true
	r.dismissAll()
	m := retire{patience: none}
	if drain {
		m.patience = untilDrainTimeout
	}
	for h := range r.leaving {
		h.send(m)
	}
	r.stopIfDone(ctx)
}

// stopIfDone stops the reaper and the registry only after the last server.
func (r *root) stopIfDone(ctx actor.Context) {
	if r.closing && len(r.leaving) == 0 {
		ctx.Stop(ctx.Self())
	}
}
