package actors_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (r *rig) says(err error, kind messages.ErrorKind, words string) {
	r.t.Helper()
	if e := r.fails(err, kind); !strings.Contains(e.Cause, words) {
		r.t.Errorf("the cause is %q, and does not say %q", e.Cause, words)
	}
}

func TestAFloodCostsAnotherCallerOneTurn(t *testing.T) {
	withPolicy(config.Policy{MaxQueuedCalls: 10}).run(t, func(r *rig) {
		var flood []*pending
		for range 11 {
			flood = append(flood, r.begin(from("ann", "sleep", `{"ms":1000}`, 0)))
		}
		p := r.begin(from("bob", "echo", `{}`, 0))
		r.says(flood[10].wait(), messages.Busy, "already waiting")
		r.must(p.wait())
		equal(r, "wait", p.took, time.Second)
	})
}

func TestOneCallerDoesNotFillAParallelServerThatOthersUse(t *testing.T) {
	withPolicy(config.Policy{MaxConcurrentCalls: 4}).parallel().run(t, func(r *rig) {
		r.must(r.begin(from("bob", "echo", `{}`, 0)).wait())
		for range 10 {
			r.begin(from("ann", "sleep", `{"ms":60000}`, 0))
		}
		p := r.begin(from("bob", "echo", `{}`, 0))
		r.must(p.wait())
		equal(r, "wait", p.took, 0)
	})
}

func TestACallerKeepsItsOrderBeforeTheFirstListing(t *testing.T) {
	for _, share := range []config.Share{config.ShareAll, config.ShareClient} {
		setup{}.faulty("slow-start").run(t, func(r *rig) {
			r.must(r.Remove(r.t.Context(), "s"))
			r.apply("", func(s *config.Server) { s.Share = share })
			var calls []*pending
			for range 100 {
				req := from("ann", "counter", `{}`, 0)
				req.Caller.Waiting = func() {}
				calls = append(calls, r.begin(req))
			}
			calls[50].cancel()
			for i, p := range slices.Delete(calls, 50, 51) {
				r.must(p.wait())
				equal(r, "counter", p.result.Text(), strconv.Itoa(i+1))
			}
		})
	}
}

func TestACallThatExpiresWaitingSaysWhatHeldTheServer(t *testing.T) {
	asking(config.Policy{Timeout: 5 * time.Second}).run(t, func(r *rig) {
		asked := r.begin(from("ann", "ask", `{}`, time.Minute))
		r.says(r.begin(from("bob", "echo", `{}`, 0)).wait(), messages.Busy, `an open question in another client's call of "ask"`)
		_, err := r.as(backend.Client{Token: "another"}, from("cyd", "echo", `{}`, 0))
		r.says(err, messages.Busy, "an open question in another client's call, sent")
		r.must(asked.wait())
	})
}

func TestTimeInTheQueueIsNotHeldAgainstTheServer(t *testing.T) {
	// The server reads nothing while it runs a call, as a blocking one does.
	withPolicy(config.Policy{Timeout: 12 * time.Second, BreakerThreshold: 1}).faulty("freeze:delay=10s").run(t, func(r *rig) {
		first, second := r.begin(from("ann", "echo", `{}`, 0)), r.begin(from("bob", "effect", `{}`, 0))
		r.must(first.wait())
		r.says(second.wait(), messages.Timeout, "of which it waited 10s")
		time.Sleep(time.Minute)
		s := r.status()
		equal(r, "starts and breakers", [2]int{r.starts(), len(s.Breakers)}, [2]int{1, 0})
	})
}

// The tool is not sleep, whose progress would renew each timeout.
func TestAnOverloadedServerStillCompletesWhatItHasRoomFor(t *testing.T) {
	// overload makes three calls a second for 300 s, and counts their outcomes.
	overload := func(r *rig, leastMillis int) map[messages.ErrorKind]int {
		random := rand.New(rand.NewPCG(1, 1))
		var calls []*pending
		for range 900 {
			calls = append(calls, r.begin(request("effect", fmt.Sprintf(`{"ms":%d}`, leastMillis+random.IntN(600)))))
			time.Sleep(time.Second / 3)
		}
		outcomes := map[messages.ErrorKind]int{}
		for _, p := range calls {
			e, _ := errors.AsType[*messages.Error](p.wait())
			outcomes[cmp.Or(e, &messages.Error{}).Kind]++
		}
		return outcomes
	}
	withPolicy(config.Policy{Timeout: 10 * time.Second}).run(t, func(r *rig) {
		if outcomes := overload(r, 700); outcomes[""] < 285 || outcomes[""]+outcomes[messages.Busy] < 895 {
			r.t.Errorf("with room for 300, the outcomes were %v", outcomes)
		}
		if outcomes := overload(r, 2700); outcomes[""] < 80 {
			r.t.Errorf("once it had slowed down and had room for 100, the outcomes were %v", outcomes)
		}
	})
}

