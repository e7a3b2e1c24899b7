// Package wait has the waits that something can cut short.
package wait

import (
	"context"
	"time"
)

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	return !Closed(ctx.Done(), d)
}

// Closed reports whether done is closed within limit. It looks again when the time
// is up, because a process that got no CPU meanwhile finds both ready at once.
func Closed(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
	}
	return IsClosed(done)
}

// IsClosed does not wait.
func IsClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Awake is [Closed] for a long limit. It counts the time a second at a time, so that
// a pause of this process, or of the machine, uses up no more than one.
func Awake(done <-chan struct{}, limit time.Duration) bool {
	for ; limit > time.Second; limit -= time.Second {
		if Closed(done, time.Second) {
			return true
		}
	}
	return Closed(done, limit)
}

// All reports whether every channel was closed before ctx ended.
func All(ctx context.Context, channels ...<-chan struct{}) bool {
	for _, ch := range channels {
		select {
		case <-ch:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
