package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Decision is what becomes of a waiting request.
type Decision uint8

// The decisions about a request.
const (
	// Send it when its turn comes.
	Send Decision = iota
	// Wait for a connection, or for a probe.
	Wait
	// RefuseParked it: the server is parked, and still cooling down.
	RefuseParked
	// RefuseUnreachable it: the breaker is open.
	RefuseUnreachable
	// RefuseRejected it: the breaker is open, on the tools' own errors alone.
	RefuseRejected
	// RefuseStopped it: the server's life is over.
	RefuseStopped
)

// A Verdict is a Decision with the details of a refusal.
type Verdict struct {
	Decision Decision
	// Until is when a retry can succeed, or zero when that is unknown.
	Until   time.Time
	Strikes int
}

// Admit decides what becomes of a waiting request now. Give Demand first, so
// that a server that can wake does.
func (m *Machine) Admit(work Work) Verdict {
	switch {
	case m.cond.State == messages.Stopped:
		return Verdict{Decision: RefuseStopped}
	case m.cond.State == messages.Parked:
		return Verdict{Decision: RefuseParked, Until: Earliest(m.retries.coolUntil, m.cond.RetryAt)}
	case m.cond.State != messages.Ready || m.cond.Suspect:
		// A new connection closes the breaker, so it has no say until the probe has.
		return Verdict{Decision: Wait}
	case work != ToolCall || m.cond.Breaker != messages.BreakerIsOpen && !m.breaker.trying:
		return Verdict{Decision: Send}
	case m.breaker.unreachable:
		return Verdict{Decision: RefuseUnreachable, Until: m.breaker.until, Strikes: m.breaker.strikes}
	default:
		return Verdict{Decision: RefuseRejected, Until: m.breaker.until, Strikes: m.breaker.strikes}
	}
}

// WaitLimit returns when a request that was queued at that time stops waiting
// for a server that is down. It is the zero time while the server is up or is
// making a fresh start, which has its own timeout.
func (m *Machine) WaitLimit(queued time.Time) time.Time {
	if m.downSince.IsZero() {
		return time.Time{}
	}
	return latest(queued, m.downSince).Add(max(m.rules.ReconnectWait, 0))
}

// Resend reports whether a request that failed goes again, unseen. That is so
// once, and only where it cannot have an effect twice.
func Resend(f failure.Error, harmless, resent bool) bool {
	if resent || f.Narrow || f.RetryAfter > 0 || f.Class == failure.Permanent {
		return false
	}
	return f.Unsent || harmless && f.Class == failure.Expired
}

// OutcomeOf says what a request's failure tells about its server. ended reports
// that the connection takes no more requests.
func OutcomeOf(f failure.Error, ended bool) Outcome {
	switch {
	case f.Class == failure.Expired || f.Class == failure.Auth:
		return Withdrawn
	case ended:
		return Lost
	case f.Class == failure.Transient && f.RetryAfter <= 0:
		return Broken
	default:
		return Refused
	}
}