func TestABadToolCostsThatTool(t *testing.T) {
	for tool, s := range map[string]setup{"die": {}, "wedge": {}, "effect": setup{}.faulty("drop:tool=effect")} {
		s.entry.Policy.ReconnectRetries = 1
		s.run(t, func(r *rig) {
			events := r.Events(r.t.Context())
			for range 3 {
				if _, err := r.call(tool, `{}`); err == nil {
					r.t.Fatalf("%s worked", tool)
				}
				time.Sleep(10 * time.Second)
			}
			_, err := r.call(tool, `{}`)
			r.says(err, messages.BreakerOpen, "the tool timed out or crashed")
			r.text("echo")
			s := r.status()
			equal(r, "the server's breaker", s.Breaker, messages.BreakerIsClosed)
			equal(r, "the open breaker", s.Breakers[0].Tool, tool)
			for ev := range events {
				if ev.Kind == messages.BreakerMoved {
					equal(r, "the event", ev.Tool+" "+string(ev.Breaker), tool+" open")
					break
				}
			}
		})
	}
}

func TestAToolsOwnErrorsCountForEachProfileApart(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		r.apply("work", unchanged)
		for range 3 {
			r.text("fail")
		}
		_, err := r.call("fail", `{}`)
		r.says(err, messages.BreakerOpen, "rejected")
		_, err = r.Profile("work").Do(r.t.Context(), request("fail", `{}`))
		r.must(err)
		equal(r, "breakers that each sees", [2]int{len(r.status().Breakers), len(r.Profile("work").Status()[0].Breakers)}, [2]int{1, 0})
	})
}

func TestAClientThatIsOverItsBudgetWaitsAlone(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		account := budget.New(100, 1000).NewAccount()
		account.Add(100)
		done := make(chan error, 1)
		go func() {
			_, err := r.as(backend.Client{Budget: account}, from("ann", "effect", `{}`, 0))
			done <- err
		}()
		equal(r, "calls that were sent", r.seen(faults.Called), 0)
		r.text("echo")
		account.Release(100)
		r.must(<-done)
		equal(r, "nothing is left in its account", account.TryAdd(99) && !account.Full(nil), true)
	})
}

func TestReplicasStartOnDemandFailAloneAndStopWhenIdle(t *testing.T) {
	withPolicy(config.Policy{Replicas: 3}).run(t, func(r *rig) {
		r.text("echo")
		equal(r, "replicas for one caller", r.status().Replicas, 1)
		var calls []*pending
		for range 6 {
			calls = append(calls, r.begin(request("sleep", `{"ms":1000}`)))
		}
		equal(r, "replicas", r.status().Replicas, 3)
		r.must(calls[5].wait())
		equal(r, "time for six calls", calls[5].took, 2*time.Second)

		long := r.begin(request("sleep", `{"ms":1000}`))
		_, err := r.call("die", `{}`)
		r.fails(err, messages.OutcomeUnknown)
		equal(r, "state", r.status().State, messages.Ready)
		r.must(long.wait())
		time.Sleep(2 * time.Minute)
		equal(r, "replicas when idle", r.status().Replicas, 1)
	})
}

func TestARemoteServerComesBackSoonAfterAnOutage(t *testing.T) {
	setup{}.remote().run(t, func(r *rig) {
		r.text("echo")
		cure, err := r.server.Inject(faults.Fault{Kind: faults.HTTPStatus, Method: "*"})
		r.must(err)
		_, _ = r.call("echo", `{}`)
		time.Sleep(45 * time.Second)
		equal(r, "state", r.status().State, messages.Parked)
		cure()
		time.Sleep(30 * time.Second)
		equal(r, "state", r.status().State, messages.Ready)
	})
}

