//go:build unix

package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A member is a node in the test's own process.
type member struct {
	*actors.System
	node *cluster.Node
}

// join starts a node. The first config is its first profile.
func join(t testing.TB, e *etcd, creds *credentials, name string, labels []string, configs ...*config.Config) member {
	t.Helper()
	return joinAt(t, e.wire().url, creds, name, labels, configs...)
}

func joinAt(t testing.TB, url string, creds *credentials, name string, labels []string, configs ...*config.Config) member {
	t.Helper()
	node := must(cluster.New(cluster.Options{
		Endpoints: []string{url}, Name: name, Labels: labels,
		Listener: loopback(), Certificate: creds.cert, Authority: creds.pool,
	}))
	sys := must(actors.Start(t.Context(), configs[0], node.Options(actors.Options{Gateway: true})))
	for _, cfg := range configs[1:] {
		if err := sys.Apply(t.Context(), cfg); err != nil {
			t.Fatal(err)
		}
	}
	node.Join(sys)
	t.Cleanup(func() {
		node.Leave()
		if err := sys.Close(); err != nil {
			t.Error(err)
		}
		node.Close()
	})
	return member{sys, node}
}

var far = []string{"far"}

// entry returns a server that only a node with the label "far" can run.
func entry(name string, script faults.Script, edit func(*config.Server)) config.Server {
	cmd := must(script.Command())
	s := config.Server{Name: name, Command: cmd.Path, Args: cmd.Args, Env: cmd.Env, Labels: far}
	if edit != nil {
		edit(&s)
	}
	return s
}

func (m member) status(server string) messages.Status {
	all := m.Status()
	return all[slices.IndexFunc(all, func(s messages.Status) bool { return s.Server == server })]
}

func (m member) text(t testing.TB, name, arguments string, caller messages.Caller) string {
	t.Helper()
	res, err := m.Do(t.Context(), messages.Request{Name: name, Arguments: json.RawMessage(arguments), Caller: caller})
	if err != nil {
		t.Fatal(err)
	}
	return res.Text()
}

func failure(t testing.TB, err error, kind messages.ErrorKind, retrySafe bool) messages.Error {
	t.Helper()
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || e.Kind != kind || e.RetrySafe != retrySafe {
		t.Fatalf("want %q with RetrySafe %v, got %v", kind, retrySafe, err)
	}
	return *e
}

