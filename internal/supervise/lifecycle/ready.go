package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// connection is what is known of the current connection.
type connection struct {
	since   time.Time
	heardAt time.Time
	usedAt  time.Time
	used    bool
	active  int
	// probe numbers the probe whose answer still matters, or is zero.
	probe int
	// expiry is the first Expiry of the requests abandoned since heardAt.
	expiry time.Time
}

func (m *Machine) stepReady(ev Event) {
	switch ev.Kind {
	case Failed:
		m.failed(ev)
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
	m.conn.active++
	// A server that is busy with this request may not answer a keepalive.
	if !m.cond.Suspect {
		m.conn.probe = 0
	}
	if work == ToolCall {
		m.breaker.trying = m.cond.Breaker == messages.BreakerIsHalfOpen
	}
}

func (m *Machine) finished(ev Event) {
	work, outcome := ev.Work, ev.Outcome
	m.conn.active = max(m.conn.active-1, 0)
	if work != Chore {
		m.conn.used, m.conn.usedAt = true, m.now
	}
	switch outcome {
	case Answered, ToolError:
		m.heard()
		// Chores put off the keepalive, so one that comes when it was due stands for it.
		if work != Chore || Due(m.now, After(m.conn.since, m.rules.KeepaliveInterval)) {
			m.prove()
		}
	case Refused:
		m.heard()
	case Broken, Unanswered, Stalled:
		m.suspect()
	case Abandoned:
		// Callers who always give up first must not hide a wedged server.
		if m.conn.expiry = Earliest(m.conn.expiry, ev.Expiry); Due(m.now, m.conn.expiry) {
			m.suspect()
		}
	case Lost, Withdrawn:
	}
	if work == ToolCall {
		m.judge(outcome)
	}
	// A busy server is never idle at a Tick, so its lifetime is checked here.
	if outcome != Lost && work != Chore && Due(m.now, m.recycleAt()) {
		m.recycle()
	}
}

// heard records a reply. Any reply proves life, an error too.
func (m *Machine) heard() {
	m.conn.heardAt, m.conn.probe, m.conn.expiry = m.now, 0, time.Time{}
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
	m.conn.probe = m.probes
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
	case Due(m.now, m.silentAt()):
		m.suspect()
	case Due(m.now, m.keepaliveAt()):
		m.probe(m.rules.KeepaliveTimeout)
	}
}

func (m *Machine) recycle() {
	m.disconnect(Disconnect)
	m.become(messages.Idle)
}

func (m *Machine) proofAt() time.Time {
	if m.cond.Proven || m.rules.KeepaliveInterval > 0 {
		return time.Time{}
	}
	return After(m.conn.since, m.rules.ProofAfter)
}

func (m *Machine) keepaliveAt() time.Time {
	if m.conn.active > 0 || m.conn.probe != 0 {
		return time.Time{}
	}
	return After(m.conn.heardAt, m.rules.KeepaliveInterval)
}

// silentAt returns when silence after an abandoned request becomes suspect. A
// server that is busy with another request may not answer a probe.
func (m *Machine) silentAt() time.Time {
	if m.conn.active > 0 || m.cond.Suspect {
		return time.Time{}
	}
	return m.conn.expiry
}

func (m *Machine) recycleAt() time.Time {
	switch {
	case m.conn.active > 0:
		return time.Time{}
	case m.rules.ListOnly && !m.conn.used && !m.held:
		return m.conn.since
	case !m.rules.Recycles:
		return time.Time{}
	case m.held:
		return After(m.conn.since, m.rules.MaxLifetime)
	default:
		return Earliest(After(m.conn.since, m.rules.MaxLifetime), After(m.conn.usedAt, m.rules.IdleTimeout))
	}
}

// Awaits reports whether the end of that probe still decides anything.
func (m *Machine) Awaits(probe int) bool { return probe != 0 && probe == m.conn.probe }
