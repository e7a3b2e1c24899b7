package server

import (
	"cmp"
	"errors"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
)

func (sv *supervisor) onConnected(m worker.Connected) {
	w, s, kind := sv.find(m.Worker), sv.s, lifecycle.Connected
	switch r := sv.replica(w.replica); w {
	case r.current:
	case r.successor:
		kind = lifecycle.SuccessorConnected
		s.entries.started(w.Spec)
	default:
		return
	}
	w.conn, w.info, w.pid = m.Conn, m.Conn.Info(), m.PID
	sv.memory = w.info.Memory
	if m.Listing != nil {
		s.lists.setOwn(m.Listing)
	}
	if w.replica == 0 {
		s.ref.publish(func(p *published) { p.worker = w.Warnings })
	}
	sv.step(lifecycle.Event{Kind: kind, Replica: w.replica})
	s.entries.settle()
	if w.replica == 0 {
		s.subscriptions.renewAll()
	}
	s.lists.schedule()
}

func (sv *supervisor) failed(w *workerState, err error) {
	switch r := sv.replica(w.replica); w {
	case r.current:
		f := sv.blame(w, err)
		sv.step(lifecycle.Event{
			Kind: lifecycle.Failed, Replica: w.replica,
			Class: f.Class, TimedOut: errors.Is(err, worker.ErrConnectTimeout), RetryAfter: f.RetryAfter, Clean: f.Clean,
		})
	case r.successor:
		sv.s.entries.failed(w.Spec, err)
		sv.step(lifecycle.Event{Kind: lifecycle.SuccessorFailed, Replica: w.replica})
	default:
		// It may be draining. An expired session is reported by each call that meets it, and the
		// rest of its calls must still learn whether they ran.
		if failure.Of(err).Class != failure.Expired {
			w.Stop()
		}
	}
}

// blame records why a worker is ending, without the secrets that only it may know.
func (sv *supervisor) blame(w *workerState, err error) failure.Error {
	f := failure.Of(err)
	if session := w.Spec.Session; session != nil && !session.Established() && f.Class == failure.Transient {
		// The client is told, and decides whether to try again, as it would without us.
		f.Class, f.Next = failure.Permanent, cmp.Or(f.Next, "Run its command in a terminal to look into it.")
	}
	f.Err, f.Next = errors.New(w.Spec.Redact(err.Error())), w.Spec.Redact(f.Next)
	sv.replica(w.replica).fault, w.fault = &f, &f
	return f
}

func (sv *supervisor) probed(m worker.Probed) {
	w := sv.find(m.Worker)
	if m.Err == nil {
		w.answeredProbe = max(w.answeredProbe, m.Probe)
	}
	if !sv.isCurrent(w) {
		return
	}
	ev := lifecycle.Event{Kind: lifecycle.Probed, Replica: w.replica, Probe: m.Probe, OK: m.Err == nil}
	if m.Err != nil && sv.machine.Awaits(w.replica, m.Probe) {
		f := sv.blame(w, m.Err)
		ev.Class, ev.RetryAfter, ev.Clean = f.Class, f.RetryAfter, f.Clean
	}
	sv.step(ev)
	w.Lists.Expire(sv.s.now)
}

func (sv *supervisor) measured(m worker.Measured) {
	w := sv.find(m.Worker)
	if w.draining {
		sv.limitDraining(w, m.Bytes)
	}
	if !sv.isCurrent(w) {
		return
	}
	ev := lifecycle.Event{Kind: lifecycle.Measured, Replica: w.replica, Bytes: m.Bytes}
	if err := worker.CheckMemory(m.Bytes, sv.s.policy()); err != nil {
		sv.blame(w, err)
		for _, c := range w.inFlight {
			if c.kind.Work == lifecycle.ToolCall {
				ev.Running = append(ev.Running, lifecycle.Suspect{Call: c.kind})
			}
		}
	}
	sv.step(ev)
}

// measureDraining keeps measuring a worker that the machine has given up. The call that it
// still runs may be the one that makes it grow.
func (sv *supervisor) measureDraining(w *workerState) {
	if sv.s.policy().MaxMemory > 0 && w.pid != 0 {
		w.Measure(lifecycle.MeasureBusy)
	}
}

func (sv *supervisor) limitDraining(w *workerState, bytes int64) {
	policy := sv.s.policy()
	if !lifecycle.FarOverMemory(bytes, policy) {
		sv.measureDraining(w)
		return
	}
	w.fault = new(failure.Of(worker.CheckMemory(bytes, policy)))
	sv.s.ref.log.Warn().Str("cause", w.fault.Error()).Msg("stopping the old process before its calls have ended")
	w.Stop()
}

func (sv *supervisor) restart() {
	fault := &failure.Error{Err: errors.New("the server was restarted on request")}
	for w := range sv.connected {
		w.fault = fault
	}
	for _, w := range sv.all {
		if w.draining && w.pid != 0 {
			w.fault = fault
			w.Stop() // Nothing else ends an old process that a call keeps.
		}
	}
	sv.s.entries.takePending()
	sv.step(lifecycle.Event{Kind: lifecycle.Restart})
}