func TestWhatCrossesTheHop(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	ledger := filepath.Join(t.TempDir(), "ledger")
	cfg := &config.Config{Servers: []config.Server{
		entry("old", faults.Script{Revisions: []string{"2025-11-25"}, Ledger: ledger}, func(s *config.Server) { s.Env["API_TOKEN"] = secret }),
		entry("new", faults.Script{}, func(s *config.Server) { s.Protocol = config.Stateless }),
		entry("wary", faults.Script{}, func(s *config.Server) { s.Untrusted = true }),
		entry("own", faults.Script{}, func(s *config.Server) { s.Share = config.ShareClient }),
		entry("local", faults.Script{}, func(s *config.Server) { s.Share = config.ShareProject }),
		entry("gpu", faults.Script{}, func(s *config.Server) { s.Labels = []string{"gpu"} }),
	}}
	work := &config.Config{Profile: "work", Servers: []config.Server{entry("old", faults.Script{}, func(s *config.Server) {
		s.Env["WHO"], s.Tools.Include, s.Policy.Timeout = "work", []string{"env", "sleep"}, 5*time.Second
	})}}
	e, creds := startEtcd(t), newCredentials(t)
	owner, near := join(t, e, creds, "owner", far, cfg, work), join(t, e, creds, "near", nil, cfg, work)
	eventually(t, "the other node knows every list", func() bool { return near.WaitReady(t.Context()) == nil && owner.WaitReady(t.Context()) == nil })
	ctx, nobody := t.Context(), messages.Caller{}
	recorded := func(event faults.Event, names ...string) int {
		return must(faults.ReadLedger(ledger)).Count(event, names...)
	}

	t.Run("exact bytes", func(t *testing.T) {
		const odd = `{"z":12345678901234567890123, "a":"<\u00e9&>","unknown":[1.0]}`
		if got := near.text(t, "old__echo", odd, nobody); got != odd {
			t.Errorf("the server got %s", got)
		}
		raw := `{"content":[], "x":` + odd + `}`
		if res := must(near.Call(ctx, "old__raw", must(json.Marshal(map[string]string{"result": raw})))); string(res.Raw) != raw || res.Server != "old" {
			t.Errorf("got %+v", res)
		}
		if a, b := must(json.Marshal(near.Catalog())), must(json.Marshal(owner.Catalog())); string(a) != string(b) {
			t.Errorf("the catalogs differ:\n%s\n%s", a, b)
		}
	})
	t.Run("prompts and resources", func(t *testing.T) {
		for _, req := range []messages.Request{
			{Method: messages.GetPrompt, Name: "old__greet", Arguments: []byte(`{"name":"Ada"}`)},
			{Method: messages.ReadResource, Server: "new", Name: "faults://note"},
		} {
			if got, want := must(near.Do(ctx, req)), must(owner.Do(ctx, req)); string(got.Raw) != string(want.Raw) || got.Modern != want.Modern {
				t.Errorf("got %s, want %s", got.Raw, want.Raw)
			}
		}
	})
	t.Run("progress and logs", func(t *testing.T) {
		var steps, logs int
		caller := messages.Caller{LogLevel: "debug", Progress: func(messages.Progress) { steps++ }, Log: func(json.RawMessage) { logs++ }}
		near.text(t, "old__sleep", `{"ms":30,"steps":3}`, caller)
		near.text(t, "old__log", `{"level":"error","text":"x"}`, caller)
		if steps != 3 || logs != 1 {
			t.Errorf("%d steps and %d logs", steps, logs)
		}
	})
	t.Run("questions", func(t *testing.T) {
		caller := messages.Caller{Capabilities: []byte(`{"elicitation":{}}`), Ask: func(_ context.Context, q messages.Question) (json.RawMessage, error) {
			return fmt.Appendf(nil, `{"action":"accept","content":{"from":%q}}`, q.Server), nil
		}}
		for _, server := range []string{"old", "new"} {
			if got := near.text(t, server+"__ask", `{}`, caller); !strings.Contains(got, `"from":"`+server) {
				t.Errorf("%s got %s", server, got)
			}
		}
		caller.TakesInputRequired = true
		if res := must(near.Do(ctx, messages.Request{Name: "new__ask", Caller: caller})); !res.InputRequired {
			t.Errorf("got %s", res.Raw)
		}
	})
	t.Run("cancellation", func(t *testing.T) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		_, err := near.Call(ctx, "old__sleep", []byte(`{"ms":600000,"steps":2}`), func(messages.Progress) { cancel() })
		failure(t, err, messages.Cancelled, false)
		eventually(t, "the server hears of it", func() bool { return recorded(faults.Cancelled) == 1 })
	})
	t.Run("errors keep their type", func(t *testing.T) {
		_, err := near.Call(ctx, "old__error", []byte(`{"code":7,"text":"no"}`))
		if e := failure(t, err, messages.Rejected, false); e.RPC.Code != 7 || e.Name != "old__error" {
			t.Errorf("got %+v", e)
		}
		_, err = near.Call(ctx, "old__die", nil)
		failure(t, err, messages.OutcomeUnknown, false)
		if near.text(t, "old__counter", `{}`, nobody); recorded(faults.Effect, "die") != 1 {
			t.Error("the call did not run exactly once")
		}
		_, err = near.Call(ctx, "gpu__echo", nil)
		if e := failure(t, err, messages.Unavailable, true); !strings.Contains(e.Cause, "no node has its labels: gpu") {
			t.Error(e)
		}
	})
	t.Run("approval is asked once", func(t *testing.T) {
		asked := 0
		near.text(t, "wary__effect", `{}`, messages.Caller{Approve: func(context.Context, messages.Approval) (bool, error) { asked++; return true, nil }})
		if asked != 1 {
			t.Errorf("asked %d times", asked)
		}
		_, err := near.Call(ctx, "wary__effect", nil)
		failure(t, err, messages.NeedsApproval, true)
	})
	t.Run("instances", func(t *testing.T) {
		ada, bob := messages.Caller{ID: "ada", Dir: must(filepath.EvalSymlinks(t.TempDir()))}, messages.Caller{ID: "bob"}
		pid := near.text(t, "own__pid", `{}`, ada)
		if pid != owner.text(t, "own__pid", `{}`, ada) || pid == near.text(t, "own__pid", `{}`, bob) {
			t.Error("clients do not have an instance each")
		}
		near.Release("ada")
		eventually(t, "her instance stops", func() bool {
			return !slices.ContainsFunc(owner.Status(), func(s messages.Status) bool { return s.Instance == "client ada" })
		})
		if dir := near.text(t, "local__cwd", `{}`, ada); dir != ada.Dir {
			t.Errorf("it runs in %s", dir)
		}
	})
	t.Run("profiles", func(t *testing.T) {
		view := near.Profile("work")
		if got := must(view.Call(ctx, "old__env", []byte(`{"name":"WHO"}`))).Text(); got != "value=work" {
			t.Error(got)
		}
		_, err := view.Call(ctx, "old__echo", nil)
		failure(t, err, messages.UnknownName, true)
		_, err = view.Call(ctx, "old__sleep", []byte(`{"ms":600000}`))
		failure(t, err, messages.Timeout, false)
	})
	t.Run("status and restart", func(t *testing.T) {
		before := owner.status("new").PID
		if err := near.Restart(ctx, "new"); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the new process shows", func() bool {
			s := near.status("new")
			return s.Node == "near" && s.Owner == "owner" && s.State == messages.Ready && s.PID != before
		})
		if nodes := near.Nodes(); len(nodes) != 2 || !nodes[0].Self || nodes[1].Servers != 5 || nodes[1].State != messages.NodeReady || nodes[1].Differs != nil {
			t.Errorf("%+v", nodes)
		}
	})
	t.Run("configs that differ", func(t *testing.T) {
		lax := *cfg
		lax.Servers = slices.Clone(cfg.Servers)
		lax.Servers[2].Untrusted = false
		if err := near.Apply(ctx, &lax); err != nil {
			t.Fatal(err)
		}
		eventually(t, "both nodes say so", func() bool {
			return slices.Equal(near.Nodes()[1].Differs, []string{"wary"}) && slices.Equal(owner.Nodes()[0].Differs, []string{"wary"})
		})
		_, err := near.Call(ctx, "wary__effect", nil)
		failure(t, err, messages.NeedsApproval, true)
	})
	t.Run("a stranger is refused", func(t *testing.T) {
		stranger := join(t, e, newCredentials(t), "stranger", nil, cfg)
		eventually(t, "its certificate is the reason", func() bool {
			nodes := stranger.Nodes()
			return len(nodes) == 3 && nodes[1].State == messages.NodeUnreachable && strings.Contains(nodes[1].Error, "certificate")
		})
		if tools := stranger.Tools(); len(tools) > 0 {
			t.Errorf("it knows %d tools", len(tools))
		}
		for i, certs := range [][]tls.Certificate{{creds.cert}, {newCredentials(t).cert}, nil} {
			transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: creds.pool, Certificates: certs}}
			resp, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, "https://"+near.Nodes()[0].Address, nil)))
			if err == nil {
				resp.Body.Close()
			}
			transport.CloseIdleConnections()
			if admitted := err == nil; admitted != (i == 0) {
				t.Errorf("client %d got %v", i, err)
			}
		}
	})
	t.Run("etcd holds no config", func(t *testing.T) {
		var stored strings.Builder
		_ = filepath.WalkDir(e.dir, func(path string, d fs.DirEntry, _ error) error {
			if file, err := os.Open(path); err == nil && !d.IsDir() {
				defer file.Close()
				_, _ = io.CopyN(&stored, file, 1<<20) // The rest is preallocated.
			}
			return nil
		})
		if data := stored.String(); !strings.Contains(data, "owners/old") || strings.Contains(data, secret) || strings.Contains(data, cfg.Servers[0].Command) {
			t.Error("it should hold names, and nothing else of an entry")
		}
	})
}

