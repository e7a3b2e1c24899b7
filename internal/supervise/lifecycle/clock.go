package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A Clock times one request. Progress renews its timeout, and it stands still
// while a question waits for its answer.
type Clock struct {
	began time.Time
	// sentAt is since when the server has been free to work on the request.
	sentAt time.Time
	// from is where the timeout counts from.
	from time.Time
	// asking counts the open questions, the first of which came at askedAt. stood
	// is how long the clock stood still before that.
	asking  int
	askedAt time.Time
	stood   time.Duration
}

// NewClock returns the clock of a request that was made at that time.
func NewClock(began time.Time) Clock { return Clock{began: began, from: began} }

// Sent records that the server has the request, or has just ended an earlier one that held it up.
func (c *Clock) Sent(now time.Time) { c.sentAt = now }

// SentAt returns what Sent recorded.
func (c *Clock) SentAt() time.Time { return c.sentAt }

// Progress records progress. It may be told of the same progress again.
func (c *Clock) Progress(at time.Time) { c.from = Latest(c.from, at) }

// Ask records a question.
func (c *Clock) Ask(now time.Time) {
	c.asking++
	if c.asking == 1 {
		c.askedAt = now
	}
}

// Answer records the end of a question.
func (c *Clock) Answer(now time.Time) {
	if c.asking == 1 {
		c.Resume(now)
	} else if c.asking > 1 {
		c.asking--
	}
}

// Resume ends every open question.
func (c *Clock) Resume(now time.Time) {
	if c.asking == 0 {
		return
	}
	c.asking = 0
	c.stood += now.Sub(c.askedAt)
	c.from = c.from.Add(max(now.Sub(Latest(c.askedAt, c.from)), 0))
}

// Deadline returns when the request runs out of time. A server that never stops
// asking cannot put that off for ever: questions add no more than max_timeout,
// or than the time that a person has for one.
func (c *Clock) Deadline(entry *config.Server) time.Time {
	policy := &entry.Policy
	end := c.began.Add(policy.MaxTimeout)
	credit := max(policy.MaxTimeout, entry.Elicitation.Timeout)
	if c.asking > 0 {
		return end.Add(credit)
	}
	return Earliest(c.from.Add(policy.Timeout), end.Add(min(c.stood, credit)))
}

// Asking reports whether a question is open.
func (c *Clock) Asking() bool { return c.asking > 0 }

// Extended reports whether progress or a question has put off the deadline.
func (c *Clock) Extended() bool { return c.from.After(c.began) || c.asking > 0 }

// FullDeadline returns when the server will have had the request for a whole timeout.
func (c *Clock) FullDeadline(entry *config.Server) time.Time {
	fromSent := *c
	fromSent.began, fromSent.from = c.sentAt, Latest(c.from, c.sentAt.Add(c.stood))
	return fromSent.Deadline(entry)
}

// Negligible reports whether a wait took no real part of an entry's timeout.
func Negligible(wait time.Duration, entry *config.Server) bool {
	return wait <= min(entry.Policy.Timeout/20, 2*time.Second)
}
