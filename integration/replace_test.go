//go:build unix

package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAnEntryWhoseCommandIsMissingLeavesTheOldOneRunning(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{}).Server
	h := start(t, s)
	pid, typo := h.pid("s"), s
	typo.Command = "no-such-command"
	h.apply(&config.Config{Servers: []config.Server{typo}})
	equal(t, "the process", h.pid("s"), pid)
	contains(t, h.status("s").Replacing, "the old one is still running", `"no-such-command" was not found`)
	contains(t, h.log.String(), "not replaced")

	h.apply(&config.Config{Servers: []config.Server{s}})
	equal(t, "the process once the edit is undone", h.pid("s"), pid)
	equal(t, "the note", h.status("s").Replacing, "")
}

func TestAnEntryWhoseCommandIsMissingLeavesAnIdleServersToolsListed(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{}).Server
	s.Policy.IdleTimeout = time.Millisecond
	h := start(t, s)
	h.await("s", messages.Idle)
	s.Command = "no-such-command"
	h.apply(&config.Config{Servers: []config.Server{s}})
	eventually(t, "the entry to be refused", func() bool { return h.status("s").Replacing != "" })
	equal(t, "its tools are listed", h.offers("s", "echo"), true)
}

func TestMaxMemory(t *testing.T) {
	t.Parallel()
	healthy := start(t, child(t, "s", faults.Script{}).Server)
	pid := healthy.pid("s")
	limit := int(proc.Memory([]int{pid})[pid]) + 32<<20
	leaking := func(t *testing.T, bytes int) (*host, fake) {
		s := child(t, "s", faulty(fmt.Sprintf("leak:tool=effect,count=%d", bytes)))
		s.Policy.MaxMemory = limit
		return start(t, s.Server), s
	}

	t.Run("replaces a server between calls", func(t *testing.T) {
		t.Parallel()
		h, _ := leaking(t, 48<<20)
		events, before := h.Events(h.ctx), h.pid("s")
		running := h.begin(h.ctx, request("s", "effect", `{"ms":2500}`))
		contains(t, nextEvent(t, events, messages.Replacing).Cause, "past max_memory")
		must(t, <-running)
		equal(t, "it was replaced", h.pid("s") != before, true)
	})
	t.Run("and at once past twice the limit", func(t *testing.T) {
		t.Parallel()
		h, _ := leaking(t, 2*limit)
		contains(t, h.fails(messages.OutcomeUnknown, "s", "effect", forever).text, "past max_memory")
		h.recovers("s")
	})
	t.Run("also when it only finishes its calls beside its successor", func(t *testing.T) {
		t.Parallel()
		s := child(t, "s", faulty(fmt.Sprintf("leak:tool=effect,count=%d", 2*limit)))
		s.Policy.MaxMemory, s.Policy.Overlap = 2*limit, config.Yes
		h := start(t, s.Server)
		running := h.begin(h.ctx, request("s", "effect", forever))
		eventually(t, "the successor", func() bool { return h.status("s").Restarts > 0 })
		s.Policy.MaxMemory = limit // The old process is past twice this.
		h.apply(&config.Config{Servers: []config.Server{s.Server}})
		contains(t, wantKind(t, <-running, messages.OutcomeUnknown).text, "past max_memory")
	})
	t.Run("parks one that starts above it", func(t *testing.T) {
		t.Parallel()
		s := child(t, "s", faults.Script{})
		s.Policy.MaxMemory = 1 << 20
		status := start(t, s.Server).await("s", messages.Parked)
		contains(t, status.Error+status.Next, "as soon as it has started", "Raise its max_memory")
	})
}
