package actors_test

import (
	"context"
	"encoding/json"
	"fmt"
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

func TestSubscriptionsTakeNoOtherCallersRoom(t *testing.T) {
	const limit = 10
	subscribe := func(r *rig, i int) error {
		return r.Watch(r.t.Context(), "s", fmt.Sprint("faults://items/", i), messages.Caller{ID: "ann"}, func(json.RawMessage) {})
	}
	for what, flood := range map[string]func(*rig){
		"requests": func(r *rig) {
			for i := range 3 * limit {
				go func() { _ = subscribe(r, i) }() // Most are refused.
			}
		},
		"renewals": func(r *rig) {
			for i := range 3 * limit {
				r.must(subscribe(r, i))
			}
			r.server.Crash()
		},
	} {
		t.Run(what, func(t *testing.T) {
			withPolicy(config.Policy{MaxQueuedCalls: limit}).faulty("freeze:method=resources/subscribe,delay=1s").run(t, func(r *rig) {
				flood(r)
				synctest.Wait()
				p := r.begin(from("bob", "echo", `{}`, 0))
				r.must(p.wait())
				equal(r, "wait", p.took, time.Second)
			})
		})
	}
}

func TestAWaitingUnsubscriptionDoesNotEndALaterWatch(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		ctx, end := context.WithCancel(r.t.Context())
		r.must(r.Watch(ctx, "s", "faults://bytes", messages.Caller{}, func(json.RawMessage) {}))
		last, endLast := context.WithCancel(r.t.Context())
		r.watch(last)
		r.begin(from("bob", "sleep", `{"ms":1000}`, 0))
		end()
		synctest.Wait()
		endLast()
		synctest.Wait()
		updates := r.watch(r.t.Context())
		r.touch("")
		equal(r, "updates", updates(), 1)
	})
}
