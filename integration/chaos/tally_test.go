package chaos

import (
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAStateFromBeforeABlowDoesNotLiftIt(t *testing.T) {
	dealt := time.Now()
	var counted tally
	for _, offset := range []time.Duration{-time.Millisecond, time.Millisecond} {
		ev := messages.Event{Kind: messages.StateChanged, Server: "a", Time: dealt.Add(offset)}
		ev.State = messages.Ready
		counted.count(ev)
		if got := counted.reached("a", stateOf(ev), dealt); got != (offset > 0) {
			t.Errorf("ready %v from the blow: reached is %v", offset, got)
		}
	}
}
