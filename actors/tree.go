package actors

import (
	"context"
	"path/filepath"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/process/osv"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/startgate"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/tracing"
	"github.com/hermes-mcp/hermes-mcp/internal/util/slogbridge"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// A tree is what the actors of one System, and its callers, have in common. Each field is
// immutable or safe for concurrent use.
type tree struct {
	*pipeline
	opts Options
	// first is the profile that the System started with.
	first   string
	workers *worker.Env
	budget  *budget.Budget
	history *history.Recorder // nil unless one is kept
	root    *actor.PID
	// stopped is closed when the root has stopped.
	stopped chan struct{}
}

func newTree(cfg *config.Config, opts Options) *tree {
	sys := actorsys.New(opts.ActorSystem, slogbridge.Or(opts.Slog, opts.Logger))
	t := &tree{opts: opts, first: cfg.Profile, stopped: make(chan struct{})}
	t.pipeline = &pipeline{
		sys: sys, registry: registry.New(sys, t.Style()),
		approve: opts.Approve, answer: questions.Typed(opts.Elicit, opts.Sample), stateDir: t.stateDir,
		tracer: tracing.New(opts.TracerProvider),
	}
	t.use(opts.Middleware)
	t.startHistory()
	state := t.stateDir(cfg)
	t.budget = budget.New(cfg.Gateway.MaxClientBytes, cfg.Gateway.MaxTotalBytes)
	t.budget.Dir = under(state, "cache") // The system's temporary directory is often in memory.
	t.workers = &worker.Env{
		Sys: sys, Dial: opts.Dial, HTTPClient: opts.HTTPClient, Inspect: opts.Inspect,
		AwaitDependencies: t.awaitDependencies,
		StartGate:         startgate.New(cfg.Discovery, under(state, "discovery.lock")),
		Malware:           osv.New(osv.FromEnv(osv.Options{CacheFile: under(state, "cache", "osv.json"), Client: opts.HTTPClient, Log: sys.Log})),
	}
	return t
}

// stateDir returns where a profile's state is kept, or "" for nowhere.
func (t *tree) stateDir(cfg *config.Config) string {
	switch {
	case t.opts.StateDir == "":
		return under(cfg.Home, "hermes-mcp")
	case cfg.Profile == t.first:
		return t.opts.StateDir
	default:
		return under(t.opts.StateDir, "profiles", store.Name(cfg.Profile))
	}
}

// under joins a path, unless there is no directory to put it in.
func under(dir string, elem ...string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, filepath.Join(elem...))
}

// inRoot runs f in the root's mailbox, and returns its error.
func (t *tree) inRoot(ctx context.Context, f func(*root, actor.Context) error) error {
	if ctx.Err() != nil {
		return failure.Cancelled(ctx, "", true)
	}
	m := command{run: f, done: make(chan error, 1)}
	t.sys.Send(t.root, m)
	select {
	case err := <-m.done:
		return err
	case <-ctx.Done():
		return failure.Cancelled(ctx, "", true)
	case <-t.sys.Closing.Done():
		return failure.Closed("")
	}
}

// editProfile replaces a profile's config, and returns when callers can see the change. A
// nil config is no profile.
func (t *tree) editProfile(ctx context.Context, name string, edit func(old *registry.Profile) (*config.Config, error)) error {
	err := t.inRoot(ctx, func(r *root, parent actor.Context) error {
		cfg, err := edit(r.profiles.roster[name])
		if err == nil {
			r.profiles.rememberSecrets(name, cfg)
			r.profiles.bind(parent, name, cfg)
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.registry.Sync(ctx)
}

// Replan implements [backend.Tree].
func (t *tree) Replan(ctx context.Context) error {
	err := t.inRoot(ctx, func(r *root, parent actor.Context) error {
		r.profiles.bindAll(parent)
		return nil
	})
	if err != nil {
		return err
	}
	return t.registry.Sync(ctx)
}

// AwaitStopped implements [backend.Tree].
func (t *tree) AwaitStopped(ctx context.Context, name string) {
	var stopping []*server.Ref
	m := command{evenIfClosing: true, done: make(chan error, 1), run: func(r *root, _ actor.Context) error {
		stopping = r.servers.stoppingUnderLease(name)
		return nil
	}}
	t.sys.Send(t.root, m)
	select {
	case <-m.done:
	case <-t.stopped:
		return
	}
	defer context.AfterFunc(ctx, func() {
		for _, ref := range stopping {
			ref.Stop(server.Now)
		}
	})()
	for _, ref := range stopping {
		<-ref.Done()
	}
}

// Publish implements [backend.Tree].
func (t *tree) Publish(offers map[backend.Key]backend.Offer) { t.registry.OfferRemote(offers) }

// Style implements [backend.Tree].
func (t *tree) Style() catalog.Style {
	if t.opts.Gateway {
		return catalog.Gateway
	}
	return catalog.Host
}

// Budget implements [backend.Tree].
func (t *tree) Budget() *budget.Budget { return t.budget }

// Offer implements [backend.Tree].
func (t *tree) Offer(k backend.Key) (backend.Offer, bool) {
	s, err := t.registry.Snapshot().Find(k.Profile, k.Server)
	if err != nil {
		return backend.Offer{}, false
	}
	return s.Latest, s.Local != nil
}
