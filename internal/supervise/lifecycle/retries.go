package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// retries is what a server has spent since it last proved itself.
type retries struct {
	everConnected bool
	failures      int
	graceUsed     bool
	parkings      int
	coolUntil     time.Time
}

// failed decides what follows the end of a worker.
func (m *Machine) failed(ev Event) {
	proven, wasReady := m.cond.Proven, m.cond.Connected()
	m.endWorker(endOf(ev.Class))
	m.cond.Starting = false
	if m.downSince.IsZero() {
		m.downSince = m.now
	}

	r := &m.retries
	switch {
	case ev.Class == failure.Auth && proven && !r.graceUsed:
		r.graceUsed = true
		wait := max(m.rules.AuthGrace, m.paceWait())
		m.pace.ReserveN(m.now, 1)
		m.backOff(wait)
	case ev.Class == failure.Auth:
		m.park(messages.ParkedForLogin, 0)
	case ev.Class == failure.Permanent:
		m.park(messages.ParkedPermanent, 0)
	case ev.TimedOut && !r.everConnected:
		m.park(messages.ParkedTransient, 0)
	case proven && ev.RetryAfter <= 0:
		m.reconnectPaced()
	case ev.Class == failure.Expired && wasReady && r.failures == 0:
		// A session can expire before its first use. Twice in a row is a fault.
		r.failures++
		m.reconnectPaced()
	default:
		m.spendRetry(ev.RetryAfter)
	}
}

func (m *Machine) spendRetry(retryAfter time.Duration) {
	budget := m.rules.ReconnectRetries
	if !m.retries.everConnected {
		budget = m.rules.ConnectRetries
	}
	// A server may ask for a rest, but not for ever.
	retryAfter = min(retryAfter, m.rules.CooldownMax)
	m.retries.failures++
	if m.retries.failures > budget {
		m.park(messages.ParkedTransient, retryAfter)
		return
	}
	delay := backoff.Delay(m.rules.BackoffInitial, m.rules.BackoffMax, m.retries.failures)
	jitter := min(max(m.rules.BackoffJitter, 0), 1) * (2*m.random() - 1)
	m.backOff(max(delay+time.Duration(jitter*float64(delay)), retryAfter))
}

// reconnectPaced reconnects at once, unless a burst of restarts is used up.
func (m *Machine) reconnectPaced() {
	wait := m.paceWait()
	if wait > 0 && m.cond.State == messages.Backoff && m.cond.RetryAt.Sub(m.now) <= wait {
		return // Asking again must not put off the restart that is on its way.
	}
	m.pace.ReserveN(m.now, 1)
	if wait > 0 {
		m.backOff(wait)
		return
	}
	m.reconnect()
}

// paceWait returns how long a start that costs no budget must wait.
func (m *Machine) paceWait() time.Duration {
	missing := 1 - m.pace.TokensAt(m.now)
	return time.Duration(missing * float64(m.rules.RestartInterval)).Round(time.Microsecond)
}

func (m *Machine) backOff(delay time.Duration) {
	m.becomeUntil(messages.Backoff, m.now.Add(max(delay, 0)), "")
}

func (m *Machine) park(reason messages.ParkReason, atLeast time.Duration) {
	r := &m.retries
	r.parkings++
	cooldown := max(backoff.Delay(m.rules.CooldownInitial, m.rules.CooldownMax, r.parkings), atLeast)
	// With no rest at all, the call that woke the server would wake it for ever.
	r.coolUntil = m.now.Add(max(cooldown, m.rules.RestartInterval))

	interval := m.rules.ParkInterval
	if interval > 0 {
		// Nobody knows the tools of a server that never came up, so no call will
		// wake it: it tries again as soon as a call could have.
		if reason == messages.ParkedTransient && !r.everConnected && cooldown > 0 {
			interval = min(interval, cooldown)
		}
		interval = max(interval, atLeast)
	}
	m.becomeUntil(messages.Parked, After(m.now, interval), reason)
}

// unpark sets the budget of a server that wakes: one more failure parks it
// again, unless it has never connected.
func (m *Machine) unpark() {
	m.downSince = time.Time{}
	m.retries.failures = 0
	if m.retries.everConnected {
		m.retries.failures = max(m.rules.ReconnectRetries, 1)
	}
}

// prove clears everything that failures have cost, but not the pace of restarts.
func (m *Machine) prove() {
	if m.cond.Proven {
		return
	}
	m.cond.Proven = true
	m.retries = retries{everConnected: true}
	m.announce(messages.Proved)
}
