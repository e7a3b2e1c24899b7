package server

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

type (
	// begin starts the lifecycle, once the cache has been read.
	begin struct {
		actorsys.Quiet
		cached *catalog.Listing
	}
	flush struct {
		actorsys.Quiet
		done chan struct{}
	}
	// needed ends the wait of a server that starts on demand.
	needed  struct{ actorsys.Quiet }
	tick    struct{ actorsys.Quiet }
	restart struct{ actorsys.Quiet }
	// roomMade says that a client whose calls were held back has read its results.
	roomMade struct{ actorsys.Quiet }
	stop     struct {
		actorsys.Quiet
		mode StopMode
	}
)

// server is the actor. It hands each message to the part that it concerns.
type server struct {
	ref  *Ref
	spec *worker.Spec
	// now is read once for each message.
	now time.Time
	// ctx bounds the goroutines that serve the actor and not one worker.
	ctx    context.Context
	cancel context.CancelFunc
	timer  timer

	calls         dispatcher
	workers       supervisor
	entries       entries
	usage         usage
	lists         lists
	subscriptions subscriptions
	reporter      reporter

	// begun says that the cache has been read, and needed that a caller wants the lists.
	begun, needed bool
	// stopping is set by Stop, and stopBy is when it gives up on the running calls.
	stopping bool
	stopBy   time.Time
}

func newServer(ref *Ref) *server {
	s := &server{ref: ref, spec: applied(ref.opts.Spec), now: time.Now()}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.calls = dispatcher{s: s}
	s.entries = entries{s: s, after: ref.opts.After}
	s.usage = usage{s: s, usedAt: s.now}
	s.workers = supervisor{s: s, machine: lifecycle.New(s.now, s.rules(), rand.Float64)}
	s.lists = lists{s: s}
	s.subscriptions = subscriptions{s: s, watchers: map[string][]*watcher{}}
	s.reporter = reporter{s: s, warnings: worker.NewWarningLog(ref.log, ref.opts.Env.Inspect.Warned), offer: backend.Offer{Listing: ref.opts.Listing, Starting: !ref.opts.Role.OnDemand, Deferred: ref.opts.Role.OnDemand}}
	return s
}

// applied returns a spec with the limits that hold for its kind of session.
func applied(spec *worker.Spec) *worker.Spec {
	if spec.Session == nil {
		return spec
	}
	own := *spec
	entry, _ := spec.Entry.Transparent()
	own.Entry = &entry
	return &own
}

func (s *server) rules() lifecycle.Rules { return lifecycle.RulesFor(s.spec.Entry, s.ref.opts.Role) }

func (s *server) policy() *config.Policy { return &s.spec.Entry.Policy }

func (s *server) Receive(ctx actor.Context) {
	defer actorsys.Guard(ctx.Message(), "the server actor", s.ref)
	s.now = time.Now()
	switch m := ctx.Message().(type) {
	case *call:
		s.calls.enqueue(m)
	case *replied:
		s.calls.replied((*call)(m))
	case *abandoned:
		s.calls.abandoned((*call)(m))
	case *answered:
		s.calls.answered((*call)(m))

	case *detached:
		m.background = true
	case worker.Notified:
		s.workers.find(m.Worker).notified(s.now, m)
	case worker.Connected:
		s.workers.onConnected(m)
	case worker.Failed:
		s.workers.failed(s.workers.find(m.Worker), m.Err)
	case worker.Probed:
		s.workers.probed(m)
	case worker.Measured:
		s.workers.measured(m)
	case worker.Asked:
		s.workers.find(m.Worker).asked(s.now, m)
	case worker.Logged:
		s.workers.find(m.Worker).logged(s.now, m)
	case worker.Updated:
		s.subscriptions.updated(m.Params)
	case worker.ListsChanged:
		s.lists.schedule()

	case watch:
		s.subscriptions.add(m.watcher)
	case unwatch:
		s.subscriptions.remove(m.watcher)
	case adoptListing:
		s.lists.adopt(m.listing)
	case flush:
		close(m.done)
	case begin:
		if s.spec.Identity == s.ref.opts.Spec.Identity {
			s.lists.setCached(m.cached)
		}
		s.begun = true
		s.start()
	case attend:
		s.usage.note(m.client)
	case needed:
		s.needed = true
		s.start()
	case tick:
		s.tick()
	case restart:
		s.workers.restart()
	case reconfigure:
		s.entries.reconfigure(m.entry)
	case newEntry:
		s.entries.change(m)
	case entryChecked:
		s.entries.checked(m)
	case entryTaken:
		s.entries.replaceOthers()
	case roomMade:
	case stop:
		s.beginStop(m.mode)

	case *actor.Started:
		s.started(ctx.Self())
	case *actor.Restarting:
		s.recoverFromPanic()
		return
	case *actor.Stopping:
		s.stop()
		return
	default:
		actorsys.Unexpected(m)
		return
	}
	s.afterMessage(ctx)
}

