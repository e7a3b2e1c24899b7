package actors

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

// A watchdog that dies is replaced at once, then after a pause that doubles
// between these bounds for as long as they keep dying.
const (
	watchdogPause    = 100 * time.Millisecond
	watchdogMaxPause = 30 * time.Second
)

// reaper keeps every child's process group covered by the watchdog, which ends
// them if this process dies. A restart keeps the groups and the watchdog.
type reaper struct {
	tree *tree
	// prefix begins the marker in each child's environment.
	prefix string
	spawns int
	groups map[int]struct{}

	// watchdog is nil before the first spawn, and while it is being replaced.
	watchdog *proc.Watchdog
	// minding is true once a goroutine keeps a watchdog running.
	minding bool
	// waiting are the spawns that want a watchdog first. Once there has been one
	// try, none waits: a watchdog that cannot start never fails a connection.
	waiting []chan<- string
	tried   bool

	life context.Context
	end  context.CancelFunc
}

type (
	// spawning asks for the marker of a child that is about to start.
	spawning struct {
		quiet
		marker chan<- string
	}
	// cover and uncover bracket the life of a child's process group.
	cover struct {
		quiet
		pid int
	}
	uncover struct {
		quiet
		pid int
	}
	// watchdogIs reports the current watchdog, or that there is none.
	watchdogIs struct {
		quiet
		watchdog *proc.Watchdog
	}
)

func newReaper(t *tree) *reaper {
	r := &reaper{tree: t, prefix: proc.NewMarkerPrefix(), groups: map[int]struct{}{}}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func (r *reaper) Receive(ctx actor.Context) {
	defer r.tree.guard(ctx.Message(), "reaper", nil)
	switch m := ctx.Message().(type) {
	case spawning:
		r.waiting = append(r.waiting, m.marker)
		if !r.minding {
			r.minding = true
			self := ctx.Self()
			r.tree.tasks.run(func() { r.mind(self) })
		}
		r.admit()
	case cover:
		r.groups[m.pid] = struct{}{}
		if r.watchdog != nil {
			r.watchdog.Register(m.pid)
		}
	case uncover:
		delete(r.groups, m.pid)
		if r.watchdog != nil {
			r.watchdog.Unregister(m.pid)
		}
	case watchdogIs:
		if r.watchdog, r.tried = m.watchdog, true; r.watchdog != nil {
			for pid := range r.groups {
				r.watchdog.Register(pid)
			}
		}
		r.admit()
	case *actor.Stopping:
		r.end()
	default:
		unexpected(m)
	}
}

func (r *reaper) admit() {
	if !r.tried {
		return
	}
	for _, marker := range r.waiting {
		r.spawns++
		marker <- r.prefix + "." + strconv.Itoa(r.spawns)
	}
	r.waiting = nil
}

// mind keeps one watchdog running until the reaper stops. It runs outside the
// actor, and reads only what never changes.
func (r *reaper) mind(self *actor.PID) {
	t := r.tree
	var pause time.Duration
	for {
		began := time.Now()
		watchdog, err := proc.StartWatchdog(r.prefix)
		t.send(self, watchdogIs{watchdog: watchdog})
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			return
		case err != nil && pause == 0:
			t.log.Warn().Err(err).Msg("no watchdog: if this process is killed, its servers may outlive it")
		case err == nil:
			died := awaitAll(r.life, watchdog.Done())
			watchdog.Close()
			if !died {
				return
			}
			t.send(self, watchdogIs{})
			t.log.Warn().Msg("the watchdog died; starting another")
		}
		if time.Since(began) > watchdogMaxPause {
			pause = 0
		}
		select {
		case <-time.After(pause):
		case <-r.life.Done():
			return
		}
		pause = min(max(2*pause, watchdogPause), watchdogMaxPause)
	}
}
