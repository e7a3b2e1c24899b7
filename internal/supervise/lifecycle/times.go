package lifecycle

import "time"

// Earliest returns the earliest of the deadlines. The zero time means never.
func Earliest(deadlines ...time.Time) time.Time {
	var first time.Time
	for _, t := range deadlines {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// Due reports whether the deadline has come. The zero time never does.
func Due(now, deadline time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

// After returns the deadline that is d after t, or never when d is off.
func After(t time.Time, d time.Duration) time.Time {
	if d <= 0 {
		return time.Time{}
	}
	return t.Add(d)
}

// doubled returns the nth term, from 1, of a series that doubles up to limit.
func doubled(first, limit time.Duration, n int) time.Duration {
	d := max(first, 0)
	limit = max(limit, d)
	for ; n > 1 && d > 0 && d < limit; n-- {
		d = 2 * min(d, limit/2+1)
	}
	return min(d, limit)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
