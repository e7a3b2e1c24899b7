package lifecycle

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// retries is what a replica has spent since it last proved itself.
type retries struct {
	everConnected bool
	failures      int
	graceUsed     bool
	parkings      int
	coolUntil     time.Time
	// pace limits the starts that cost no budget.
	pace *rate.Limiter
}

type workerFailure struct {
	*Event
	wasReady, proven bool
	// explained says that the failure is one tool's, or a read's, and so not the server's.
	explained bool
}

// A retry says when to try again. The zero value is as soon as the pace allows.
type retry struct {
	// at is zero for a parked replica that does not try by itself.
	at     time.Time
	parked messages.ParkReason
}

// after decides what follows the end of a worker.
func (r *retries) after(now time.Time, f workerFailure, rules *Rules, random func() float64) retry {
	switch {
	case f.Class == failure.Auth && f.proven && !r.graceUsed:
		r.graceUsed = true
		wait := max(rules.AuthGrace, r.paceWait(now, rules), 0)
		r.pace.ReserveN(now, 1)
		return retry{at: now.Add(wait)}
	case f.Class == failure.Auth:
		return r.park(now, messages.ParkedForLogin, 0, rules)
	case rules.Restart == config.Temporary, rules.Restart == config.Transient && f.wasReady && f.Clean:
		r.coolUntil = time.Time{}
		return retry{parked: messages.ParkedByPolicy}
	case f.Class == failure.Permanent:
		return r.park(now, messages.ParkedPermanent, 0, rules)
	case f.TimedOut && !r.everConnected:
		return r.park(now, messages.ParkedTransient, 0, rules)
	case (f.proven || f.explained) && f.RetryAfter <= 0:
		return retry{}
	case f.Class == failure.Expired && f.wasReady && r.failures == 0:
		r.failures++ // A session can expire before its first use. Twice in a row is a fault.
		return retry{}
	}
	budget := rules.ReconnectRetries
	if !r.everConnected {
		budget = rules.ConnectRetries
	}
	retryAfter := min(f.RetryAfter, rules.CooldownMax) // A server may ask for a rest, but not for ever.
	r.failures++
	if r.failures > budget {
		return r.park(now, messages.ParkedTransient, retryAfter, rules)
	}
	delay := backoff.Delay(rules.BackoffInitial, rules.BackoffMax, r.failures)
	jitter := min(max(rules.BackoffJitter, 0), 1) * (2*random() - 1)
	return retry{at: now.Add(max(delay+time.Duration(jitter*float64(delay)), retryAfter))}
}

func (r *retries) park(now time.Time, reason messages.ParkReason, atLeast time.Duration, rules *Rules) retry {
	r.parkings++
	cooldown := max(backoff.Delay(rules.CooldownInitial, rules.CooldownMax, r.parkings), atLeast)
	// With no rest at all, the call that woke the server would wake it for ever.
	r.coolUntil = now.Add(max(cooldown, rules.RestartInterval))
	interval := rules.ParkInterval
	if interval > 0 {
		// Its tools are not listed, so few calls will wake it. One that costs no process to try,
		// or whose tools nobody has ever seen, tries as soon as a call could have.
		if reason == messages.ParkedTransient && (!r.everConnected || !rules.Recycles) && cooldown > 0 {
			interval = min(interval, cooldown)
		}
		interval = max(interval, atLeast)
	}
	return retry{After(now, interval), reason}
}

// unpark sets the budget of a replica that wakes: one more failure parks it again, unless it
// has never connected.
func (r *retries) unpark(rules *Rules) {
	r.failures = 0
	if r.everConnected {
		r.failures = max(rules.ReconnectRetries, 1)
	}
}

// forget clears everything but the pace.
func (r *retries) forget(everConnected bool) {
	*r = retries{everConnected: everConnected, pace: r.pace}
}

// paceWait returns how long a start that costs no budget must wait.
func (r *retries) paceWait(now time.Time, rules *Rules) time.Duration {
	missing := 1 - r.pace.TokensAt(now)
	return time.Duration(missing * float64(rules.RestartInterval)).Round(time.Microsecond)
}

func (r *retries) setPace(now time.Time, rules *Rules) {
	r.pace.SetLimitAt(now, rate.Every(rules.RestartInterval))
	r.pace.SetBurstAt(now, max(rules.RestartBurst, 1))
}
