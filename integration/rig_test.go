//go:build unix

package integration_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// patience bounds every wait. Only a test that fails uses it up.
	patience = time.Minute
	// never is a timer that no test lives to see.
	never = time.Hour

	legacy = "2025-11-25"
	modern = "2026-07-28"
)

// quick shortens the pauses, and no limit that a healthy server could exceed on a
// loaded machine.
func quick() config.Policy {
	return config.Policy{
		BackoffInitial: 5 * time.Millisecond, BackoffMax: 20 * time.Millisecond, RestartInterval: 20 * time.Millisecond,
		AuthGrace: 5 * time.Millisecond, RelistInterval: 10 * time.Millisecond,
		StdinGrace: 100 * time.Millisecond, TermGrace: 100 * time.Millisecond,
		ReconnectWait: patience, CooldownInitial: never, CooldownMax: never, ParkInterval: never,
	}
}

// A host is one profile of a running System, with calls that fail the test.
type host struct {
	*actors.View
	sys *actors.System
	t   *testing.T
	ctx context.Context
	log *buffer
}

// launch starts a System that lasts as long as the test.
func launch(t *testing.T, cfg *config.Config, opts actors.Options) *host {
	t.Helper()
	if cfg.Policy == (config.Policy{}) {
		cfg.Policy = quick()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	log := &buffer{}
	opts.Logger = zerolog.New(log)
	sys, err := actors.Start(ctx, cfg, opts)
	must(t, err)
	t.Cleanup(func() {
		cancel()
		if err := sys.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
		if t.Failed() {
			t.Logf("the log:\n%.6000s", log)
		}
	})
	return &host{View: sys.View, sys: sys, t: t, ctx: ctx, log: log}
}

// startWith also waits for the servers.
func startWith(t *testing.T, opts actors.Options, servers ...config.Server) *host {
	t.Helper()
	return launch(t, &config.Config{Servers: servers}, opts).ready()
}

func start(t *testing.T, servers ...config.Server) *host {
	t.Helper()
	return startWith(t, actors.Options{}, servers...)
}

func (h *host) ready() *host {
	h.t.Helper()
	must(h.t, h.WaitReady(h.ctx))
	return h
}

// apply adds or reloads a profile, and returns it when it is ready.
func (h *host) apply(cfg *config.Config) *host {
	h.t.Helper()
	cfg.Policy = quick()
	must(h.t, h.sys.Apply(h.ctx, cfg))
	other := *h
	other.View = h.sys.Profile(cfg.Profile)
	return other.ready()
}

func (h *host) try(server, tool, args string) (messages.Result, error) {
	return h.Call(h.ctx, "mcp__"+server+"__"+tool, json.RawMessage(args))
}

// call returns the text of a call that must succeed.
func (h *host) call(server, tool, args string) string {
	h.t.Helper()
	res, err := h.try(server, tool, args)
	if err != nil || res.IsError {
		h.t.Fatalf("%s of %s: %s, %v", tool, server, res.Raw, err)
	}
	return res.Text()
}

// fails returns the error of a call that must fail in that way.
func (h *host) fails(kind messages.ErrorKind, server, tool, args string) failure {
	h.t.Helper()
	_, err := h.try(server, tool, args)
	return wantKind(h.t, err, kind)
}

// timesOut returns the error of a call that is sent and uses up a short timeout. On
// a busy machine that may pass before the call is sent, which is then made again.
func (h *host) timesOut(server, tool string) failure {
	h.t.Helper()
	var err error
	eventually(h.t, "the call to be sent", func() bool {
		_, err = h.try(server, tool, "")
		e, ok := errors.AsType[*messages.Error](err)
		return !ok || e.Kind != messages.Busy
	})
	return wantKind(h.t, err, messages.Timeout)
}

// recovers waits until a server answers.
func (h *host) recovers(server string) {
	h.t.Helper()
	eventually(h.t, server+" to answer", func() bool {
		_, err := h.try(server, "echo", "")
		return err == nil
	})
}

// begin makes a call in the background, and returns when it is in the queue.
func (h *host) begin(ctx context.Context, req messages.Request) <-chan error {
	done, queued := make(chan error, 1), make(chan struct{})
	req.Caller.Waiting = sync.OnceFunc(func() { close(queued) })
	go func() {
		_, err := h.Do(ctx, req)
		req.Caller.Waiting()
		done <- err
	}()
	<-queued
	return done
}

func request(server, tool, args string) messages.Request {
	return messages.Request{Server: server, Name: tool, Arguments: json.RawMessage(args)}
}

// forever are the arguments of a call that outlasts the test.
const forever = `{"ms":3600000}`

func (h *host) pid(server string) int {
	h.t.Helper()
	pid, err := strconv.Atoi(h.call(server, "pid", ""))
	must(h.t, err)
	return pid
}

func (h *host) status(server string) messages.Status {
	for _, s := range h.Status() {
		if s.Server == server {
			return s
		}
	}
	return messages.Status{}
}

func (h *host) await(server string, state messages.State) (s messages.Status) {
	h.t.Helper()
	eventually(h.t, fmt.Sprintf("%s to be %s", server, state), func() bool {
		s = h.status(server)
		return s.State == state
	})
	return s
}

// tools returns a server's own names for the tools that are offered.
func (h *host) tools(server string) (names []string) {
	for _, tool := range h.Tools() {
		if tool.Server == server {
			names = append(names, tool.Original)
		}
	}
	return names
}

func (h *host) offers(server, tool string) bool { return slices.Contains(h.tools(server), tool) }

// A fake is the entry of a scripted server, and what has happened on its side.
type fake struct {
	config.Server
	ledger func() faults.Ledger
}

func (f fake) count(event faults.Event, names ...string) int {
	return f.ledger().Count(event, names...)
}

func (f fake) await(t *testing.T, n int, event faults.Event, names ...string) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " of ", event, names), func() bool { return f.count(event, names...) >= n })
}

