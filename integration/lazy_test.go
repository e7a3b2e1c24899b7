//go:build unix

package integration_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// warmCache makes the servers lazy, starts each once, and returns the options of a
// System that finds their lists in its cache.
func warmCache(t *testing.T, fakes ...*fake) actors.Options {
	t.Helper()
	opts := actors.Options{StateDir: t.TempDir()}
	var servers []config.Server
	for _, f := range fakes {
		f.Lazy = true
		servers = append(servers, f.Server)
	}
	must(t, startWith(t, opts, servers...).sys.Close())
	return opts
}

func TestTwentyLazyServersListWithNoProcess(t *testing.T) {
	t.Parallel()
	fakes := make([]*fake, 20)
	for i := range fakes {
		fakes[i] = new(child(t, fmt.Sprint("s", i), faults.Script{Tools: []string{"echo", "pid"}}))
	}
	opts := warmCache(t, fakes...)
	var servers []config.Server
	for _, f := range fakes {
		servers = append(servers, f.Server)
	}
	h := startWith(t, opts, servers...)
	equal(t, "tools", len(h.Tools()), 40)
	contains(t, h.call("s0", "list_prompts", ""), "greet")
	for _, status := range h.Status() {
		equal(t, status.Server, status.State, messages.Idle)
	}

	together(50, func(int) {
		if _, err := h.try("s7", "pid", ""); err != nil {
			t.Error(err)
		}
	})
	must(t, h.sys.Close())
	for _, f := range fakes {
		want := 0
		if f.Name == "s7" {
			want = 1
		}
		equal(t, "starts of "+f.Name+" since it was cached", f.count(faults.Started)-1, want)
	}
}

func TestTheCacheIsUsedOnlyWhileItHolds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		ttl    int
		change func(t *testing.T, s *fake, state string)
		want   messages.State
	}{
		{name: "a zero ttlMs", want: messages.Idle},
		{name: "within ttlMs", ttl: 3_600_000, want: messages.Idle},
		{name: "past ttlMs", ttl: 3_600_000, want: messages.Ready, change: func(t *testing.T, _ *fake, state string) {
			for _, path := range filesIn(t, state) {
				must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
			}
		}},
		{name: "other credentials", want: messages.Ready, change: func(_ *testing.T, s *fake, _ string) { s.Env["API_KEY"] = "another" }},
		{name: "other filters", want: messages.Idle, change: func(_ *testing.T, s *fake, _ string) { s.Tools.Include = []string{"echo"} }},
		{name: "a damaged file", want: messages.Ready, change: func(t *testing.T, _ *fake, state string) {
			for _, path := range filesIn(t, state) {
				writeFile(t, path, `{"version":`)
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := child(t, "s", faults.Script{Revisions: []string{modern}, TTLMillis: c.ttl})
			opts := warmCache(t, &s)
			if c.change != nil {
				c.change(t, &s, opts.StateDir)
			}
			h := startWith(t, opts, s.Server)
			equal(t, "the state", h.status("s").State, c.want)
			h.call("s", "echo", "")
		})
	}
}

func TestAServerThatIsStillStartingIsListedFromTheCache(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faulty("mute:start=2+"))
	opts := warmCache(t, &s)
	s.Lazy = false
	h := launch(t, &config.Config{Servers: []config.Server{s.Server}}, opts)
	eventually(t, "the cached tools", func() bool { return h.offers("s", "echo") })
	equal(t, "starting", h.Catalog().Servers[0].Starting, true)
}

func TestRecyclingNeverCutsACall(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]config.Policy{
		"idle_timeout_seconds": {IdleTimeout: 20 * time.Millisecond},
		"max_lifetime_seconds": {MaxLifetime: 20 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := child(t, "s", faults.Script{})
			s.Policy, s.Parallel = policy, true
			h := start(t, s.Server)
			for range 2 {
				together(4, func(i int) {
					if _, err := h.try("s", "effect", fmt.Sprintf(`{"ms":%d}`, 50*i)); err != nil {
						t.Error(err)
					}
				})
				h.await("s", messages.Idle)
				for _, started := range s.ledger().Of(faults.Started) {
					awaitGone(t, started.PID)
				}
				equal(t, "its tools stay listed", h.offers("s", "effect"), true)
			}
			equal(t, "effects", s.count(faults.Effect), 8)
			equal(t, "failures", h.status("s").Failures, 0)
		})
	}
}
