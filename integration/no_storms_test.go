//go:build unix

package integration_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Promise 4: nothing makes us respawn, reconnect, list or log without bound.

func TestAServerThatKeepsDyingIsParkedHoweverHardItIsCalled(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, fault string
		scope       config.BreakerScope
		most        int // one start, the retries, and the crashes that a tool is blamed for
	}{
		{"before the handshake", "crash", config.BreakerPerTool, 4},
		{"after the handshake", "flap", config.BreakerPerServer, 6},
		{"during calls", "flap", config.BreakerPerTool, 9},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := child(t, "s", faulty(c.fault))
			s.Protocol, s.Policy.BreakerScope = config.Legacy, c.scope
			h := launch(t, &config.Config{Servers: []config.Server{s.Server}}, actors.Options{})
			together(8, func(int) {
				for range 50 {
					if _, err := h.try("s", "echo", ""); err == nil {
						t.Error("a call succeeded")
					}
				}
			})
			equal(t, "the reason", h.await("s", messages.Parked).Parked, messages.ParkedTransient)
			if starts := s.count(faults.Started); starts < 2 || starts > c.most {
				t.Errorf("it was started %d times, want 2 to %d", starts, c.most)
			}
			eventually(t, "its tools to leave the list", func() bool { return len(h.Tools()) == 0 })
			equal(t, "RetryAt is unknown", h.fails(messages.Unavailable, "s", "echo", "").RetryAt.IsZero(), false)
			equal(t, "warnings of parking", strings.Count(h.log.String(), `"parked (transient)"`), 1)
		})
	}
}

func TestAProvenServerRestartsAtOnceOnlyInABurst(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Policy = config.Policy{BreakerThreshold: config.Off, RestartBurst: 3, RestartInterval: never, BackoffInitial: never, BackoffMax: never}
	h := start(t, s.Server)
	for range 4 {
		h.call("s", "echo", "")
		h.fails(messages.OutcomeUnknown, "s", "die", "")
	}
	h.await("s", messages.Backoff)
	equal(t, "starts", s.count(faults.Started), 4)
}

func TestAFloodOfChangesCostsFewLists(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s := on(faulty("notification-flood:count=2000"))
		s.Policy = config.Policy{RelistInterval: never, RelistMax: never}
		h := start(t, s.Server)
		for range 3 {
			h.call("s", "echo", "")
		}
		if lists := s.count(faults.Received, "tools/list"); lists > 2 {
			t.Errorf("it was listed %d times", lists)
		}
	})
}

func TestEndlessListsAreCutShort(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"endless-pages", "cursor-loop"} {
		s := child(t, "s", faulty(fault))
		h := start(t, s.Server)
		h.call("s", "echo", "")
		if pages := s.count(faults.Received, "tools/list"); pages > 50 || len(h.status("s").Warnings) == 0 {
			t.Errorf("%s: %d pages were read, with the warnings %q", fault, pages, h.status("s").Warnings)
		}
	}
}

func TestANoisyServerFillsNeitherTheLogNorTheDisk(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faulty("noise", "stderr-flood:method=tools/call,count=100000",
		"notification-flood:count=1000,text=notifications/message"))
	s.Policy.MaxLogBytes = 64 << 10
	state := t.TempDir()
	h := startWith(t, actors.Options{StateDir: state}, s.Server)
	began := time.Now()
	for range 20 {
		h.call("s", "echo", "")
	}
	must(t, h.sys.Close())

	// A server's messages are logged in a burst of 100, and then five a second.
	if lines, most := strings.Count(h.log.String(), "\n"), 130+5*int(time.Since(began).Seconds()); lines > most {
		t.Errorf("%d lines were logged, want at most %d", lines, most)
	}
	if size := len(readAll(t, filepath.Join(state, "logs"))); size == 0 || size > 4*s.Policy.MaxLogBytes {
		t.Errorf("the stderr logs hold %d bytes", size)
	}
}

func TestTheBreakerOpensAndOneCallClosesIt(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	brief := child(t, "brief", faults.Script{})
	s.Policy.BreakerCooldown, brief.Policy.BreakerCooldown = never, 20*time.Millisecond
	s.Policy.BreakerScope, brief.Policy.BreakerScope = config.BreakerPerServer, config.BreakerPerServer
	h := start(t, s.Server, brief.Server)
	for _, server := range []string{"s", "s", "s", "brief", "brief", "brief"} {
		_, err := h.try(server, "fail", "")
		must(t, err)
	}
	contains(t, h.fails(messages.BreakerOpen, "s", "echo", "").text, "rejected 3 calls", "Do not retry for")
	equal(t, "calls that got through", s.count(faults.Called), 3)
	h.recovers("brief")
	equal(t, "the breaker", h.status("brief").Breaker, messages.BreakerIsClosed)
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	s := remote(t, "s", faulty("http-status:method=*,status=429,delay=10m"))
	status := start(t, s.Server).await("s", messages.Backoff)
	if wait := status.RetryAt.Sub(status.Since); wait < 10*time.Minute {
		t.Errorf("the backoff is %v", wait)
	}
}
