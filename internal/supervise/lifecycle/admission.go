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
	// Wait for a worker, or for a probe.
	Wait
	// RefuseParked it: the server is parked, and still cooling down.
	RefuseParked
	// RefuseBreaker it: its tool's breaker, or its server's, is open.
	RefuseBreaker
	// RefuseStopped it: the server's life is over.
	RefuseStopped
	// GiveWay to other callers for a moment: its tool is being tried apart from another.
	GiveWay
)

// A Verdict is a Decision with the details of a refusal.
type Verdict struct {
	Decision Decision
	// Until is when a retry can succeed, or zero when that is unknown.
	Until   time.Time
	Breaker messages.BreakerStatus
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
	case f.LockedOut():
		return Unauthorized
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

// MayTakeLastSlot reports whether a caller that has calls running may fill a worker. One that
// others have used lately keeps a slot for them, unless it has very few. In a gateway, where a
// new client may come at any time, one that has many always does.
func MayTakeLastSlot(now, othersCalledAt time.Time, slots int, role Role) bool {
	if role.Gateway && !role.Instance && slots >= 32 {
		return false
	}
	return slots < 4 || othersCalledAt.IsZero() || now.Sub(othersCalledAt) > 10*time.Minute
}
