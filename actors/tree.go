package actors

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/process/osv"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/startgate"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A tree is what the actors of one System, and its callers, have in common. Each
// field is immutable or safe for concurrent use.
type tree struct {
	opts   Options
	log    zerolog.Logger
	actors *actor.ActorSystem
	root   *actor.PID
	first  string // the profile that the System started with

	tasks     tasks
	events    hub
	discovery *startgate.Gate
	malware   *osv.Checker
	sweeper   proc.Sweeper
	callbacks questions.Answerer

	// The root publishes the roster, and the registry turns it into the snapshot.
	roster   atomic.Pointer[roster]
	snapshot atomic.Pointer[snapshot]
	registry atomic.Pointer[actor.PID]
	stale    atomic.Bool

	// closing ends when the System stops taking calls, and stopped is closed
	// when the root has stopped.
	closing     context.Context
	markClosing context.CancelFunc
	stopped     chan struct{}
}

func newTree(cfg *config.Config, opts Options) *tree {
	t := &tree{
		opts: opts, log: opts.Logger, actors: opts.ActorSystem, first: cfg.Profile,
		callbacks: questions.Typed(opts.Elicit, opts.Sample),
		stopped:   make(chan struct{}),
	}
	if t.actors == nil {
		t.actors = newActorSystem(t.log)
	}
	state := t.stateDir(cfg)
	t.discovery = startgate.New(cfg.Discovery, under(state, "discovery.lock"))
	t.malware = osv.New(osv.FromEnv(osv.Options{CacheFile: under(state, "cache", "osv.json"), Client: opts.HTTPClient, Log: t.log}))
	t.closing, t.markClosing = context.WithCancel(context.Background())
	t.roster.Store(&roster{})
	t.snapshot.Store(&snapshot{changed: make(chan struct{})})
	return t
}

// newActorSystem returns the actor system of a host that brings none.
func newActorSystem(logger zerolog.Logger) *actor.ActorSystem {
	log := slog.New(zerolog.NewSlogHandler(logger.Level(max(logger.GetLevel(), zerolog.WarnLevel))))
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return log }))
	// The stream's subscribers only log restarts, which we report ourselves, and
	// dead letters, on a goroutine that would outlive Close.
	system.EventStream = eventstream.NewEventStream()
	// The table of actors is made for millions. Its empty buckets would be most of our heap.
	table := system.ProcessRegistry.LocalPIDs
	for _, bucket := range table.LocalPIDs[1:] {
		if !bucket.IsEmpty() {
			table.LocalPIDs[0].MSet(bucket.Items())
		}
	}
	table.LocalPIDs = slices.Clone(table.LocalPIDs[:1])
	return system
}

// release frees what newTree made.
func (t *tree) release() {
	if t.opts.ActorSystem == nil {
		t.actors.Shutdown()
	}
}

func (t *tree) beginClose(drain bool) {
	t.markClosing()
	t.send(t.root, shutdown{drain: drain})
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

func (t *tree) style() catalog.Style {
	if t.opts.Gateway {
		return catalog.Gateway
	}
	return catalog.Host
}

// A message is what the tree's own actors send. One that finds its actor gone is
// normal, and may hold secrets, so it stays out of the dead-letter log.
type message interface{ IgnoreDeadLetterLogging() }

// quiet makes a type a message.
type quiet struct{}

func (quiet) IgnoreDeadLetterLogging() {}

// An awaited message has a sender who must hear of it if its actor panics.
type awaited interface{ abort() }

func (t *tree) send(to *actor.PID, m message) { t.actors.Root.Send(to, m) }

// propsOf keeps one value across restarts, so an actor decides for itself, on
// Restarting, what to forget.
func propsOf(a actor.Actor, opts ...actor.PropsOption) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return a }, opts...)
}

// unexpected handles what an actor has no case for. Only the tree talks to these
// actors, so anything but a lifecycle message is a bug, and crashes the actor.
func unexpected(msg any) {
	switch msg.(type) {
	case *actor.Started, *actor.Restarting, *actor.Stopping, *actor.Stopped, *actor.Terminated:
	default:
		panic(fmt.Sprintf("unexpected message %T", msg))
	}
}

// guard is deferred by every Receive. It reports a panic with its stack, which
// the mailbox would drop, and passes it on to the supervisor. h may be nil.
func (t *tree) guard(msg any, name string, h *handle) {
	r := recover()
	if r == nil {
		return
	}
	ev := messages.Event{Time: time.Now(), Kind: messages.Panicked, Cause: fmt.Sprintf("the %s actor panicked: %v", name, r)}
	if h != nil {
		ev.Server, ev.Instance, ev.Cause = h.name, h.scope, h.redact(ev.Cause)
	}
	t.log.Error().Str("server", ev.Server).Bytes("stack", debug.Stack()).Msg(ev.Cause)
	t.events.publish(h, ev)

	switch msg := msg.(type) {
	case *actor.Restarting, *actor.Stopping, *actor.Stopped:
		return // A panic here would undo the stop, or restart for ever.
	case awaited:
		msg.abort()
	}
	panic(ev.Cause)
}