// afterMessage moves the queue on, sets the timer and publishes the figures.
func (s *server) afterMessage(ctx actor.Context) {
	if s.ctx.Err() != nil {
		return
	}
	s.calls.sendQueued()
	s.subscriptions.followSession()
	if s.stopping && (!s.workers.hasCalls() || lifecycle.Due(s.now, s.stopBy)) {
		ctx.Stop(ctx.Self())
		return
	}
	s.wakeAt(lifecycle.Earliest(s.workers.machine.Deadline(), s.usage.deadline()))
	s.publishLoad()
}

func (s *server) publishLoad() {
	l := &s.calls.load
	l.queued, l.inFlight, l.waitingFor = s.calls.queue.Len(), s.workers.inFlight(), s.reporter.waitingFor()
	l.idleSince, l.clients = s.usage.idleSince(), s.usage.clients
	s.ref.publish(func(p *published) { p.load = *l })
}

func (s *server) started(self *actor.PID) {
	if s.ref.pid != nil {
		return // A restart keeps the machine, so that panics use up its budget.
	}
	s.ref.pid = self
	ref, ctx := s.ref, s.ctx
	ref.sys.Tasks.Go(func() {
		spec, cached := ref.opts.Spec, ref.opts.Listing
		if cached == nil {
			cached = spec.Cached()
		}
		if wait.All(ctx, ref.opts.After...) {
			ref.Send(begin{cached: cached})
		}
	})
}

func (s *server) start() {
	switch session := s.spec.Session; {
	case !s.begun:
		s.reporter.sendOffer(s.workers.machine.Condition())
	case s.ref.opts.Role.OnDemand && !s.needed:
		s.workers.step(lifecycle.Event{Kind: lifecycle.Defer})
	default:
		listed := s.lists.listing != nil && !s.lists.adopted || session != nil && session.Established()
		s.workers.step(lifecycle.Event{Kind: lifecycle.Start, Listed: listed})
	}
}

// A timer serves every deadline of one server. It may fire early, never late.
type timer struct {
	*time.Timer
	at time.Time
}

// wakeAt makes sure of a tick at or before the deadline. The zero time means never.
func (s *server) wakeAt(deadline time.Time) {
	t := &s.timer
	if deadline.IsZero() || !t.at.IsZero() && !deadline.Before(t.at) || s.ctx.Err() != nil {
		return
	}
	t.at = deadline
	if ref := s.ref; t.Timer == nil {
		t.Timer = time.AfterFunc(deadline.Sub(s.now), func() { ref.Send(tick{}) })
		return
	}
	t.Reset(deadline.Sub(s.now))
}

func (s *server) tick() {
	s.timer.at = time.Time{}
	s.workers.step(lifecycle.Event{Kind: lifecycle.Tick})
	s.calls.expire()
	s.lists.tick()
	s.subscriptions.tick()
	s.entries.tick()
	s.usage.tick()
	s.wakeAt(lifecycle.Earliest(s.calls.nextDeadline(), s.stopBy, s.lists.dueAt, s.subscriptions.retryAt, s.entries.retryAt))
}

func (s *server) beginStop(mode StopMode) {
	s.stopping = true
	switch mode {
	case Now:
		s.stopBy = s.now
	case AfterDrainTimeout:
		s.stopBy = lifecycle.Earliest(s.stopBy, s.now.Add(max(s.policy().DrainTimeout, 0)))
	case Released:
		s.ref.released = true
	case WhenQuiet:
	}
	s.wakeAt(s.stopBy)
}

// recoverFromPanic fails the calls and replaces the worker, since whatever was under way
// is in doubt.
func (s *server) recoverFromPanic() {
	s.timer.at = time.Time{}
	s.ref.Send(tick{})
	for _, w := range s.workers.all {
		s.ref.Send(worker.Failed{Report: worker.Report{Worker: w.Worker}, Err: errors.New("its actor panicked")})
	}
	if s.workers.replica(0).current == nil && s.workers.machine.Condition().State == messages.Connecting {
		// The machine is Connecting but no worker was started, so ask for one again.
		s.ref.Restart()
	}
	s.calls.failAll(func(sent bool) error { return failure.ActorPanicked(s.ref.name, sent) })
}

func (s *server) stop() {
	ref := s.ref
	defer func() {
		close(ref.stopped)
		for _, w := range s.workers.all {
			w.Stop()
		}
		ending, stderr := append(s.workers.dones(), ref.opts.After...), s.spec.Stderr
		ref.sys.Tasks.Go(func() {
			wait.All(context.Background(), ending...)
			stderr.Close()
			close(ref.done)
			ref.opts.Ended(ref)
		})
	}()
	s.cancel()
	s.reporter.markTried()
	if s.timer.Timer != nil {
		s.timer.Stop()
	}
	s.calls.failAll(func(sent bool) error {
		if !sent {
			return backend.ErrMoved
		}
		return failure.MayHaveRun(messages.OutcomeUnknown, ref.name, "the server was stopped while the call was running")
	})
	s.workers.step(lifecycle.Event{Kind: lifecycle.Stop})
	s.publishLoad()
}
