package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (r *replica) becomeReady() {
	now := r.m.now
	r.worker = worker{since: now, usedAt: now, heardAt: now, measuredAt: now}
	r.become(messages.Ready)
}

func (r *replica) stepReady(ev *Event) {
	m, w := r.m, &r.worker
	switch ev.Kind {
	case Failed:
		r.failed(ev)
	case Demand:
		if r.state == messages.Draining {
			r.holdCalls(ev.Waiting)
		}
		if w.active == 0 && Due(m.now, w.doubtAt) {
			r.suspect()
		}
	case Sent:
		w.active++
		if !w.suspect {
			w.probe = 0 // A server that is busy with this request may not answer a keepalive.
		}
		m.breakers.sent(ev.Call, r.index)
	case Finished:
		r.finished(ev)
	case Heard:
		w.graceUntil = time.Time{}
		r.heard()
	case Probed:
		r.probed(ev)
	case Held:
		r.hold(ev.Expiry)
	case Measured:
		r.measured(ev)
	case NewEntry:
		r.retries.forget(true)
		r.replace(EntryChanged)
	case SuccessorConnected, SuccessorFailed:
		if w.overlapping {
			r.endOverlap(ev.Kind == SuccessorConnected)
		}
	case Tick:
		r.tick()
	default:
	}
}

func (r *replica) finished(ev *Event) {
	m, w := r.m, &r.worker
	w.active = max(w.active-1, 0)
	if ev.Call.Work != Internal {
		w.used, w.usedAt = true, m.now
	}
	switch ev.Outcome {
	case Answered, ToolError:
		r.heard()
		// Internal requests put off the keepalive, so one that comes when it was due stands for it.
		if ev.Call.Work != Internal || Due(m.now, After(w.since, m.rules.KeepaliveInterval)) {
			r.prove()
		}
	case Refused:
		r.heard()
	case Broken, Stalled, Unauthorized:
		r.suspect()
	case Unanswered:
		w.graceUntil = m.now.Add(Grace(true, &m.rules.Policy))
		r.suspect()
	case Abandoned:
		w.graceUntil = m.now.Add(Grace(ev.TimedOut, &m.rules.Policy))
		r.awaitStop(ev.Expiry)
	case Lost, Unwritten, Withdrawn:
	}
	if m.breakers.finished(ev.Call, ev.Outcome) {
		w.suspects = append(w.suspects, Suspect{Call: ev.Call, timedOut: ev.Outcome == Unanswered})
	}
	// A busy server is never quiet at a Tick.
	if ev.Outcome != Lost && ev.Outcome != Unwritten && ev.Call.Work != Internal {
		r.stopIfDue()
	}
}

// awaitStop asks the server for a sign that it has read a cancellation.
// If there is none by expiry it is suspect: callers who always give up first
// must not hide a server that hangs.
func (r *replica) awaitStop(expiry time.Time) {
	m, w := r.m, &r.worker
	first := w.expiry.IsZero()
	w.expiry = Earliest(w.expiry, expiry)
	switch {
	case m.rules.Transparent:
		// Silence is the usual answer, and a ping that the client did not send is a difference.
		w.expiry, w.doubtAt = Earliest(w.expiry, m.now.Add(silentAfter)), m.now
		if first {
			w.doubtAt = m.now.Add(doubtAfter)
		}
	case Due(m.now, w.expiry):
		r.suspect()
	case w.ping == 0:
		w.ping = r.probe(max(m.rules.Timeout, m.rules.ProbeTimeout))
	default:
		w.pingAgain = true
	}
}

// heard records a reply. Any reply proves life, an error too.
func (r *replica) heard() {
	w := &r.worker
	w.heardAt, w.probe, w.expiry, w.doubtAt = r.m.now, 0, time.Time{}, time.Time{}
	if w.suspect {
		w.suspect = false
		r.m.announce(r, messages.Cleared)
	}
	if len(w.suspects) > 0 {
		w.suspects = r.m.breakers.strikeTimeouts(w.suspects)
	}
}

func (r *replica) suspect() {
	switch w := &r.worker; {
	case r.m.rules.Transparent && w.active > 0:
		w.expiry = r.m.now // The probe waits for as long as the client waits for its other calls.
	case !w.suspect:
		w.suspect = true
		r.m.announce(r, messages.Suspected)
		w.probe = r.probe(r.m.rules.ProbeTimeout)
	}
}