func faulty(texts ...string) faults.Script { return faults.Script{Faults: faults.MustParse(texts...)} }

// child returns a server that runs as a process.
func child(t *testing.T, name string, script faults.Script) fake {
	t.Helper()
	script.Ledger = filepath.Join(t.TempDir(), "ledger")
	cmd, err := script.Command()
	must(t, err)
	return fake{
		Server: config.Server{Name: name, Command: cmd.Path, Args: cmd.Args, Env: cmd.Env},
		ledger: func() faults.Ledger {
			ledger, err := faults.ReadLedger(script.Ledger)
			if err != nil {
				t.Error(err)
			}
			return ledger
		},
	}
}

func scripted(t *testing.T, script faults.Script) *faults.Server {
	t.Helper()
	server, err := faults.New(script)
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

func serve(t *testing.T, handler http.Handler) string {
	listener := httptest.NewServer(handler)
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return listener.URL
}

// remote returns a server on Streamable HTTP.
func remote(t *testing.T, name string, script faults.Script) fake {
	t.Helper()
	server := scripted(t, script)
	return fake{Server: config.Server{Name: name, URL: serve(t, server) + "/mcp"}, ledger: server.Ledger}
}

// remoteSSE returns a server on the legacy transport.
func remoteSSE(t *testing.T, name string, script faults.Script) fake {
	t.Helper()
	f := remote(t, name, script)
	f.URL, f.Transport = strings.TrimSuffix(f.URL, "/mcp")+"/sse", config.SSE
	return f
}

// A wire makes a server named "s" on one transport and revision.
type wire func(faults.Script) fake

// onEachWire runs a test on every transport, in both eras of the protocol.
func onEachWire(t *testing.T, test func(*testing.T, wire)) {
	for _, w := range []struct {
		name, revision string
		server         func(*testing.T, string, faults.Script) fake
	}{
		{"stdio", legacy, child}, {"stdio", modern, child},
		{"http", legacy, remote}, {"http", modern, remote},
		{"sse", "2024-11-05", remoteSSE},
	} {
		t.Run(w.name+"-"+w.revision, func(t *testing.T) {
			t.Parallel()
			test(t, func(script faults.Script) fake {
				script.Revisions = []string{w.revision}
				return w.server(t, "s", script)
			})
		})
	}
}

// entry returns a child as a config file would have it, with more keys. JSON is YAML too.
func (f fake) entry(more map[string]any) map[string]any {
	entry := map[string]any{"command": f.Command, "args": f.Args, "env": f.Env}
	maps.Copy(entry, more)
	return entry
}

func writeServers(t *testing.T, home string, servers map[string]any) {
	t.Helper()
	writeFile(t, filepath.Join(home, "config.yaml"), "mcp_servers: "+encode(servers))
}

func load(t *testing.T, home string, opts ...config.Option) *config.Config {
	t.Helper()
	cfg, err := config.Load(append(opts, config.Home(home))...)
	must(t, err)
	return cfg
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// alive counts a zombie as gone, since an orphan's new parent may never reap it.
func alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !bytes.Contains(stat, []byte(") Z "))
	}
	return syscall.Kill(pid, 0) == nil
}

func awaitGone(t *testing.T, pids ...int) {
	t.Helper()
	eventually(t, fmt.Sprint("the end of processes ", pids), func() bool { return !slices.ContainsFunc(pids, alive) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// together runs f n times at once.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in: %.2000s", part, text)
		}
	}
}

// A failure is an error that a test expected, with its text.
type failure struct {
	messages.Error
	text string
}

func wantKind(t *testing.T, err error, kinds ...messages.ErrorKind) failure {
	t.Helper()
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || !slices.Contains(kinds, e.Kind) {
		t.Fatalf("got the error %v, want one of %q", err, kinds)
	}
	return failure{*e, e.Error()}
}

// A buffer is safe for concurrent use.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
