package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

const (
	// replicaIdle is how long a replica other than the first runs without a call.
	replicaIdle = time.Minute
	// A transparent worker that says nothing after a cancellation is probed before the next
	// request once doubtAfter has passed, and without one after silentAfter.
	doubtAfter, silentAfter = 2 * time.Second, 25 * time.Second
	// MeasureBusy is how often a worker's memory is measured while it is in use.
	MeasureBusy = time.Second
	measureIdle = 15 * time.Second
	// settling is how long after its handshake a worker may still be loading what it starts with.
	settling = time.Minute
)

// FarOverMemory reports whether a worker of that size is stopped without waiting for its calls.
func FarOverMemory(bytes int64, policy *config.Policy) bool {
	return policy.MaxMemory > 0 && bytes > 2*int64(policy.MaxMemory)
}

// worker is what is known of a replica's current worker.
type worker struct {
	since, heardAt, usedAt time.Time
	used, proven, suspect  bool
	active                 int
	// probe numbers the probe whose failure would end the worker, or is zero.
	probe int
	// suspects are the requests that got no answer, until it is known whether the worker lives.
	suspects []Suspect

	// expiry is the first Expiry of the requests abandoned since heardAt. graceUntil is when a
	// serial server gets its next call after the last of them.
	expiry, graceUntil time.Time
	// doubtAt is from when a transparent worker is probed before it gets another request.
	doubtAt time.Time
	// ping numbers the probe that followed a cancellation, and pingAgain asks for one more.
	ping      int
	pingAgain bool

	// heldUntil is what Held last said.
	heldUntil time.Time

	measuredAt time.Time
	measuring  bool

	// replacing is why the worker is on its way out, and overlapping says that its successor
	// is connecting. Otherwise it drains at drainAt, and serves again at drainUntil. alone
	// says that a successor has failed beside it.
	replacing           Reason
	overlapping, alone  bool
	drainAt, drainUntil time.Time
}

func (w *worker) proofAt(rules *Rules) time.Time {
	if w.proven || rules.KeepaliveInterval > 0 {
		return time.Time{}
	}
	return After(w.since, rules.ProofAfter)
}

func (w *worker) keepaliveAt(rules *Rules) time.Time {
	if w.active > 0 || w.probe != 0 {
		return time.Time{}
	}
	return After(w.heardAt, rules.KeepaliveInterval)
}

// silentAt returns when silence after an abandoned request becomes suspect. A server that
// is busy with another request may not answer a probe.
func (w *worker) silentAt() time.Time {
	if w.active > 0 || w.suspect {
		return time.Time{}
	}
	return w.expiry
}

func (w *worker) lifetimeEnd(rules *Rules) time.Time {
	if !rules.Recycles {
		return time.Time{}
	}
	return w.unlessHeld(After(w.since, rules.MaxLifetime))
}

// unlessHeld puts off a time to recycle the worker until it has no tasks. The zero time means never.
func (w *worker) unlessHeld(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return Latest(at, w.heldUntil)
}

func (w *worker) measureAt(rules *Rules) time.Time {
	switch {
	case rules.MaxMemory <= 0 || !rules.Recycles || w.measuring:
		return time.Time{}
	case w.active > 0 || !w.usedAt.Before(w.measuredAt):
		return w.measuredAt.Add(MeasureBusy)
	default:
		return w.measuredAt.Add(measureIdle)
	}
}
