package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
)

// A Relister paces the lists that a server's change notifications ask for. The
// zero value allows the first at once.
type Relister struct {
	next      time.Time
	unchanged int
}

// At returns when a list that is wanted now may start.
func (r *Relister) At(now time.Time) time.Time { return Latest(r.next, now) }

// Done records a list. The pace slows while lists show no change, and is
// forgiven after a quiet spell.
func (r *Relister) Done(now time.Time, changed bool, policy *config.Policy) {
	if changed || now.Sub(r.next) > policy.RelistMax {
		r.unchanged = 0
	}
	if !changed {
		r.unchanged++
	}
	r.next = now.Add(backoff.Delay(policy.RelistInterval, policy.RelistMax, r.unchanged))
}

// ListTimeout returns how long a list of tools may take, given how long the last
// one on its connection took, or zero. On a serial server calls wait behind it, so
// there it gets only twice as long.
func ListTimeout(entry *config.Server, took time.Duration) time.Duration {
	p := &entry.Policy
	if took == 0 || entry.Parallel {
		return p.ConnectTimeout
	}
	return min(max(2*took, p.ProbeTimeout), p.ConnectTimeout)
}

// maxListRetries spares a server whose list never works.
const maxListRetries = 5

// ListAgain reports whether a list of prompts or resources is tried again unasked, when
// it has failed that often in a row. One that timed out is not, since calls
// would wait behind it each time.
func ListAgain(f failure.Error, timedOut bool, failures int) bool {
	return f.Class == failure.Transient && !timedOut && failures <= maxListRetries
}
