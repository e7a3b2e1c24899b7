package server

import (
	"context"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A supervisor gives the lifecycle machine its events, and starts and stops workers as the
// machine says. reports.go has its side of what workers send.
type supervisor struct {
	s        *server
	machine  *lifecycle.Machine
	replicas []*replica
	// all are the workers that may still have calls or processes.
	all    []*workerState
	memory transports.Memory
	// awaitingLogin is cancelled when the server is no longer parked for a login.
	awaitingLogin context.CancelFunc
}

// A replica holds the workers of one of the machine's replicas.
type replica struct {
	// current takes new calls once it has connected. successor is connecting beside it, and
	// last is the one before it. Each may be nil.
	current, successor, last *workerState
	// fault is why the last worker ended, until another is proven.
	fault *failure.Error
}

func (sv *supervisor) replica(index int) *replica {
	for len(sv.replicas) <= index {
		sv.replicas = append(sv.replicas, &replica{})
	}
	return sv.replicas[index]
}

// step gives the machine an event, and carries out what it decides.
func (sv *supervisor) step(ev lifecycle.Event) {
	s := sv.s
	for _, effect := range sv.machine.Step(s.now, ev) {
		r := sv.replica(effect.Replica)
		switch effect.Kind {
		case lifecycle.StartWorker:
			r.current = sv.start(effect.Replica, s.spec, sv.predecessors(effect.Replica))
		case lifecycle.StopWorker, lifecycle.DrainWorker:
			sv.end(r, effect.Kind == lifecycle.DrainWorker)
		case lifecycle.StartSuccessor:
			r.successor = sv.start(effect.Replica, s.entries.forSuccessor(), nil)
		case lifecycle.StopSuccessor:
			if r.successor != nil {
				r.successor.Stop()
			}
			r.successor = nil
		case lifecycle.PromoteSuccessor:
			r.current, r.successor = r.successor, nil
		case lifecycle.Measure:
			r.current.Measure(0)
		case lifecycle.Probe:
			r.current.lastProbe = effect.Probe
			r.current.Probe(r.current.conn, effect.Probe, effect.Timeout)
		case lifecycle.Announce:
			if effect.Event == messages.Proved {
				r.fault = nil
			}
			if effect.Event == messages.StateChanged {
				sv.awaitLogin(r.last, effect.Condition.Parked == messages.ParkedForLogin)
			}
			s.reporter.announce(effect)
			s.wakeAt(s.calls.nextDeadline())
		}
	}
}

// start returns nil if the server is stopping.
func (sv *supervisor) start(replica int, spec *worker.Spec, after []<-chan struct{}) *workerState {
	s, opts := sv.s, &sv.s.ref.opts
	if s.stopping {
		return nil
	}
	sv.all = slices.DeleteFunc(sv.all, func(w *workerState) bool { return len(w.inFlight) == 0 && wait.IsClosed(w.Done()) && !sv.isCurrent(w) })
	w := &workerState{replica: replica, Worker: worker.Start(worker.Options{
		Env: opts.Env, Spec: spec, Supervisor: s.ref, Log: s.ref.log, Memory: sv.memory, After: after,
		Warnings: worker.NewWarnings(spec, s.reporter.warnings),
		First:    sv.machine.Condition().Starting && !opts.Role.Instance,
	})}
	sv.all = append(sv.all, w)
	if replica == 0 && sv.replica(0).current == nil {
		s.lists.own = false
		s.ref.publish(func(p *published) { p.worker = w.Warnings })
	}
	return w
}

// predecessors returns the ends of the processes that may hold ports and files that a
// replica's next one needs.
func (sv *supervisor) predecessors(replica int) []<-chan struct{} {
	if sv.s.spec.Entry.Kind() != config.Stdio {
		return nil
	}
	after := slices.Clone(sv.s.entries.after)
	for _, w := range sv.all {
		// One that still runs calls has shown that it can do so beside another.
		if w.replica == replica && w.Spec.Entry.Kind() == config.Stdio && (!w.draining || len(w.inFlight) == 0) {
			after = append(after, w.Done())
		}
	}
	return after
}

// end gives up a replica's worker. Its requests in flight fail at once, unless it is drained.
func (sv *supervisor) end(r *replica, drain bool) {
	w := r.current
	if w == nil {
		return
	}
	r.current, r.last, w.draining = nil, w, drain
	if drain {
		w.Drain(w.conn)
		sv.measureDraining(w)
	} else {
		w.Stop()
	}
	sv.s.calls.dropInternal(func(c *call) bool { return c.only == w })
	sv.s.lists.workerEnded(w)
	if w.replica == 0 {
		sv.s.entries.workerEnded()
		sv.s.subscriptions.reset()
	}
}

// dones returns the ends of all workers that there are now.
func (sv *supervisor) dones() (ends []<-chan struct{}) {
	for _, w := range sv.all {
		ends = append(ends, w.Done())
	}
	return ends
}

// find returns the state of a worker. One that has been forgotten has no calls.
func (sv *supervisor) find(w *worker.Worker) *workerState {
	if i := slices.IndexFunc(sv.all, func(each *workerState) bool { return each.Worker == w }); i >= 0 {
		return sv.all[i]
	}
	return &workerState{Worker: w}
}

func (sv *supervisor) isCurrent(w *workerState) bool { return sv.replica(w.replica).current == w }

// ready returns a replica's worker if it has connected, or else nil.
func (sv *supervisor) ready(replica int) *workerState {
	if w := sv.replica(replica).current; w != nil && w.conn != nil {
		return w
	}
	return nil
}

// connected yields the worker of each replica that has one.
func (sv *supervisor) connected(yield func(*workerState) bool) {
	for i := range sv.replicas {
		if w := sv.ready(i); w != nil && !yield(w) {
			return
		}
	}
}

// running yields the calls in flight on all workers.
func (sv *supervisor) running(yield func(*call) bool) {
	for _, w := range sv.all {
		for _, c := range w.inFlight {
			if !yield(c) {
				return
			}
		}
	}
}

func (sv *supervisor) inFlight() (n int) {
	for _, w := range sv.all {
		n += len(w.inFlight)
	}
	return n
}

// hasCalls reports whether a caller's request is in flight.
func (sv *supervisor) hasCalls() bool {
	for c := range sv.running {
		if c.operation == nil && !c.isStream() {
			return true
		}
	}
	return false
}

// awaitLogin starts or stops looking for a login that the refused worker did not have.
func (sv *supervisor) awaitLogin(refused *workerState, on bool) {
	if sv.awaitingLogin != nil {
		sv.awaitingLogin()
		sv.awaitingLogin = nil
	}
	ref := sv.s.ref
	if !on || refused == nil || refused.Spec.Account == nil || ref.opts.Role.OneShot {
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