func TestAMoveIsNotSeen(t *testing.T) {
	t.Parallel()
	cfg := &config.Config{Servers: []config.Server{entry("s", faults.Script{}, func(s *config.Server) { s.Untrusted = true })}}
	e, creds := startEtcd(t), newCredentials(t)
	first := join(t, e, creds, "first", far, cfg)
	yes := messages.Caller{Approve: func(context.Context, messages.Approval) (bool, error) { return true, nil }}
	pid := first.text(t, "s__pid", `{}`, yes)
	nodes := []member{first, join(t, e, creds, "second", far, cfg), join(t, e, creds, "third", nil, cfg)}

	var updates [3]atomic.Int32
	for i, m := range nodes {
		if m.text(t, "s__pid", `{}`, yes) != pid {
			t.Fatal("a join moved a server for nothing")
		}
		if err := m.Watch(t.Context(), "s", "faults://note", messages.Caller{}, func(json.RawMessage) { updates[i].Add(1) }); err != nil {
			t.Fatal(err)
		}
		want := len(m.Tools())
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan struct{})
		defer func() { stop(); <-done }()
		go func() {
			defer close(done)
			for ctx.Err() == nil {
				changed := m.Changed()
				if got := len(m.Tools()); got != want {
					t.Errorf("node %d listed %d tools in place of %d", i, got, want)
				}
				select {
				case <-changed:
				case <-ctx.Done():
				}
			}
		}()
	}
	allUpdated := func(times int32) func() bool {
		return func() bool { return min(updates[0].Load(), updates[1].Load(), updates[2].Load()) >= times }
	}

	first.node.Leave()
	for _, m := range nodes {
		if m.text(t, "s__pid", `{}`, yes) == pid {
			t.Error("the old process still answers")
		}
	}
	eventually(t, "each watcher is told of the move", allUpdated(1))
	first.text(t, "s__touch", `{}`, yes)
	eventually(t, "each watcher hears the new owner", allUpdated(2))
}

