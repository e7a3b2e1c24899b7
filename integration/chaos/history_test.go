package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestTheEndOfALifetimeIsNoOutage(t *testing.T) {
	var r record
	for i, s := range []messages.State{
		messages.Ready, messages.Draining, messages.Idle, messages.Connecting,
		messages.Ready, messages.Draining, messages.Connecting, messages.Ready, // It crashes while it drains.
	} {
		r.events = append(r.events, messages.Event{Kind: messages.StateChanged, State: s, Time: time.Unix(int64(i), 0)})
	}
	if got := r.outages(); !slices.Equal(got, []time.Duration{time.Second}) {
		t.Errorf("outages = %v, want only the crash's 1s", got)
	}
}

func TestAScenarioCanExpectADrain(t *testing.T) {
	mustParse(t, `call = [{server = "s", tool = "echo"}]`+"\n"+`expect = [{server = "s", states = ["draining"]}]`)
}
