//go:build unix

package integration_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Promise 2: a call that may have reached its tool is not sent again, and one that
// provably did not is sent once more.

func TestACallThatMayHaveRunIsNotRepeated(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"crash-during", "cut"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			onEachWire(t, func(t *testing.T, on wire) {
				s := on(faulty(fault + ":tool=effect,times=1"))
				h := start(t, s.Server)
				_, err := h.try("s", "effect", "")
				equal(t, "RetrySafe", wantKind(t, err, messages.OutcomeUnknown, messages.BadReply).RetrySafe, false)
				h.recovers("s")
				equal(t, "effects", s.count(faults.Effect), 1)
			})
		})
	}
}

// net/http resends some requests by itself when a reused connection breaks.
func TestADroppedSocketIsNotReplayed(t *testing.T) {
	t.Parallel()
	s := remote(t, "s", faulty("reset-after:tool=effect,times=1"))
	h := start(t, s.Server)
	h.call("s", "echo", "")
	h.fails(messages.OutcomeUnknown, "s", "effect", "")
	h.recovers("s")
	equal(t, "effects", s.count(faults.Effect), 1)
}

func TestCallsBehindACrashRunOnceOnTheNextProcess(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	h := start(t, s.Server)
	pid := h.pid("s")
	running := h.begin(h.ctx, request("s", "sleep", forever))
	s.await(t, 1, faults.Called, "sleep")
	queued := h.begin(h.ctx, request("s", "effect", ""))

	must(t, syscall.Kill(pid, syscall.SIGKILL))
	wantKind(t, <-running, messages.OutcomeUnknown)
	must(t, <-queued)
	equal(t, "calls", s.count(faults.Called, "sleep", "effect"), 2)
}

func TestAnExpiredSessionIsRenewedOnceForAllCallers(t *testing.T) {
	t.Parallel()
	s := remote(t, "s", faulty("expire-session:tool=effect,times=1"))
	s.Parallel = true
	h := start(t, s.Server)
	together(20, func(i int) {
		if _, err := h.try("s", "effect", fmt.Sprintf(`{"text":"%d"}`, i)); err != nil {
			t.Error(err)
		}
	})
	equal(t, "effects", s.count(faults.Effect), 20)
	equal(t, "distinct effects", len(tally(s.ledger().Of(faults.Effect))), 20)
	equal(t, "handshakes", s.count(faults.Received, "initialize"), 2)
}

// A 503 may come after the work was done, so only a harmless call goes again.
func TestOnlyATrustedReadSurvivesASessionLostInDoubt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, tool        string
		untrusted, resent bool
	}{
		{"a trusted read", "peek", false, true},
		{"an untrusted read", "peek", true, false},
		{"a write", "effect", false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := remote(t, "s", faulty(`http-status:status=503,text="session not found",times=1`))
			s.Untrusted = c.untrusted
			_, err := start(t, s.Server).try("s", c.tool, "")
			if c.resent {
				must(t, err)
			} else {
				wantKind(t, err, messages.OutcomeUnknown)
			}
		})
	}
}

func TestA401IsRetriedUnseen(t *testing.T) {
	t.Parallel()
	s := remote(t, "s", faulty("http-status:status=401,tool=effect,times=1"))
	h := start(t, s.Server)
	h.call("s", "echo", "")
	h.call("s", "effect", "")
	equal(t, "effects", s.count(faults.Effect), 1)
}
