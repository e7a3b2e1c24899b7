package transports

import (
	"time"
)

// A backoff spaces the attempts to reopen a stream that should stay open, or to deliver a frame.
type backoff struct{ wait time.Duration }

// next returns the wait after a stream that lasted so long: one second, doubling
// up to a minute while streams are short.
func (b *backoff) next(lasted time.Duration) time.Duration {
	if lasted >= 10*time.Second {
		b.wait = 0
	}
	b.wait = min(max(2*b.wait, time.Second), time.Minute)
	return b.wait
}
