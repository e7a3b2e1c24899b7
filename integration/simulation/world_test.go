package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	stepsPerRun = 60
	// rest outlasts every fault, cooldown and keepalive that can be under way.
	rest = 30 * time.Minute
	// closeLimit is the drain timeout, and what Close allows itself.
	closeLimit = 16 * time.Second
)

// A world is one run. Only the goroutine that takes the steps draws from random.
type world struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	began  time.Time

	gateway  bool
	system   *actors.System
	backends []*backend
	profiles []string
	cures    []func()
	watches  []*watch
	callers  sync.WaitGroup

	mu      sync.Mutex
	calls   map[string]*call // by token
	history []string
	// configs counts the changes of config, and arrivals the calls that have reached a server.
	configs, arrivals int
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), began: time.Now(),
		profiles: []string{"default", "work"}, calls: map[string]*call{},
	}
	w.gateway = w.chance(3)
	for _, name := range []string{"a", "b", "c"}[:1+w.random.IntN(3)] {
		w.backends = append(w.backends, newBackend(w, name))
	}
	return w
}

func (w *world) run() {
	defer w.printIfFailed()
	for _, b := range w.backends {
		defer b.close()
	}
	for range w.random.IntN(3) {
		w.injectFault()
	}
	opts := actors.Options{
		Gateway: w.gateway, Dial: w.dialStream,
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: w.dialHTTP}},
	}
	var err error
	if w.system, err = actors.Start(w.t.Context(), w.newConfig(w.profiles[0]), opts); err != nil {
		w.t.Fatal(err)
	}
	for _, profile := range w.profiles {
		go w.follow(profile, w.system.Profile(profile).Events(w.t.Context()))
	}

	for i := 0; i < stepsPerRun && !w.t.Failed(); i++ {
		w.step()
		// Steps that do not wait for the last one to settle race with it.
		if !w.chance(4) {
			synctest.Wait()
		}
		w.check()
	}
	if !w.chance(4) && !w.t.Failed() {
		w.checkRecovery()
	}
	w.close()
}

func (w *world) follow(profile string, events <-chan messages.Event) {
	for ev := range events {
		w.note("  %s/%s %s: %s %s %s %s", profile, ev.Server, ev.Instance, ev.Kind, ev.State, ev.Breaker, ev.Cause)
		if ev.Kind == messages.Panicked {
			w.fail("%s", ev.Cause)
		}
	}
}

func (w *world) close() {
	began, stop := time.Now(), w.system.Close
	if w.chance(2) {
		stop = func() error { return w.system.Shutdown(context.Background()) }
	}
	w.note("close")
	if err := stop(); err != nil || time.Since(began) > closeLimit {
		w.fail("closing took %v: %v", time.Since(began), err)
	}
	synctest.Wait()
	w.check()
	for _, c := range w.unanswered() {
		if !c.asksPerson {
			w.fail("%s has no answer after Close", c.token)
		}
	}
	for _, b := range w.backends {
		b.checkAllClosed()
	}
	w.callers.Wait()
}

// chance is true one time in n.
func (w *world) chance(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

// span returns a time up to limit. Round ones make timers coincide.
func (w *world) span(limit time.Duration) time.Duration {
	d := time.Duration(w.random.Int64N(int64(limit)))
	return max(d.Round(pick(w, time.Millisecond, time.Second, 5*time.Second)), time.Millisecond)
}

func (w *world) newConfig(profile string) *config.Config {
	cfg := &config.Config{Profile: profile}
	for _, b := range w.backends {
		if !w.chance(10) {
			cfg.Servers = append(cfg.Servers, b.newEntry(profile))
		}
	}
	return cfg
}

func (w *world) note(format string, args ...any) {
	line := fmt.Sprintf("%12v  ", time.Since(w.began)) + fmt.Sprintf(format, args...)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, line)
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.note("BROKEN: "+format, args...)
	w.t.Errorf(format, args...)
}

func (w *world) printIfFailed() {
	if w.t.Failed() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.t.Logf("run again with -seeds %d; its history:\n%s", w.seed, strings.Join(w.history, "\n"))
	}
}
