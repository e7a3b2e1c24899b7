package actors

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// server is the actor of one MCP server. It queues the calls, supervises the
// connection, and does what its lifecycle machine decides.
type server struct {
	*handle
	config  *config.Server
	reaper  *actor.PID
	actor   actor.Context
	machine *lifecycle.Machine
	// now is read once for each message.
	now time.Time

	// link is the current connection, or the attempt at one, or nil.
	link *link
	// ending are the links and predecessors that may still have processes.
	ending []<-chan struct{}
	memory transports.Memory
	// fault is why the last connection ended, until another is proven.
	fault   *failure.Error
	listing *catalog.Listing
	loan    loan

	calls    calls
	relist   relist
	watchers map[string][]*watcher
	lapsed   lapsed
	journal  journal

	// One timer serves every deadline. It may fire early, never late.
	timer *time.Timer
	armed time.Time

	retiring bool
	stopBy   time.Time
	// life bounds the goroutines that serve the actor and not one connection.
	life           context.Context
	end            context.CancelFunc
	stopLoginWatch context.CancelFunc
}

// patience is how long a retiring server waits for its running calls.
type patience uint8

const (
	none patience = iota
	untilDrainTimeout
	untilDone
)

type (
	// begin starts the lifecycle, once the cache has been read.
	begin struct {
		quiet
		cached *catalog.Listing
	}
	tick        struct{ quiet }
	restart     struct{ quiet }
	reconfigure struct {
		quiet
		server *config.Server
	}
	retire struct {
		quiet
		patience patience
	}
)

func newServer(h *handle, cfg *config.Server, reaper *actor.PID, after []<-chan struct{}) *server {
	now := time.Now()
	s := &server{handle: h, config: cfg, reaper: reaper, ending: after, watchers: map[string][]*watcher{}}
	s.machine = lifecycle.New(now, s.rules(), rand.Float64)
	s.calls.usedAt = now
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

func (s *server) rules() lifecycle.Rules {
	opts := &s.tree.opts
	return lifecycle.RulesFor(s.config, lifecycle.Role{Gateway: opts.Gateway, OneShot: opts.OneShot, Instance: s.base != nil})
}

// reconfigure takes over what may differ between entries of one identity.
func (s *server) reconfigure(entry *config.Server) {
	own := *s.config
	own.Policy, own.Lazy, own.Parallel, own.Source = entry.Policy, entry.Lazy, entry.Parallel, entry.Source
	s.config = &own
	s.machine.SetRules(s.rules())
}

func (s *server) Receive(ctx actor.Context) {
	defer s.tree.guard(ctx.Message(), "server", s.handle)
	s.actor, s.now = ctx, time.Now()
	switch m := ctx.Message().(type) {
	case *call:
		s.enqueue(m)
	case *replied:
		s.replied((*call)(m))
	case *abandoned:
		s.abandoned((*call)(m))
	case *answered:
		s.answered((*call)(m))
	case asked:
		s.asked(m)
	case notified:
		s.notified(m)
	case listsChanged:
		s.listsChanged(m.link)
	case watch:
		s.watch(m.watcher)
	case unwatch:
		s.unwatch(m.watcher)
	case renew:
		s.renew(m.uri)

	case tick:
		s.tick()
	case begin:
		if s.listing == nil {
			s.setListing(m.cached)
		}
		s.step(lifecycle.Event{Kind: lifecycle.Start, Listed: s.listing != nil})
	case lent:
		s.borrow(m.listing)
	case established:
		s.established(m)
	case linkFailed:
		if s.link != nil && s.link.pid.Equal(m.child) {
			s.failed(m.err)
		}
	case probed:
		s.probed(m)
	case restart:
		s.restart()
	case reconfigure:
		s.reconfigure(m.server)
	case retire:
		s.retire(m.patience)

	case *actor.Started:
		s.started()
	case *actor.Restarting:
		s.recover()
		return
	case *actor.Stopping:
		s.stop()
		return
	default:
		unexpected(m)
		return
	}
	s.settle()
}

func (s *server) started() {
	if s.pid != nil {
		return // A restart keeps the machine, so that panics use up its budget.
	}
	s.pid = s.actor.Self()
	h, life, predecessors := s.handle, s.life, s.ending
	h.tree.tasks.run(func() {
		cached := h.offer.Load().listing // from the node that it has moved from
		if cached == nil {
			cached, _ = h.cache.Load(h.name, h.identity, time.Now())
		}
		if awaitAll(life, predecessors...) {
			h.send(begin{cached: cached})
		}
	})
}

// settle follows every message: it moves the queue on, and sets the timer.
func (s *server) settle() {
	if s.life.Err() != nil {
		return
	}
	s.pump()
	if s.retiring && (!s.calls.running() || lifecycle.Due(s.now, s.stopBy)) {
		s.actor.Stop(s.pid)
		return
	}
	s.arm(s.machine.Deadline())
	s.load.queued.Store(int64(len(s.calls.queue)))
	s.load.inFlight.Store(int64(len(s.calls.inFlight)))
}

// step gives the machine an event, and carries out what it decides.
func (s *server) step(ev lifecycle.Event) {
	for _, effect := range s.machine.Step(s.now, ev) {
		switch effect.Kind {
		case lifecycle.Connect:
			s.connect()
		case lifecycle.Disconnect:
			s.disconnect(false)
		case lifecycle.Retire:
			s.disconnect(true)
		case lifecycle.Probe:
			s.probe(effect)
		case lifecycle.Announce:
			s.announce(effect.Event, effect.Condition)
			s.armForCalls()
		}
	}
}

func (s *server) retire(p patience) {
	s.retiring = true
	switch p {
	case none:
		s.stopBy = s.now
	case untilDrainTimeout:
		s.stopBy = lifecycle.Earliest(s.stopBy, s.now.Add(max(s.config.Policy.DrainTimeout, 0)))
	case untilDone:
	}
	s.arm(s.stopBy)
}

// recover follows a panic. Whatever was under way is in doubt, so the calls fail
// and the connection is replaced.
func (s *server) recover() {
	s.armed = time.Time{}
	s.send(tick{})
	if c := s.calls.inHand; c != nil {
		c.abort()
	}
	s.failAll(func(sent bool) error { return crashedWith(s.name, sent) })
	if l := s.link; l != nil {
		// Proto.Actor is about to stop the child. The machine hears of it after that.
		s.send(linkFailed{child: l.pid, err: errors.New("its actor panicked")})
	} else if s.machine.Condition().State == messages.Connecting {
		s.send(restart{}) // The panic came between the decision and the deed.
	}
}

func (s *server) stop() {
	h := s.handle
	defer func() {
		close(h.stopped)
		ending := s.ending
		h.tree.tasks.run(func() {
			awaitAll(context.Background(), ending...)
			h.stderr.Close()
			close(h.gone)
			h.tree.send(h.tree.root, departed{server: h})
		})
	}()
	s.end()
	s.endTrial()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.failAll(func(sent bool) error {
		if !sent {
			return errMoved
		}
		return stoppedMidCall(s.name)
	})
	s.step(lifecycle.Event{Kind: lifecycle.Stop})
	s.load.queued.Store(0)
	s.load.inFlight.Store(0)
}
