//go:build unix

package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestDiscoveryAdmitsOnlySoManyAtOnce(t *testing.T) {
	t.Parallel()
	server := scripted(t, faults.Script{})
	var greeting, most atomic.Int32
	var mu sync.Mutex
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	// Each first request is held until the slots are full, and is over before its server is ready.
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Session-Id") == "" {
			mu.Lock()
			most.Store(max(most.Load(), greeting.Add(1)))
			mu.Unlock()
			if most.Load() >= 3 {
				fill()
			}
			select {
			case <-full:
			case <-r.Context().Done():
			}
			greeting.Add(-1)
		}
		server.ServeHTTP(w, r)
	}))
	cfg := &config.Config{Discovery: config.Discovery{Concurrency: 3, Hold: never}}
	for i := range 12 {
		cfg.Servers = append(cfg.Servers, config.Server{Name: fmt.Sprint("s", i), URL: url})
	}
	h := launch(t, cfg, actors.Options{}).ready()
	equal(t, "the most attempts at once", most.Load(), 3)
	for _, status := range h.Status() {
		equal(t, status.Server, status.State, messages.Ready)
	}
}

func TestMuteServersDoNotKeepTheirSlots(t *testing.T) {
	t.Parallel()
	mute := child(t, "mute", faulty("mute"))
	mute.Policy.ConnectTimeout = never
	h := launch(t, &config.Config{
		Servers: []config.Server{mute.Server}, Discovery: config.Discovery{Concurrency: 1, Hold: 50 * time.Millisecond},
	}, actors.Options{})
	mute.await(t, 1, faults.Started)
	must(t, h.Add(h.ctx, child(t, "good", faults.Script{}).Server))
	h.call("good", "echo", "")
}

func TestALockHolderDoesNotHoldUpDiscovery(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		signal syscall.Signal
		hold   time.Duration
	}{{"dead", syscall.SIGKILL, never}, {"frozen", syscall.SIGSTOP, 50 * time.Millisecond}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			home, mute := t.TempDir(), child(t, "mute", faulty("mute"))
			writeServers(t, home, map[string]any{"mute": mute.entry(map[string]any{"connect_timeout": "1h"})})
			writeFile(t, filepath.Join(home, "mcp.toml"), "[mcp]\ndiscovery_hold = \"1h\"\n")
			self, err := os.Executable()
			must(t, err)
			holder := exec.CommandContext(t.Context(), self, hostFlag, home)
			must(t, holder.Start())
			t.Cleanup(func() { _ = holder.Wait() })
			mute.await(t, 1, faults.Started)
			locked, err := flock.New(filepath.Join(home, "hermes-mcp", "discovery.lock")).TryLock()
			must(t, err)
			equal(t, "the lock was free", locked, false)

			must(t, holder.Process.Signal(c.signal))
			launch(t, &config.Config{
				Home: home, Servers: []config.Server{child(t, "good", faults.Script{}).Server}, Discovery: config.Discovery{Hold: c.hold},
			}, actors.Options{}).call("good", "echo", "")
		})
	}
}
