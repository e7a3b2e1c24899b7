package actors_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestCallsRunOneAtATimeInTheirOrder(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		var calls []*pending
		for range 5 {
			calls = append(calls, r.begin(request("sleep", `{"ms":1000}`)))
		}
		s := r.status()
		equal(r, "in flight and queued", [2]int{s.InFlight, s.Queued}, [2]int{1, 4})
		for i, p := range calls {
			r.must(p.wait())
			equal(r, "time taken", p.took, time.Duration(i+1)*time.Second)
		}
	})
}

func TestAParallelServerRunsUpToItsLimit(t *testing.T) {
	withPolicy(config.Policy{MaxConcurrentCalls: 3}).parallel().run(t, func(r *rig) {
		var calls []*pending
		for range 7 {
			calls = append(calls, r.begin(request("sleep", `{"ms":1000}`)))
		}
		for i, p := range calls {
			r.must(p.wait())
			equal(r, "time taken", p.took, time.Duration(i/3+1)*time.Second)
		}
	})
}

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	for limit, waiting := range map[int]int{2: 2, config.Off: 0} {
		withPolicy(config.Policy{MaxQueuedCalls: limit}).run(t, func(r *rig) {
			var last *pending
			for range 1 + waiting {
				last = r.begin(request("sleep", `{"ms":1000}`))
			}
			p := r.begin(request("effect", `{}`))
			equal(r, "retry is safe", r.fails(p.wait(), messages.Busy).RetrySafe, true)
			equal(r, "time taken", p.took, 0)
			r.must(last.wait())
			equal(r, "effects", r.seen(faults.Effect), 0)
		})
	}
}

func TestCallsThatExpireInTheQueueAreNotSentAndDoNotStrike(t *testing.T) {
	withPolicy(config.Policy{Timeout: 10 * time.Second}).run(t, func(r *rig) {
		long := r.begin(request("sleep", `{"ms":60000,"steps":12}`))
		for range 4 {
			p := r.begin(request("effect", `{}`))
			r.fails(p.wait(), messages.Busy)
			equal(r, "time taken", p.took, 10*time.Second)
		}
		equal(r, "breaker", r.status().Breaker, messages.BreakerIsClosed)
		r.must(long.wait())
		equal(r, "effects", r.seen(faults.Effect), 0)
	})
}

func TestASlowCallerStillGetsTheLastProgress(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		var seen []float64
		_, err := r.Call(r.t.Context(), "mcp__s__sleep", []byte(`{"ms":2000,"steps":2000}`), func(p messages.Progress) {
			if seen = append(seen, p.Progress); len(seen) == 1 {
				time.Sleep(time.Minute)
			}
		})
		r.must(err)
		equal(r, "some were dropped", len(seen) < 2000, true)
		equal(r, "from first to last", seen[len(seen)-1]-seen[0], 1999)
	})
}

func TestProgressRenewsTheTimeoutUpToMaxTimeout(t *testing.T) {
	local := withPolicy(config.Policy{Timeout: 10 * time.Second, MaxTimeout: time.Minute})
	for _, s := range []setup{local, local.remote()} {
		s.run(t, func(r *rig) {
			steps := 0
			_, err := r.Call(r.t.Context(), "mcp__s__sleep", []byte(`{"ms":50000,"steps":10}`), func(messages.Progress) { steps++ })
			r.must(err)
			equal(r, "progress reports", steps, 10)

			p := r.begin(request("sleep", `{"ms":100000,"steps":20}`))
			r.fails(p.wait(), messages.Timeout)
			equal(r, "time taken", p.took, time.Minute)
			equal(r, "cancellations", r.seen(faults.Cancelled), 1)
		})
	}
}

func TestACallWaitsOnlySoLongForAServerThatIsDown(t *testing.T) {
	withPolicy(config.Policy{BackoffInitial: time.Minute}).run(t, func(r *rig) {
		r.server.Crash()
		retryAt := r.status().RetryAt
		p := r.begin(request("echo", `{}`))
		equal(r, "retry at", r.fails(p.wait(), messages.Unavailable).RetryAt, retryAt)
		equal(r, "time taken", p.took, 15*time.Second)
		equal(r, "starts", r.starts(), 1)
	})
}

func TestAReloadDoesNotRenewATimeout(t *testing.T) {
	withPolicy(config.Policy{Timeout: 10 * time.Second}).run(t, func(r *rig) {
		long := r.begin(request("sleep", `{"ms":60000,"steps":12}`))
		p := r.begin(request("echo", `{}`))
		time.Sleep(6 * time.Second)
		r.apply("", anotherCommand)
		r.fails(p.wait(), messages.Busy)
		equal(r, "time taken", p.took, 10*time.Second)
		r.must(long.wait())
	})
}

func TestCancellingReachesTheServerAndDoesNotStrike(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		for range 4 {
			p := r.begin(request("sleep", `{"ms":1000}`))
			p.cancel()
			if e := r.fails(p.wait(), messages.Cancelled); e.RetrySafe || !errors.Is(&e, context.Canceled) {
				r.t.Errorf("error = %#v", e)
			}
			time.Sleep(time.Second)
		}
		equal(r, "cancellations", r.seen(faults.Cancelled), 4)
		r.text("echo")
	})
}

func TestQueuedCallsThatAreCancelledTogetherAreNotSent(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.t.Context())
		safe := new(record[bool])
		for range 50 {
			go func() {
				_, err := r.Do(ctx, request("effect", `{"ms":1000}`))
				e, _ := errors.AsType[*messages.Error](err)
				safe.add(e.RetrySafe)
			}()
		}
		synctest.Wait()
		cancel()
		equal(r, "calls that are not safe to retry", len(slices.DeleteFunc(safe.all(), func(safe bool) bool { return safe })), 1)
		equal(r, "effects", r.seen(faults.Effect), 1)
	})
}

func TestCallsThatAreSentAgainKeepTheirPlace(t *testing.T) {
	setup{}.remote().faulty("expire-session:times=1").run(t, func(r *rig) {
		_, err := r.server.Inject(faults.Fault{Kind: faults.Freeze, Method: "initialize", Delay: time.Second})
		r.must(err)
		first, second := r.begin(request("counter", `{}`)), r.begin(request("counter", `{}`))
		r.must(errors.Join(first.wait(), second.wait()))
		equal(r, "order", first.result.Text()+second.result.Text(), "12")
	})
}

func TestABadRequestIsRefusedUnsent(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		for _, args := range []string{`[]`, `{"a":`, `{}}`} {
			_, err := r.call("echo", args)
			r.fails(err, messages.InvalidRequest)
		}
		_, err := r.call("ecko", `{}`)
		equal(r, "advice", r.fails(err, messages.UnknownName).Next, "Did you mean echo?")
		equal(r, "calls", r.seen(faults.Called), 0)
	})
}
