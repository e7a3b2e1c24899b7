// Package reaper is the actor that keeps every child's process group registered with the
// watchdog: a process of its own, which ends those groups if this one dies.
package reaper

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// A Ref is the address of a reaper.
type Ref struct {
	sys *actorsys.System
	pid *actor.PID
}

// Spawn starts a reaper as a child of the actor that parent belongs to.
func Spawn(parent actor.Context, sys *actorsys.System) Ref {
	r := &reaper{sys: sys, prefix: proc.NewMarkerPrefix(), groups: map[int]struct{}{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return Ref{sys, parent.SpawnPrefix(actorsys.Props(r), "reaper")}
}

// Marker returns what to mark the environment of a new child with, once there is a
// watchdog or the first attempt to start one has failed.
func (r Ref) Marker(ctx context.Context) (string, error) {
	reply := make(chan string, 1)
	r.sys.Send(r.pid, markerWanted{reply: reply})
	select {
	case marker := <-reply:
		return marker, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Register has a process group ended if this process dies before Unregister.
func (r Ref) Register(pid int) { r.sys.Send(r.pid, register{pid: pid}) }

// Unregister undoes Register.
func (r Ref) Unregister(pid int) { r.sys.Send(r.pid, unregister{pid: pid}) }

type (
	markerWanted struct {
		actorsys.Quiet
		reply chan<- string
	}
	register struct {
		actorsys.Quiet
		pid int
	}
	unregister      register
	watchdogChanged struct {
		actorsys.Quiet
		watchdog *proc.Watchdog // nil if there is none
	}
)

// reaper keeps its groups and its watchdog across a restart.
type reaper struct {
	sys *actorsys.System
	// prefix begins every marker.
	prefix  string
	markers int
	groups  map[int]struct{}

	// watchdog is nil before the first child, and while it is being replaced.
	watchdog *proc.Watchdog
	// waiting want a marker, and get it after the first attempt to start a watchdog.
	waiting []chan<- string
	tried   bool

	ctx    context.Context
	cancel context.CancelFunc
}

func (r *reaper) Receive(ctx actor.Context) {
	defer actorsys.Guard(ctx.Message(), "the reaper actor", r.sys)
	switch m := ctx.Message().(type) {
	case markerWanted:
		if self := ctx.Self(); !r.tried && r.waiting == nil {
			r.sys.Tasks.Go(func() { r.keepWatchdog(self) })
		}
		r.waiting = append(r.waiting, m.reply)
		r.giveMarkers()
	case register:
		r.groups[m.pid] = struct{}{}
		if r.watchdog != nil {
			r.watchdog.Register(m.pid)
		}
	case unregister:
		delete(r.groups, m.pid)
		if r.watchdog != nil {
			r.watchdog.Unregister(m.pid)
		}
	case watchdogChanged:
		r.watchdog, r.tried = m.watchdog, true
		if r.watchdog != nil {
			for pid := range r.groups {
				r.watchdog.Register(pid)
			}
		}
		r.giveMarkers()
	case *actor.Stopping:
		r.cancel()
	default:
		actorsys.Unexpected(m)
	}
}

func (r *reaper) giveMarkers() {
	if !r.tried {
		return
	}
	for _, reply := range r.waiting {
		r.markers++
		reply <- r.prefix + "." + strconv.Itoa(r.markers)
	}
	r.waiting = nil
}

// keepWatchdog keeps one watchdog running until the reaper stops. It runs outside the
// actor, and reads only fields that never change.
func (r *reaper) keepWatchdog(self *actor.PID) {
	retry := backoff.Backoff{Immediate: true, First: 100 * time.Millisecond, Limit: 30 * time.Second, ResetAfter: 30 * time.Second}
	for {
		began := time.Now()
		watchdog, err := proc.StartWatchdog(r.prefix)
		r.sys.Send(self, watchdogChanged{watchdog: watchdog})
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			return
		case err != nil && retry.Failures() == 0:
			r.sys.Log.Warn().Err(err).Msg("no watchdog: if this process is killed, its servers may outlive it")
		case err == nil:
			died := wait.All(r.ctx, watchdog.Done())
			watchdog.Close()
			if !died {
				return
			}
			r.sys.Send(self, watchdogChanged{})
			r.sys.Log.Warn().Msg("the watchdog died; starting another")
		}
		if !wait.Sleep(r.ctx, retry.Next(time.Since(began))) {
			return
		}
	}
}
