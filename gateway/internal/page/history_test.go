package page

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAPanicLosesOnlyOneStepOfAHistory(t *testing.T) {
	h, panics := new(history), 0
	h.tasks.Panicked = func(*task.PanicError) { panics++ }
	h.survey(t.Context(), nil, nil)            // It has no System,
	h.record("p", messages.Event{Server: "a"}) // and no map.
	h.past = map[subject][]messages.Event{}
	h.record("p", messages.Event{Server: "a"})
	if kept := len(h.events("p", messages.Status{Server: "a"})); panics != 2 || kept != 1 {
		t.Errorf("%d panics were reported, and %d events kept", panics, kept)
	}
}
