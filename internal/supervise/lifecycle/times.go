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

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