func TestOneLongCallDoesNotGetShortOnesRefused(t *testing.T) {
	threeBehind := func(r *rig, long *pending) {
		var calls []*pending
		for range 3 {
			calls = append(calls, r.begin(from("bob", "effect", `{"ms":10}`, 0)))
		}
		for _, p := range append(calls, long) {
			r.must(p.wait())
		}
	}
	setup{}.run(t, func(r *rig) {
		r.must(r.begin(from("bob", "effect", `{"ms":10}`, 0)).wait())
		threeBehind(r, r.begin(from("ann", "effect", `{"ms":280000}`, 0)))
	})
	// Nor does one that never ends, and is all that is known of its tool.
	setup{}.run(t, func(r *rig) {
		other := from("cyd", "peek", `{"ms":5000}`, 0)
		r.begin(other)
		r.fails(r.begin(from("ann", "effect", `{"ms":3600000}`, 0)).wait(), messages.Timeout)
		threeBehind(r, r.begin(other))
	})
}

func TestAGatewayKeepsASlotForAClientThatHasYetToCall(t *testing.T) {
	asking(config.Policy{}).parallel().run(t, func(r *rig) {
		for range 100 {
			r.begin(from("ann", "ask", `{}`, time.Hour))
		}
		p := r.begin(from("bob", "echo", `{}`, 0))
		r.must(p.wait())
		equal(r, "wait", p.took, 0)
	})
}

func TestAReadThatCrashesItsServerDoesNotParkIt(t *testing.T) {
	setup{}.faulty("crash-during:method=resources/read").run(t, func(r *rig) {
		began := time.Now()
		for range 20 {
			_, err := r.Do(r.t.Context(), messages.Request{Method: messages.ReadResource, Server: "s", Name: "faults://note"})
			r.fails(err, messages.OutcomeUnknown)
		}
		r.text("echo")
		equal(r, "time for five restarts at once, and then one a second", time.Since(began), 15*time.Second)
	})
}

func TestAToolThatIsRetriedAtOnceOnASerialServerOpensItsBreaker(t *testing.T) {
	for _, timeout := range []time.Duration{time.Second, 10 * time.Second, 5 * time.Minute} {
		asking(config.Policy{Timeout: timeout}).faulty("drop:tool=effect").run(t, func(r *rig) {
			for range 3 {
				r.fails(r.begin(from("ann", "effect", `{}`, 0)).wait(), messages.Timeout)
			}
			equal(r, "another caller gets its question", r.answeredBy("bob"), true)
			r.fails(r.begin(from("ann", "effect", `{}`, 0)).wait(), messages.BreakerOpen)
		})
	}
}

func TestAReplicaThatIsLeftOverDoesNotKeepTheFirstAsleep(t *testing.T) {
	withPolicy(config.Policy{Replicas: 2, IdleTimeout: 2 * time.Second}).run(t, func(r *rig) {
		r.begin(request("sleep", `{"ms":1000}`))
		long := r.begin(request("sleep", `{"ms":60000}`))
		time.Sleep(10 * time.Second)
		r.apply("", func(s *config.Server) { s.Policy.Replicas = 1 })
		p := r.begin(request("echo", `{}`))
		r.must(errors.Join(p.wait(), long.wait()))
		equal(r, "wait", p.took, 0)
	})
}

func TestToolsThatAreAlwaysCalledWithOneThatCrashesAreNotBlamed(t *testing.T) {
	for _, tools := range [][]string{{"effect", "echo", "sleep"}, {"sleep", "effect", "echo"}, {"echo", "sleep", "effect"}} {
		setup{}.parallel().faulty("crash-during:tool=effect,delay=100ms", "latency:tool=echo,delay=200ms").run(t, func(r *rig) {
			for range 4 {
				var calls []*pending
				for _, tool := range tools {
					calls = append(calls, r.begin(from(tool, tool, `{"ms":60000}`, 0)))
				}
				for i, p := range calls {
					if e, ok := errors.AsType[*messages.Error](p.wait()); ok && e.Kind == messages.BreakerOpen && tools[i] != "effect" {
						r.t.Errorf("of %v: %v", tools, e)
					}
				}
			}
			open := r.status().Breakers
			equal(r, "the breakers that are not closed", fmt.Sprint(len(open), " ", open[0].Tool), "1 effect")
		})
	}
}
