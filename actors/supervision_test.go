package actors_test

import (
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAProvenServerRestartsAtOnce(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		r.text("echo")
		began := time.Now()
		_, err := r.call("die", `{}`)
		if r.fails(err, messages.OutcomeUnknown).RetrySafe {
			r.t.Error("a call that may have run is said to be safe to retry")
		}
		if got := r.text("counter"); got != "1" || time.Since(began) != 0 {
			r.t.Errorf("counter = %s after %v, want 1 at once", got, time.Since(began))
		}
		if n := r.server.Ledger().Count(faults.Effect); n != 1 {
			r.t.Errorf("the call ran %d times", n)
		}
	})
}

func TestAFlappingServerParksAndWakesAfterItsCooldown(t *testing.T) {
	setup{script: faults.Script{Faults: faults.MustParse("flap:start=1-6")}}.run(t, func(r *rig) {
		for r.status().State != messages.Parked {
			time.Sleep(time.Second)
		}
		if n := r.starts(); n != 6 || len(r.Tools()) != 0 {
			r.t.Fatalf("parked after %d starts with %d tools, want 6 and 0", n, len(r.Tools()))
		}
		_, err := r.Call(r.t.Context(), "mcp__s__echo", nil)
		time.Sleep(time.Until(r.fails(err, messages.Unavailable).RetryAt))
		if _, err := r.Call(r.t.Context(), "mcp__s__echo", nil); err != nil {
			r.t.Fatal(err)
		}
		if s := r.status(); !s.Proven || s.Error != "" || r.starts() != 7 {
			r.t.Errorf("after waking: %+v, %d starts", s, r.starts())
		}
	})
}

func TestAWedgedServerIsReplacedAfterATimeout(t *testing.T) {
	setup{entry: config.Server{Policy: config.Policy{Timeout: time.Minute}}}.run(t, func(r *rig) {
		r.text("echo")
		began := time.Now()
		_, err := r.call("wedge", `{}`)
		r.fails(err, messages.Timeout)
		r.text("echo")
		if took := time.Since(began); took != time.Minute+5*time.Second || r.starts() != 2 {
			r.t.Errorf("back after %v and %d starts", took, r.starts())
		}
	})
}

func TestTheBreakerOpensOnAToolsOwnErrors(t *testing.T) {
	withPolicy(config.Policy{BreakerScope: config.BreakerPerServer}).run(t, func(r *rig) {
		for range 3 {
			r.text("fail")
		}
		_, err := r.call("echo", `{}`)
		e := r.fails(err, messages.BreakerOpen)
		if !strings.Contains(e.Cause, "rejected") {
			r.t.Errorf("cause = %q", e.Cause)
		}
		time.Sleep(time.Until(e.RetryAt))
		if got := r.status().Breaker; got != messages.BreakerIsHalfOpen {
			r.t.Fatalf("breaker = %s", got)
		}
		r.text("echo")
		if got := r.status().Breaker; got != messages.BreakerIsClosed || r.starts() != 1 {
			r.t.Errorf("breaker = %s after %d starts", got, r.starts())
		}
	})
}

func TestTheBreakerSaysUnreachableAfterTimeouts(t *testing.T) {
	withPolicy(config.Policy{BreakerScope: config.BreakerPerServer}).faulty("drop").run(t, func(r *rig) {
		for range 3 {
			_, err := r.call("echo", `{}`)
			r.fails(err, messages.Timeout)
			time.Sleep(time.Second)
		}
		_, err := r.call("echo", `{}`)
		if e := r.fails(err, messages.BreakerOpen); !strings.Contains(e.Cause, "unreachable") || time.Until(e.RetryAt) != time.Minute-time.Second {
			r.t.Errorf("error = %v, until %v", e, e.RetryAt)
		}
		equal(r, "starts of a server that answers its probes", r.starts(), 1)
	})
}

func TestImpatientCallersDoNotHideAWedgedServer(t *testing.T) {
	withPolicy(config.Policy{Timeout: time.Minute}).run(t, func(r *rig) {
		r.text("echo")
		p := r.begin(request("wedge", `{}`))
		for range 10 {
			next := r.begin(request("echo", `{}`))
			time.Sleep(7 * time.Second)
			p.cancel()
			p = next
		}
		time.Sleep(5 * time.Second)
		equal(r, "starts", r.starts(), 2)
	})
}

func TestKeepaliveReplacesAServerThatStopsAnswering(t *testing.T) {
	withPolicy(config.Policy{KeepaliveInterval: time.Minute}).faulty("freeze:method=ping,nth=2,times=1").run(t, func(r *rig) {
		time.Sleep(time.Minute)
		equal(r, "proven by a ping", r.status().Proven, true)
		time.Sleep(time.Minute + 29*time.Second)
		equal(r, "starts while the ping waits", r.starts(), 1)
		time.Sleep(time.Second)
		equal(r, "starts", r.starts(), 2)
	})
}

func TestKeepaliveFallsBackToAList(t *testing.T) {
	withPolicy(config.Policy{KeepaliveInterval: time.Minute}).faulty("drop:method=ping").run(t, func(r *rig) {
		time.Sleep(time.Hour)
		equal(r, "starts", r.starts(), 1)
		equal(r, "pings", r.seen(faults.Received, "ping"), 1)
		equal(r, "proven", r.status().Proven, true)
	})
}

