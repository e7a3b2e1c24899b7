package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// Grace returns how long a server has to stop working on a call that was cancelled. After a
// timeout it must be [Negligible], or a retry would never have a whole timeout, and never strike.
func Grace(timedOut bool, policy *config.Policy) time.Duration {
	if timedOut {
		return min(policy.Timeout/40, time.Second)
	}
	return time.Second
}

// A Caller is whose a call is.
type Caller struct {
	// Profile and Token are its tenant.
	Profile, Token string
	// ID is empty for a caller that nothing links to any other call.
	ID string
}

// Same reports whether both are known to be one caller.
func (c Caller) Same(o Caller) bool { return c.ID != "" && c == o }

// A Cancelled call has its answer, but the server may still be running it.
type Cancelled struct {
	Caller Caller
	// GraceEnd is when the server should have stopped.
	GraceEnd time.Time
	// Expiry is when it would have timed out, and can no longer own a question.
	Expiry time.Time
	// Probe numbers the last probe that was sent before the cancellation.
	Probe int
}

// CouldOwn reports whether a question that seems to be another caller's could be this call's.
// answered numbers the last probe that the server answered. A server that has read the
// cancellation and had its grace is believed to have stopped, but never at the risk of showing
// one tenant's question to another.
func (c Cancelled) CouldOwn(now time.Time, seems Caller, answered int) bool {
	switch {
	case c.Caller.Same(seems) || Due(now, c.Expiry):
		return false
	case c.Caller.Profile != seems.Profile || c.Caller.Token != seems.Token:
		return true
	default:
		return answered <= c.Probe || now.Before(c.GraceEnd)
	}
}

// Merge returns a call that could own whatever either of two of one tenant could.
func (c Cancelled) Merge(o Cancelled) Cancelled {
	if c.Caller != o.Caller {
		c.Caller.ID = ""
	}
	return Cancelled{Caller: c.Caller, GraceEnd: Latest(c.GraceEnd, o.GraceEnd), Expiry: Latest(c.Expiry, o.Expiry), Probe: max(c.Probe, o.Probe)}
}
