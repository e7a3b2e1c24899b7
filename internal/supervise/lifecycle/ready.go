package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// worker is what is known of the current worker.
type worker struct {
	since   time.Time
	heardAt time.Time
	usedAt  time.Time
	used    bool
	active  int
	// probe numbers the probe whose answer still matters, or is zero.
	probe int
	// expiry is the first Expiry of the requests abandoned since heardAt.
	expiry time.Time
	// drainUntil is when a drain that keeps calls waiting is called off, and noDrainUntil
	// when the next may then begin.
	drainUntil, noDrainUntil time.Time
}

func (m *Machine) stepReady(ev Event) {
	switch ev.Kind {
	case Failed:
		m.failed(ev)
	case Demand:
		if m.cond.State == messages.Draining && m.worker.drainUntil.IsZero() {
			m.worker.drainUntil = m.now.Add(m.rules.Timeout / 2)
		}
	case Sent:
		m.sent(ev.Work)
	case Finished:
		m.finished(ev)
	case Heard:
		m.heard()
	case Probed:
		m.probed(ev)
	case Tick:
		m.tick()
	default:
	}
}

func (m *Machine) sent(work Work) {
	m.worker.active++
	// A server that is busy with this request may not answer a keepalive.
	if !m.cond.Suspect {
		m.worker.probe = 0
	}
	if work == ToolCall {
		m.breaker.trying = m.cond.Breaker == messages.BreakerIsHalfOpen
	}
}

func (m *Machine) finished(ev Event) {
	work, outcome := ev.Work, ev.Outcome
	m.worker.active = max(m.worker.active-1, 0)
	if work != Internal {
		m.worker.used, m.worker.usedAt = true, m.now
	}
	switch outcome {
	case Answered, ToolError:
		m.heard()
		// Internal requests put off the keepalive, so one that comes when it was due stands for it.
		if work != Internal || Due(m.now, After(m.worker.since, m.rules.KeepaliveInterval)) {
			m.prove()
		}
	case Refused:
		m.heard()
	case Broken, Unanswered, Stalled:
		m.suspect()
	case Abandoned:
		// Callers who always give up first must not hide a wedged server.
		m.worker.expiry = Earliest(m.worker.expiry, ev.Expiry)
		if Due(m.now, m.worker.expiry) {
			m.suspect()
		}
	case Lost, Withdrawn:
	}
	if work == ToolCall {
		m.judge(outcome)
	}
	// A busy server is never idle at a Tick, so its lifetime is checked here.
	if outcome != Lost && work != Internal && Due(m.now, m.recycleAt()) {
		m.recycle()
	}
}

// heard records a reply. Any reply proves life, an error too.
func (m *Machine) heard() {
	m.worker.heardAt, m.worker.probe, m.worker.expiry = m.now, 0, time.Time{}
	if m.cond.Suspect {
		m.cond.Suspect = false
		m.announce(messages.Cleared)
	}
}

func (m *Machine) suspect() {
	if m.cond.Suspect {
		return
	}
	m.cond.Suspect = true
	m.announce(messages.Suspected)
	m.probe(m.rules.ProbeTimeout)
}

func (m *Machine) probe(timeout time.Duration) {
	m.probes++
	m.worker.probe = m.probes
	m.do(Effect{Kind: Probe, Probe: m.probes, Timeout: timeout})
}

func (m *Machine) probed(ev Event) {
	switch {
	case !m.Awaits(ev.Probe):
	case !ev.OK:
		m.failed(ev)
	case m.cond.Suspect:
		m.heard()
	default:
		m.heard()
		m.prove()
	}
}

func (m *Machine) tick() {
	if Due(m.now, m.breaker.until) {
		m.moveBreaker(messages.BreakerIsHalfOpen, time.Time{})
	}
	if Due(m.now, m.proofAt()) {
		m.prove()
	}
	switch {
	case Due(m.now, m.recycleAt()):
		m.recycle()
	case Due(m.now, m.drainAt()):
		m.become(messages.Draining)
	case Due(m.now, m.worker.drainUntil):
		// One long call must not make those behind it run out of time.
		m.worker.drainUntil, m.worker.noDrainUntil = time.Time{}, m.now.Add(m.rules.Timeout/2)
		m.become(messages.Ready)
	case Due(m.now, m.silentAt()):
		m.suspect()
	case Due(m.now, m.keepaliveAt()):
		m.probe(m.rules.KeepaliveTimeout)
	}
}

func (m *Machine) recycle() {
	m.endWorker(StopWorker)
	m.become(messages.Idle)
}

func (m *Machine) proofAt() time.Time {
	if m.cond.Proven || m.rules.KeepaliveInterval > 0 {
		return time.Time{}
	}
	return After(m.worker.since, m.rules.ProofAfter)
}

func (m *Machine) keepaliveAt() time.Time {
	if m.worker.active > 0 || m.worker.probe != 0 {
		return time.Time{}
	}
	return After(m.worker.heardAt, m.rules.KeepaliveInterval)
}

// silentAt returns when silence after an abandoned request becomes suspect. A
// server that is busy with another request may not answer a probe.
func (m *Machine) silentAt() time.Time {
	if m.worker.active > 0 || m.cond.Suspect {
		return time.Time{}
	}
	return m.worker.expiry
}

func (m *Machine) recycleAt() time.Time {
	switch {
	case m.worker.active > 0:
		return time.Time{}
	case m.rules.ListOnly && !m.worker.used && !m.subscribed:
		return m.worker.since
	case !m.rules.Recycles:
		return time.Time{}
	case m.subscribed:
		return After(m.worker.since, m.rules.MaxLifetime)
	default:
		return Earliest(After(m.worker.since, m.rules.MaxLifetime), After(m.worker.usedAt, m.rules.IdleTimeout))
	}
}

// drainAt returns when a worker that is never quiet stops taking calls, so that its
// lifetime can end between them.
func (m *Machine) drainAt() time.Time {
	if !m.rules.Recycles || m.rules.MaxLifetime <= 0 || m.worker.active == 0 || m.cond.State == messages.Draining {
		return time.Time{}
	}
	return latest(m.worker.since.Add(m.rules.MaxLifetime), m.worker.noDrainUntil)
}

// Awaits reports whether the end of that probe still decides anything.
func (m *Machine) Awaits(probe int) bool { return probe != 0 && probe == m.worker.probe }
