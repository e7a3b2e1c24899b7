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
		r.text("echo", `{}`)
		began := time.Now()
		_, err := r.call("die", `{}`)
		if r.fails(err, messages.OutcomeUnknown).RetrySafe {
			r.t.Error("a call that may have run is said to be safe to retry")
		}
		if got := r.text("counter", `{}`); got != "1" || time.Since(began) != 0 {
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
		r.text("echo", `{}`)
		began := time.Now()
		_, err := r.call("wedge", `{}`)
		r.fails(err, messages.Timeout)
		r.text("echo", `{}`)
		if took := time.Since(began); took != time.Minute+5*time.Second || r.starts() != 2 {
			r.t.Errorf("back after %v and %d starts", took, r.starts())
		}
	})
}

func TestTheBreakerOpensOnAToolsOwnErrors(t *testing.T) {
	setup{}.run(t, func(r *rig) {
		for range 3 {
			r.text("fail", `{}`)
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
		r.text("echo", `{}`)
		if got := r.status().Breaker; got != messages.BreakerIsClosed || r.starts() != 1 {
			r.t.Errorf("breaker = %s after %d starts", got, r.starts())
		}
	})
}
