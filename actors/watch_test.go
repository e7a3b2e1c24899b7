package actors_test

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// watch subscribes ann to a resource. The function returns how many updates have
// come since it was last called.
func (r *rig) watch(ctx context.Context) func() int64 {
	r.t.Helper()
	var updates atomic.Int64
	r.must(r.Watch(ctx, "s", "faults://note", messages.Caller{ID: "ann"}, func(json.RawMessage) { updates.Add(1) }))
	return func() int64 {
		synctest.Wait()
		return updates.Swap(0)
	}
}

func (r *rig) touch(profile string) {
	r.t.Helper()
	_, err := r.Profile(profile).Do(r.t.Context(), from("ann", "touch", `{}`, 0))
	r.must(err)
}

func TestAWatchSurvives(t *testing.T) {
	perClient := setup{entry: config.Server{Share: config.ShareClient}}
	for what, upset := range map[string]func(*rig){
		"a crash":   func(r *rig) { r.server.Crash() },
		"a restart": func(r *rig) { r.must(r.Restart(r.t.Context(), "s")) },
		"a reload":  func(r *rig) { r.apply("", anotherCommand) },
		"a while without its entry": func(r *rig) {
			r.must(r.Remove(r.t.Context(), "s"))
			time.Sleep(time.Hour)
			r.must(r.Add(r.t.Context(), r.entry))
		},
		"a refused renewal": func(r *rig) {
			_, err := r.server.Inject(faults.Fault{Kind: faults.Refuse, Method: "resources/subscribe", Times: 2})
			r.must(err)
			r.server.Crash()
		},
	} {
		for name, s := range map[string]setup{"shared": {}, "modern": setup{}.modern(), "instance": perClient} {
			t.Run(what+"/"+name, func(t *testing.T) {
				s.run(t, func(r *rig) {
					updates := r.watch(r.t.Context())
					upset(r)
					time.Sleep(time.Minute)
					equal(r, "updates for what may have been missed", updates(), 1)
					r.touch("")
					equal(r, "updates", updates(), 1)
				})
			})
		}
	}
}

func TestAWatchLeavesAServerThatOnlyAnotherProfileStillUses(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		r.apply("work", unchanged)
		updates := r.watch(r.t.Context())
		r.apply("", anotherCommand)
		updates()
		r.touch("work")
		equal(r, "updates from the other profile", updates(), 0)
		r.touch("")
		equal(r, "updates from its own", updates(), 1)
	})
}

func TestTheLastWatchToEndUnsubscribes(t *testing.T) {
	withPolicy(config.Policy{IdleTimeout: time.Minute}).run(t, func(r *rig) {
		first, endFirst := context.WithCancel(r.t.Context())
		second, endSecond := context.WithCancel(r.t.Context())
		r.watch(first)
		r.watch(second)
		endFirst()
		time.Sleep(time.Hour)
		equal(r, "unsubscriptions", r.seen(faults.Received, "resources/unsubscribe"), 0)
		equal(r, "state while watched", r.status().State, messages.Ready)

		endSecond()
		equal(r, "unsubscriptions", r.seen(faults.Received, "resources/unsubscribe"), 1)
		time.Sleep(time.Minute)
		equal(r, "state", r.status().State, messages.Idle)
	})
}

func TestAnUpdateSurvivesABurstOfLogs(t *testing.T) {
	setup{}.faulty("notification-flood:count=5000,text=notifications/message").run(t, func(r *rig) {
		updates := r.watch(r.t.Context())
		r.touch("")
		equal(r, "updates", updates(), 1)
	})
}