// refuse has the server answer 401 to every message of some methods.
func (r *rig) refuse(methods ...string) (stop func()) {
	var stops []func()
	for _, method := range methods {
		stop, err := r.server.Inject(faults.Fault{Kind: faults.HTTPStatus, Status: 401, Method: method})
		r.must(err)
		stops = append(stops, stop)
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func TestAProvenServerGetsOneGraceWhenItsCredentialsAreRefused(t *testing.T) {
	setup{}.remote().run(t, func(r *rig) {
		r.text("echo")
		stop := r.refuse("*")
		p := r.begin(request("effect", `{}`))
		stop()
		r.must(p.wait())
		equal(r, "wait", p.took, time.Second)
		equal(r, "effects", r.seen(faults.Effect), 1)
	})
}

func TestA401ParksAServerOnlyIfAPingOrAListGetsOne(t *testing.T) {
	for also, want := range map[string]messages.ParkReason{"prompts/get": "", "ping": messages.ParkedForLogin, "tools/list": messages.ParkedForLogin} {
		setup{}.remote().run(t, func(r *rig) {
			r.refuse("tools/call", also)
			_, err := r.call("echo", `{}`)
			r.fails(err, messages.NeedsLogin)
			time.Sleep(10 * time.Second)
			equal(r, "park reason with a 401 for "+also, r.status().Parked, want)
		})
	}
}

func TestOnlyWhatCannotHaveAnEffectIsSentAgain(t *testing.T) {
	for _, tt := range []struct {
		name, fault, tool string
		untrusted         bool
		want              messages.ErrorKind
		fired             int
	}{
		{name: "session expired before it", fault: "expire-session:times=1", tool: "effect", fired: 1},
		{name: "only once", fault: "expire-session", tool: "effect", want: messages.Unavailable, fired: 2},
		{name: "session lost during it", fault: "expire-session:times=1,status=500", tool: "effect", want: messages.OutcomeUnknown, fired: 1},
		{name: "read-only", fault: "expire-session:times=1,status=500", tool: "peek", fired: 1},
		{name: "untrusted", fault: "expire-session:times=1,status=500", tool: "peek", untrusted: true, want: messages.OutcomeUnknown, fired: 1},
		{name: "reset", fault: "reset-after", tool: "effect", want: messages.OutcomeUnknown, fired: 1},
		{name: "503", fault: "http-status", tool: "effect", want: messages.OutcomeUnknown, fired: 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			setup{entry: config.Server{Untrusted: tt.untrusted}}.remote().faulty(tt.fault).run(t, func(r *rig) {
				if _, err := r.call(tt.tool, `{}`); tt.want == "" {
					r.must(err)
				} else {
					r.fails(err, tt.want)
				}
				equal(r, "faults met", r.seen(faults.Fired), tt.fired)
			})
		})
	}
}

func TestACallCannotRespawnAParkedServerInALoop(t *testing.T) {
	withPolicy(config.Policy{CooldownInitial: config.Off, ConnectRetries: config.Off}).faulty("crash").run(t, func(r *rig) {
		time.Sleep(time.Second)
		before := r.starts()
		_, err := r.call("echo", `{}`)
		r.fails(err, messages.Unavailable)
		equal(r, "starts, as many as at first", r.starts()-before, before)
	})
}

func TestAnIdleServerKeepsItsToolsAndWakes(t *testing.T) {
	withPolicy(config.Policy{IdleTimeout: time.Minute}).run(t, func(r *rig) {
		catalog := r.Catalog()
		time.Sleep(time.Minute)
		equal(r, "state", r.status().State, messages.Idle)
		r.text("echo")
		equal(r, "starts", r.starts(), 2)
		equal(r, "catalog", r.Catalog(), catalog)
	})
}

func TestALifetimeEndsThoughEveryCallIsLong(t *testing.T) {
	withPolicy(config.Policy{MaxLifetime: time.Minute, Timeout: 20 * time.Second}).parallel().run(t, func(r *rig) {
		var calls []*pending
		for range 100 {
			calls = append(calls, r.begin(request("sleep", `{"ms":15000}`)))
			time.Sleep(2 * time.Second)
		}
		for _, call := range calls {
			r.must(call.wait())
		}
		equal(r, "starts", r.starts(), 4)
	})
}

func TestADrainNeverFillsTheQueue(t *testing.T) {
	withPolicy(config.Policy{MaxLifetime: time.Minute, MaxQueuedCalls: 8, Overlap: config.No}).parallel().run(t, func(r *rig) {
		calls := []*pending{r.begin(request("sleep", `{"ms":200000}`))}
		for range 250 {
			calls = append(calls, r.begin(request("echo", `{}`)))
			time.Sleep(time.Second)
		}
		for _, call := range calls {
			r.must(call.wait())
		}
		equal(r, "starts", r.starts(), 2)
	})
}

func TestALifetimeEndsThoughCallsOverlapAndFailsNone(t *testing.T) {
	withPolicy(config.Policy{MaxLifetime: time.Minute}).parallel().run(t, func(r *rig) {
		var calls []*pending
		for range 100 {
			calls = append(calls, r.begin(request("sleep", `{"ms":5000}`)))
			time.Sleep(2 * time.Second)
		}
		for _, p := range calls {
			r.must(p.wait())
		}
		equal(r, "starts", r.starts(), 4)
	})
}

func TestOneLongCallDoesNotLetADrainFailOthers(t *testing.T) {
	withPolicy(config.Policy{MaxLifetime: time.Minute, Timeout: 20 * time.Second}).parallel().run(t, func(r *rig) {
		long := r.begin(request("sleep", `{"ms":180000,"steps":30}`))
		time.Sleep(61 * time.Second)
		equal(r, "state", r.status().State, messages.Draining)
		for range 35 {
			began := time.Now()
			r.text("echo")
			equal(r, "it waited over 2s", time.Since(began) > 2*time.Second, false)
			time.Sleep(3 * time.Second)
		}
		r.must(long.wait())
		equal(r, "starts", r.starts(), 3)
	})
}
