package actors_test

import (
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAChangedListIsReadAgain(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		changed := r.Changed()
		r.text("grow")
		<-changed
		equal(r, "result", r.text("grown"), "called grown")
	})
}

func TestAListThatHangsHoldsCallsOnlyBriefly(t *testing.T) {
	setup{}.faulty("drop:method=tools/list,nth=2,times=1").run(t, func(r *rig) {
		r.text("grow")
		time.Sleep(time.Second)
		began := time.Now()
		r.text("echo")
		equal(r, "the wait", time.Since(began), 4*time.Second)
		time.Sleep(time.Minute)
		equal(r, "result", r.text("grown"), "called grown")
	})
}

func TestAFloodOfChangesCostsFewLists(t *testing.T) {
	setup{}.faulty("notification-flood:count=5").run(t, func(r *rig) {
		for range 130 {
			r.text("echo")
			time.Sleep(500 * time.Millisecond)
		}
		// The first, and then at 0, 1, 3, 7, 15, 31 and 63 seconds.
		equal(r, "lists", r.seen(faults.Received, "tools/list"), 8)
	})
}

func TestAFailedListOfPromptsIsTriedAgain(t *testing.T) {
	for _, tt := range []struct {
		fault    string
		failures int
		listed   bool
	}{
		{"http-status:method=prompts/list,times=2", 2, true},
		{"http-status:method=prompts/list", 6, false},
		{"drop:method=prompts/list", 1, false},
	} {
		setup{}.remote().faulty(tt.fault).run(t, func(r *rig) {
			time.Sleep(time.Hour)
			equal(r, tt.fault+": failures", r.seen(faults.Fired), tt.failures)
			equal(r, tt.fault+": has prompts", len(r.Catalog().Prompts) > 0, tt.listed)
			equal(r, tt.fault+": state", r.status().State, messages.Ready)
		})
	}
}

func TestASlowListKeepsThePagesThatCame(t *testing.T) {
	s := setup{script: faults.Script{PageSize: 1}}
	s.faulty("drop:method=resources/list,nth=2").run(t, func(r *rig) {
		equal(r, "resources", len(r.Catalog().Resources), 1)
	})
}

func TestListsAreReadAgainWhenUsedAfterTheirTTL(t *testing.T) {
	s := setup{script: faults.Script{TTLMillis: 60_000}}.modern()
	lists := func(r *rig) int { return r.seen(faults.Received, "tools/list") }
	s.run(t, func(r *rig) {
		r.text("echo")
		time.Sleep(time.Hour)
		equal(r, "lists while fresh, or unused", lists(r), 1)
		r.text("echo")
		r.text("echo")
		time.Sleep(time.Hour)
		equal(r, "lists after a use", lists(r), 2)
	})
	s.faulty("drop:method=prompts/list").run(t, func(r *rig) {
		time.Sleep(time.Hour)
		r.text("echo")
		time.Sleep(time.Hour)
		equal(r, "lists beside one that hangs", lists(r), 2)
		equal(r, "reads of the one that hangs", r.seen(faults.Fired), 1)
	})
	s.remote().run(t, func(r *rig) {
		time.Sleep(4 * time.Minute)
		equal(r, "lists after a keepalive", lists(r), 2)
	})
}
