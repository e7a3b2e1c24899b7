package cluster

import "time"

// A schedule is a lease's length, from which every other time follows. Counted
// from when the last successful renewal was sent, with the default lease:
//
//	 1 s  the next renewal
//	14 s  no call is written and no process is started
//	15 s  running calls are given up, and the teardown begins
//	18 s  SIGKILL has been sent
//	20 s  the earliest that etcd can give the servers to another node
//
// An outage of 8 s can start just before a renewal and be followed by a
// reconnect and an election, and still leave seconds to spare.
type schedule time.Duration

func (s schedule) twentieths(n time.Duration) time.Duration { return time.Duration(s) / 20 * n }

func (s schedule) lease() time.Duration    { return time.Duration(s) }
func (s schedule) renewal() time.Duration  { return s.twentieths(1) }
func (s schedule) fence() time.Duration    { return s.twentieths(14) }
func (s schedule) abandon() time.Duration  { return s.twentieths(15) }
func (s schedule) teardown() time.Duration { return s.twentieths(3) }

// request bounds one request to etcd, so that several endpoints can be tried
// before the fence.
func (s schedule) request() time.Duration { return max(s.twentieths(3), time.Second) }

// A connection between nodes is pinged when quiet, and closed when that goes
// unanswered. Together these are less than a lease, so that the calls on a frozen
// node have ended by the time that its servers move.
func (s schedule) quiet() time.Duration      { return s.twentieths(5) }
func (s schedule) unanswered() time.Duration { return s.twentieths(10) }

const (
	// retryPace is the wait before something that failed is tried again.
	retryPace = 200 * time.Millisecond
	// startupDelay is how long the first node of a cluster waits for others, so that
	// it does not start every server only to hand most of them over.
	startupDelay = time.Second
	// statusPace is how often a node reports the figures of its servers.
	statusPace = time.Second
)

// within reports whether less than d has passed between two readings of the
// clock. The monotonic clock runs through SIGSTOP but not through a suspended
// machine, and the wall clock can be set back, so both must agree.
func within(from, to time.Time, d time.Duration) bool {
	return to.Sub(from) < d && to.Round(0).Sub(from.Round(0)) < d
}
