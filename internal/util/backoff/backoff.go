// Package backoff computes the waits between attempts at something that keeps failing.
package backoff

import "time"

// Delay returns the nth term, from 1, of a series that doubles from first up to limit.
func Delay(first, limit time.Duration, n int) time.Duration {
	d := max(first, 0)
	limit = max(limit, d)
	for ; n > 1 && d > 0 && d < limit; n-- {
		d = 2 * min(d, limit/2+1)
	}
	return min(d, limit)
}

// A Backoff counts the attempts that have failed in a row.
type Backoff struct {
	// First is the first wait, which doubles up to Limit.
	First, Limit time.Duration
	// ResetAfter is how long an attempt must last to start the series afresh. Zero means never.
	ResetAfter time.Duration
	// Immediate makes the first retry of a series wait for nothing.
	Immediate bool

	failures int
}

// Next returns the wait after an attempt that lasted so long and then failed.
func (b *Backoff) Next(lasted time.Duration) time.Duration {
	if b.ResetAfter > 0 && lasted >= b.ResetAfter {
		b.failures = 0
	}
	b.failures++
	switch {
	case !b.Immediate:
		return Delay(b.First, b.Limit, b.failures)
	case b.failures == 1:
		return 0
	default:
		return Delay(b.First, b.Limit, b.failures-1)
	}
}

// Failures returns the length of the present series.
func (b *Backoff) Failures() int { return b.failures }
