package lifecycle

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// breaker counts the tool calls that failed in a row.
type breaker struct {
	strikes int
	// unreachable is true once a strike was anything but the tool's own error.
	unreachable bool
	// until is when an open breaker becomes half-open.
	until time.Time
	// trying is true while the one call of a half-open breaker runs.
	trying bool
}

// judge counts a tool call for or against the server.
func (m *Machine) judge(outcome Outcome) {
	b := &m.breaker
	b.trying = false
	// What fails one call and leaves the server reachable is that tool's own error.
	own := outcome == ToolError || outcome == Refused || outcome == Broken
	switch {
	case outcome == Withdrawn, outcome == Abandoned, outcome == Stalled:
	case outcome == Answered, own && !m.rules.CountToolErrors.Or(true):
		m.closeBreaker()
	case m.cond.Breaker != messages.BreakerIsOpen:
		b.strikes++
		b.unreachable = b.unreachable || !own
		if m.rules.BreakerThreshold > 0 && b.strikes >= m.rules.BreakerThreshold {
			m.moveBreaker(messages.BreakerIsOpen, m.now.Add(max(m.rules.BreakerCooldown, 0)))
		}
	}
}

func (m *Machine) closeBreaker() {
	m.breaker = breaker{}
	if m.cond.Breaker != messages.BreakerIsClosed {
		m.moveBreaker(messages.BreakerIsClosed, time.Time{})
	}
}

func (m *Machine) moveBreaker(to messages.Breaker, until time.Time) {
	m.cond.Breaker, m.breaker.until = to, until
	m.announce(messages.BreakerMoved)
}
