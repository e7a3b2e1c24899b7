package cluster

import (
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A fitness is how likely a node is to get one server started. Lower is better, and
// etcd holds these numbers.
type fitness uint8

const (
	// fit nodes know of nothing against it.
	fit fitness = iota
	// retryable nodes failed to start it long ago, and failed ones lately.
	retryable
	failed
	// lacking nodes have no such command or directory.
	lacking
	// ineligible nodes have no such entry, lack its labels, or are leaving.
	ineligible
)

// A node that has failed to start a server is retryable after a wait that doubles with each failure.
const firstRetry, longestRetry = 10 * time.Minute, 24 * time.Hour

// A history is what a node has learnt of one entry since it last changed.
type history struct {
	// claim is the revision of our claim, or zero. While it lasts, worked says that the
	// server has been up, and counted that failures has been raised.
	claim           int64
	worked, counted bool

	failures int
	failedAt time.Time
	cause    string
	// missing is why the command cannot be found, unless the server works without it.
	missing string
}

// An observation is one look at a server.
type observation struct {
	claim int64
	// status is that of each of its entries and instances on this node.
	status  []messages.Status
	missing string
	// perProject says that it may start only in a client's directory, so parking proves nothing.
	perProject bool
}

// after returns the history with one more observation.
func (h history) after(now time.Time, o observation) history {
	if h.claim != o.claim {
		h.claim, h.worked, h.counted = o.claim, false, false
	}
	// A latency shows an answer from a process that came and went between two looks.
	if slices.ContainsFunc(o.status, func(s messages.Status) bool { return s.State == messages.Ready || s.Latency > 0 }) {
		h = history{claim: o.claim, worked: true}
	}
	parked := len(o.status) > 0 && !slices.ContainsFunc(o.status, func(s messages.Status) bool {
		return s.State != messages.Parked || s.Parked == messages.ParkedByPolicy // A move would restart it.
	})
	h.missing = o.missing
	switch {
	case h.worked && !parked:
		h.missing = ""
	case parked && !h.worked && !o.perProject && o.missing == "":
		if !h.counted {
			h.failures++
		}
		h.counted, h.failedAt, h.cause = true, now, o.status[0].Error
	}
	return h
}

// fitness also says why it is not fit.
func (h history) fitness(now time.Time) (_ fitness, why string) {
	switch {
	case h.missing != "":
		return lacking, h.missing
	case h.failures == 0:
		return fit, ""
	case now.Sub(h.failedAt) < backoff.Delay(firstRetry, longestRetry, h.failures):
		return failed, h.cause
	default:
		return retryable, h.cause
	}
}

// volunteer returns the servers that a node offers to own, out of those that it is eligible
// for. unfit has its fitness for those that it may not get started, and v may be nil.
//
// It offers one of those only if no node is fitter and the owner is less fit, or is itself.
// So a server that nobody can start stays where it is. Since this goes into the list that
// [place] reads, a node of a release that knows nothing of fitness makes the same plan.
func volunteer(self string, eligible []string, unfit map[string]fitness, v *view) []string {
	return slices.DeleteFunc(slices.Clone(eligible), func(server string) bool {
		own := unfit[server]
		if own == fit || v == nil {
			return own != fit
		}
		for name, r := range v.nodes {
			theirs := r.fitness(server)
			if name != self && (theirs < own || theirs == own && v.claims[server].node == name) {
				return true
			}
		}
		return false
	})
}
