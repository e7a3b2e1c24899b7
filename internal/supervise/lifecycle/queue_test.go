package lifecycle_test

import (
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
)

// fill queues items whose first letter names their caller.
func fill(q *lifecycle.Queue[string], items string) {
	for item := range strings.FieldsSeq(items) {
		q.Insert(lifecycle.Lane{Caller: item[:1]}, item, nil)
	}
}

// serve takes up to n items in turn.
func serve(q *lifecycle.Queue[string], n int) (served []string) {
	for ; n > 0 && q.Len() > 0; n-- {
		for item := range q.Heads() {
			lane := lifecycle.Lane{Caller: item[:1]}
			q.Remove(lane, item)
			q.Served(lane)
			served = append(served, item)
			break
		}
	}
	return served
}

func TestCallersTakeTurnsAndKeepTheirOrder(t *testing.T) {
	var q lifecycle.Queue[string]
	fill(&q, "a1 a2 a3 a4")
	served := serve(&q, 1)
	fill(&q, "b1 b2 c1")
	if got := strings.Join(append(served, serve(&q, 10)...), " "); got != "a1 b1 c1 a2 b2 a3 a4" {
		t.Errorf("served %s", got)
	}
}

func TestTheCallerThatHoldsMostMakesRoom(t *testing.T) {
	var q lifecycle.Queue[string]
	fill(&q, "a1 a2 a3 b1 b2")
	for newcomer, want := range map[string]string{"a": "", "b": "", "c": "a3"} {
		if got, _ := q.Excess(lifecycle.Lane{Caller: newcomer}); got != want {
			t.Errorf("for %s, %q makes room, want %q", newcomer, got, want)
		}
	}
}