func (r *replica) probe(timeout time.Duration) (number int) {
	r.m.probes++
	r.m.do(Effect{Kind: Probe, Replica: r.index, Probe: r.m.probes, Timeout: timeout})
	return r.m.probes
}

func (r *replica) probed(ev *Event) {
	switch w := &r.worker; {
	case ev.Probe == w.ping && w.ping != 0:
		// Silence decides nothing: the server may be busy with the cancelled call.
		w.ping = 0
		if ev.OK {
			r.heard()
		}
		if ev.OK && w.pingAgain {
			w.pingAgain = false
			r.awaitStop(r.m.now.Add(r.m.rules.Timeout))
		}
	case !r.m.Awaits(r.index, ev.Probe):
	case !ev.OK:
		r.failed(ev)
	case w.suspect:
		r.heard()
	default:
		r.heard()
		r.prove()
	}
}

// prove clears everything that failures have cost, but not the pace of restarts.
func (r *replica) prove() {
	if !r.worker.proven {
		r.worker.proven = true
		r.retries.forget(true)
		r.m.announce(r, messages.Proved)
	}
}

func (r *replica) measured(ev *Event) {
	w, limit := &r.worker, int64(r.m.rules.MaxMemory)
	w.measuring = false
	switch {
	case limit <= 0 || ev.Bytes <= limit:
	case !w.used && w.active == 0 && r.m.now.Sub(w.since) < settling:
		// It starts above its limit, and so would another.
		r.failed(&Event{Class: failure.Permanent})
	case FarOverMemory(ev.Bytes, &r.m.rules.Policy):
		r.m.breakers.blame(ev.Running)
		r.restart(StopWorker)
	default:
		r.replace(OverMemory)
	}
}

func (r *replica) tick() {
	m, w := r.m, &r.worker
	if Due(m.now, w.proofAt(&m.rules)) {
		r.prove()
	}
	if Due(m.now, w.graceUntil) {
		w.graceUntil = time.Time{}
	}
	if r.stopIfDue() {
		return
	}
	if w.replacing == 0 && Due(m.now, w.lifetimeEnd(&m.rules)) {
		r.replace(LifetimeOver)
	}
	if r.state == messages.Ready && Due(m.now, w.drainAt) {
		w.drainAt = time.Time{}
		r.become(messages.Draining)
	} else if Due(m.now, w.drainUntil) {
		r.endDrain()
	}
	if Due(m.now, w.silentAt()) {
		r.suspect()
	} else if Due(m.now, w.keepaliveAt(&m.rules)) {
		w.probe = r.probe(m.rules.KeepaliveTimeout)
	}
	if Due(m.now, w.measureAt(&m.rules)) {
		w.measuring, w.measuredAt = true, m.now
		r.do(Measure)
	}
}

func (r *replica) readyDeadline() time.Time {
	w, rules := &r.worker, &r.m.rules
	first := Earliest(w.proofAt(rules), w.keepaliveAt(rules), w.silentAt(), w.measureAt(rules), w.graceUntil, w.drainUntil, r.recycleAt())
	if w.replacing == 0 {
		return Earliest(first, w.lifetimeEnd(rules))
	}
	if r.state == messages.Ready {
		first = Earliest(first, w.drainAt)
	}
	if w.active == 0 && !w.overlapping {
		first = r.m.now // Only an internal request was left.
	}
	return first
}

// recycleAt returns when a quiet worker stops and leaves its tools listed.
func (r *replica) recycleAt() time.Time {
	w, rules := &r.worker, &r.m.rules
	switch {
	case w.active > 0 || w.overlapping:
		return time.Time{}
	case r.subscribed:
		return w.lifetimeEnd(rules)
	case rules.ListOnly && !w.used:
		return w.since
	case r.index > 0:
		return Earliest(w.lifetimeEnd(rules), After(w.usedAt, rules.IdleTimeout), w.usedAt.Add(replicaIdle))
	case rules.Recycles:
		return Earliest(w.lifetimeEnd(rules), w.unlessHeld(After(w.usedAt, rules.IdleTimeout)))
	default:
		return time.Time{}
	}
}
