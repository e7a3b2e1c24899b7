package server

import (
	"context"
	"errors"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A supervisor gives the lifecycle machine its events, and starts and stops workers as
// the machine says.
type supervisor struct {
	s       *server
	machine *lifecycle.Machine
	// current takes new calls once it has connected. It is nil while there is none.
	current *workerState
	// all are the workers that may still have calls: current, and those before it.
	all []*workerState
	// ending are the ends of the workers, and the servers before this one, that may still
	// have processes.
	ending []<-chan struct{}
	memory transports.Memory
	// fault is why the last worker ended, until another is proven.
	fault *failure.Error
	// awaitingLogin is cancelled when the server is no longer parked for a login.
	awaitingLogin context.CancelFunc
}

// step gives the machine an event, and carries out what it decides.
func (sv *supervisor) step(ev lifecycle.Event) {
	last := sv.current
	for _, effect := range sv.machine.Step(sv.s.now, ev) {
		switch effect.Kind {
		case lifecycle.StartWorker:
			sv.start()
		case lifecycle.StopWorker, lifecycle.DrainWorker:
			sv.end(effect.Kind == lifecycle.DrainWorker)
		case lifecycle.Probe:
			sv.current.Probe(sv.current.conn, effect.Probe, effect.Timeout)
		case lifecycle.Announce:
			if effect.Event == messages.Proved {
				sv.fault = nil
			}
			if effect.Event == messages.StateChanged {
				sv.awaitLogin(last, effect.Condition.Parked == messages.ParkedForLogin)
			}
			sv.s.reporter.announce(effect.Event, effect.Condition)
			sv.s.wakeAt(sv.s.calls.nextDeadline())
		}
	}
}

func (sv *supervisor) start() {
	s, opts := sv.s, &sv.s.ref.opts
	if s.stopping {
		return
	}
	sv.ending = slices.DeleteFunc(slices.Clone(sv.ending), isClosed)
	sv.all = slices.DeleteFunc(sv.all, func(w *workerState) bool { return len(w.inFlight) == 0 && w.Context().Err() != nil })
	w := worker.Options{
		Env: opts.Env, Spec: s.spec, Supervisor: s.ref, Log: s.ref.log, Memory: sv.memory,
		Warnings: worker.NewWarnings(s.spec, s.reporter.warnings),
		First:    sv.machine.Condition().Starting && !opts.Role.Instance,
	}
	if s.spec.Entry.Kind() == config.Stdio {
		w.After = slices.Clone(sv.ending) // They may hold ports and files that it needs.
	}
	sv.current = &workerState{Worker: worker.Start(w)}
	sv.all = append(sv.all, sv.current)
	s.lists.own = false
	s.ref.publish(func(p *published) { p.worker = w.Warnings })
}

// end gives up the current worker. Its requests in flight fail at once, unless it is drained.
func (sv *supervisor) end(drain bool) {
	w := sv.current
	if w == nil {
		return
	}
	sv.current, sv.ending = nil, append(sv.ending, w.Done())
	if drain {
		w.Drain(w.conn)
	} else {
		w.Stop()
	}
	sv.s.calls.dropInternal()
	sv.s.lists.reset()
	sv.s.subscriptions.reset()
}

// stopAll stops every worker, and returns what to wait for.
func (sv *supervisor) stopAll() []<-chan struct{} {
	for _, w := range sv.all {
		w.Stop()
		sv.ending = append(sv.ending, w.Done())
	}
	return sv.ending
}

// find returns the state of a worker. One that has been forgotten has no calls.
func (sv *supervisor) find(w *worker.Worker) *workerState {
	if i := slices.IndexFunc(sv.all, func(each *workerState) bool { return each.Worker == w }); i >= 0 {
		return sv.all[i]
	}
	return &workerState{Worker: w}
}

// ready returns the current worker if it has connected, or else nil.
func (sv *supervisor) ready() *workerState {
	if sv.current == nil || sv.current.conn == nil {
		return nil
	}
	return sv.current
}

func (sv *supervisor) inFlight() (n int) {
	for _, w := range sv.all {
		n += len(w.inFlight)
	}
	return n
}

// hasCalls reports whether a caller's request is in flight.
func (sv *supervisor) hasCalls() bool {
	return slices.ContainsFunc(sv.all, func(w *workerState) bool {
		return slices.ContainsFunc(w.inFlight, func(c *call) bool { return c.operation == nil })
	})
}

func (sv *supervisor) connected(m worker.Connected) {
	w := sv.find(m.Worker)
	if w != sv.current {
		return
	}
	w.conn, w.info, w.pid = m.Conn, m.Conn.Info(), m.PID
	sv.memory = w.info.Memory
	sv.s.lists.setOwn(m.Listing)
	sv.step(lifecycle.Event{Kind: lifecycle.Connected})
	sv.s.subscriptions.renewAll()
	sv.s.lists.schedule()
}

func (sv *supervisor) failed(w *workerState, err error) {
	if w != sv.current {
		w.Stop() // It may have been draining.
		return
	}
	f := sv.blame(err)
	sv.step(lifecycle.Event{Kind: lifecycle.Failed, Class: f.Class, TimedOut: errors.Is(err, worker.ErrConnectTimeout), RetryAfter: f.RetryAfter})
}

// blame records why the current worker is ending.
func (sv *supervisor) blame(err error) failure.Error {
	f := failure.Of(err)
	sv.fault, sv.current.fault = &f, &f
	return f
}

func (sv *supervisor) probed(m worker.Probed) {
	if sv.find(m.Worker) != sv.current {
		return
	}
	ev := lifecycle.Event{Kind: lifecycle.Probed, Probe: m.Probe, OK: m.Err == nil}
	if m.Err != nil && sv.machine.Awaits(m.Probe) {
		f := sv.blame(m.Err)
		ev.Class, ev.RetryAfter = f.Class, f.RetryAfter
	}
	sv.step(ev)
	m.Worker.Lists.Expire(sv.s.now)
}

func (sv *supervisor) restart() {
	if sv.current != nil {
		sv.current.fault = &failure.Error{Err: errors.New("the server was restarted on request")}
	}
	sv.step(lifecycle.Event{Kind: lifecycle.Restart})
}

// awaitLogin starts or stops looking for a login that the refused worker did not have.
func (sv *supervisor) awaitLogin(refused *workerState, on bool) {
	if sv.awaitingLogin != nil {
		sv.awaitingLogin()
		sv.awaitingLogin = nil
	}
	ref := sv.s.ref
	if !on || sv.s.spec.Account == nil || ref.opts.Role.OneShot {
		return
	}
	var ctx context.Context
	ctx, sv.awaitingLogin = context.WithCancel(sv.s.ctx)
	refused.Go(func() {
		if refused.AwaitLogin(ctx) {
			ref.Restart()
		}
	})
}