func TestATakenNameWaitsItsTurn(t *testing.T) {
	t.Parallel()
	cfg := &config.Config{Servers: []config.Server{entry("s", faults.Script{}, nil)}}
	e, creds := startEtcd(t), newCredentials(t)
	first := join(t, e, creds, "twin", far, cfg)
	first.text(t, "s__pid", `{}`, messages.Caller{})
	second := join(t, e, creds, "twin", far, cfg)
	eventually(t, "it says why it cannot join", func() bool { return strings.Contains(second.Nodes()[0].Error, `"twin" is taken`) })
	first.node.Leave()
	if second.text(t, "s__pid", `{}`, messages.Caller{}); second.status("s").Owner != "twin" {
		t.Errorf("%+v", second.status("s"))
	}
}

func TestWithoutEtcdANodeSaysWhy(t *testing.T) {
	t.Parallel()
	// It is no etcd, and no authority vouches for it.
	impostor := httptest.NewUnstartedServer(http.NotFoundHandler())
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0)
	impostor.EnableHTTP2 = true
	impostor.StartTLS()
	t.Cleanup(impostor.Close)
	m := joinAt(t, impostor.URL, newCredentials(t), "alone", nil, &config.Config{Servers: []config.Server{
		entry("one", faults.Script{}, func(s *config.Server) { s.Labels, s.Policy.Timeout = nil, time.Second }),
		entry("every", faults.Script{}, func(s *config.Server) { s.Labels, s.Placement = nil, config.EveryNode }),
	}})
	m.text(t, "every__pid", `{}`, messages.Caller{})
	eventually(t, "it names the cause", func() bool { return strings.Contains(m.Nodes()[0].Error, "certificate") })
	_, err := m.Call(t.Context(), "one__pid", nil)
	if e := failure(t, err, messages.Unavailable, true); !strings.Contains(e.Cause, "etcd") {
		t.Error(e)
	}
}

// BenchmarkHop calls one server from its owner and from another node by turns, so
// that both suffer the same noise. hop/local is the ratio of their medians.
func BenchmarkHop(b *testing.B) {
	cfg := &config.Config{Servers: []config.Server{entry("s", faults.Script{NoMemory: true}, nil)}}
	e, creds := startEtcd(b), newCredentials(b)
	nodes := []member{join(b, e, creds, "owner", far, cfg)}
	nodes[0].text(b, "s__echo", `{}`, messages.Caller{})
	nodes = append(nodes, join(b, e, creds, "near", nil, cfg))
	nodes[1].text(b, "s__echo", `{}`, messages.Caller{})
	for _, size := range []struct{ name, arguments string }{{"small", `{"bytes":16}`}, {"1MiB", `{"bytes":1048576}`}} {
		b.Run(size.name, func(b *testing.B) {
			var took [2][]time.Duration
			for b.Loop() {
				for i, m := range nodes {
					began := time.Now()
					must(m.Call(b.Context(), "s__blob", []byte(size.arguments)))
					took[i] = append(took[i], time.Since(began))
				}
			}
			median := func(all []time.Duration) float64 {
				slices.Sort(all)
				return float64(all[len(all)/2]) / float64(time.Microsecond)
			}
			local, hop := median(took[0]), median(took[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(local, "local-µs")
			b.ReportMetric(hop, "hop-µs")
			b.ReportMetric(hop/local, "hop/local")
		})
	}
}
