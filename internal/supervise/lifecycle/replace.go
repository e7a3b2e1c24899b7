package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Calls wait for a draining worker for shortHold if nobody asked for its replacement, and
// it can be replaced in another way. Otherwise they wait for longHold, which is half of what
// editors give a call.
const shortHold, longHold = 2 * time.Second, 30 * time.Second

// replace begins to replace a worker without failing a call.
func (r *replica) replace(why Reason) {
	m, w := r.m, &r.worker
	if w.replacing >= why && why != EntryChanged {
		return
	}
	w.replacing, w.alone = why, false
	if w.overlapping {
		r.do(StopSuccessor) // It may be of an entry that has changed again.
		w.overlapping = false
	}
	m.announce(r, messages.Replacing)
	switch {
	case m.rules.Overlap.Or(false) && (r.index == 0 || w.active > 0):
		r.startSuccessor()
	case !m.rules.Recycles:
		r.restart(DrainWorker) // Two sessions are not in each other's way.
	case why == EntryChanged:
		w.drainAt = Earliest(w.drainAt, m.now.Add(max(m.rules.ReplaceWait, 0)))
		r.stopIfDue()
	default:
		w.drainAt = m.now
		r.stopIfDue()
	}
}

// hold keeps a worker for its tasks, even if its lifetime ended during the call that made one.
func (r *replica) hold(until time.Time) {
	w := &r.worker
	w.heldUntil = until
	if until.IsZero() || w.replacing != LifetimeOver {
		return
	}
	if w.overlapping {
		r.do(StopSuccessor)
	}
	w.replacing, w.overlapping, w.drainAt, w.drainUntil = 0, false, time.Time{}, time.Time{}
	r.m.announce(r, messages.Replacing)
	if r.state == messages.Draining {
		r.become(messages.Ready)
	}
}

// holdCalls limits how long calls wait for a draining worker. None may fail for it.
func (r *replica) holdCalls(waiting int) {
	m, w := r.m, &r.worker
	switch {
	case 2*waiting >= m.rules.MaxQueuedCalls:
		r.endDrain()
	case !w.drainUntil.IsZero():
	case w.replacing != EntryChanged && r.mayOverlap():
		w.drainUntil = m.now.Add(min(m.rules.Timeout/2, shortHold))
	default:
		w.drainUntil = m.now.Add(min(m.rules.Timeout/2, longHold))
	}
}

// endDrain lets a worker whose calls go on for too long take calls again. It is replaced by
// one that starts beside it, or else drains again later.
func (r *replica) endDrain() {
	w := &r.worker
	w.drainUntil = time.Time{}
	r.become(messages.Ready)
	if r.mayOverlap() {
		r.startSuccessor()
	} else {
		w.drainAt = r.m.now.Add(longHold)
	}
}

func (r *replica) mayOverlap() bool { return r.m.rules.Overlap.Or(true) && !r.worker.alone }

func (r *replica) startSuccessor() {
	r.worker.overlapping, r.worker.drainAt = true, time.Time{}
	r.do(StartSuccessor)
}

// endOverlap hands over to the successor, or else keeps the old worker for as long as it may stay.
func (r *replica) endOverlap(connected bool) {
	w := &r.worker
	w.overlapping = false
	if connected {
		r.endWorker(DrainWorker)
		r.do(PromoteSuccessor)
		r.restarts++
		r.becomeReady()
		return
	}
	r.do(StopSuccessor)
	if w.replacing == EntryChanged && r.m.rules.Overlap.Or(false) {
		w.replacing = 0
		r.m.announce(r, messages.Replacing)
		return
	}
	w.drainAt, w.alone = r.m.now, true
	r.stopIfDue()
}

// stopIfDue stops a quiet worker that is to be replaced or recycled, and reports whether it did.
func (r *replica) stopIfDue() bool {
	switch w := &r.worker; {
	case w.active > 0 || w.overlapping:
		return false
	case w.replacing > LifetimeOver:
		r.restart(StopWorker)
	case w.replacing == LifetimeOver || Due(r.m.now, r.recycleAt()):
		r.recycle()
	default:
		return false
	}
	return true
}
