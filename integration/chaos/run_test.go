package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

func TestBuiltinScenarios(t *testing.T) {
	t.Parallel()
	scenarios, err := Builtin()
	if err != nil || len(scenarios) == 0 {
		t.Fatalf("%d scenarios, %v", len(scenarios), err)
	}
	for _, s := range scenarios {
		t.Run(s.Name(), func(t *testing.T) {
			if s.Name() == "crash" && !canSignal {
				t.Skip("needs signals")
			}
			t.Parallel()
			pass(t, s, Options{Seed: 1}, "one answer", "no storms", "exact bytes", "recovery")
		})
	}
}

func TestStopAndResume(t *testing.T) {
	if !canSignal {
		t.Skip("needs signals")
	}
	t.Parallel()
	pass(t, mustParse(t, `
duration = "300ms"
sample = [{name = "paused", timeout = "1m"}, {name = "stuck", timeout = "300ms"}]
call = [{server = "*", tool = "echo"}]
step = [
  {server = "paused", at = "0s", fault = "stop"},
  {server = "paused", at = "200ms", fault = "resume"},
  {server = "stuck", at = "0s", fault = "stop", until = "connecting"},
]
expect = [{server = "paused", max_starts = 1, min_success = 1}, {server = "stuck", states = ["suspect", "connecting", "ready"]}]
`), Options{})
}

func TestTheSoakForAMoment(t *testing.T) {
	if testing.Short() || !canSignal {
		t.Skip("starts and signals a hundred processes")
	}
	soak, err := Load("soak/soak.toml")
	if err != nil {
		t.Fatal(err)
	}
	// On a busy machine, a healthy server can take longer than the soak allows.
	soak.spec.Policy.Timeout, soak.spec.Policy.KeepaliveTimeout = timer(10*time.Second), timer(10*time.Second)
	if report := pass(t, soak, Options{Seed: 1, Duration: time.Second}, "no double effect"); report.Servers != 50 {
		t.Errorf("%d servers", report.Servers)
	}
}

func TestRealServers(t *testing.T) {
	if testing.Short() || !canSignal {
		t.Skip("starts and signals node")
	}
	testenv.NPMBin(t, "mcp-server-everything")
	t.Parallel()
	cfg, err := config.Load(config.Home(t.TempDir()), config.Files("soak/npm-servers.toml"))
	if err != nil {
		t.Fatal(err)
	}
	for i := range cfg.Servers {
		cfg.Servers[i].Dir = testenv.Root(t)
	}
	s, err := Load("soak/npm.toml")
	if err != nil {
		t.Fatal(err)
	}
	pass(t, s, Options{Config: cfg, Seed: 1, Duration: 1200 * time.Millisecond}, "no double effect", "exact bytes")
}

func configured(t *testing.T, scripts ...faults.Script) *config.Config {
	t.Helper()
	cfg := &config.Config{Home: t.TempDir()}
	for _, script := range scripts {
		entry, err := samples.Server(script)
		if err != nil {
			t.Fatal(err)
		}
		cfg.Servers = append(cfg.Servers, entry)
	}
	return cfg
}

func readLedger(t *testing.T, path string) faults.Ledger {
	t.Helper()
	ledger, err := faults.ReadLedger(path)
	if err != nil {
		t.Fatal(err)
	}
	return ledger
}

func TestTheGuidesScenario(t *testing.T) {
	if !canSignal {
		t.Skip("needs signals")
	}
	t.Parallel()
	guide, err := os.ReadFile("../../docs/guide/test.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(guide), "```toml\n")
	text, _, _ = strings.Cut(text, "```")
	s := mustParse(t, text)
	s.spec.Expects[0].Recovery = duration(time.Minute) // The machine may be busy.

	files, other := filepath.Join(t.TempDir(), "files"), filepath.Join(t.TempDir(), "other")
	cfg := configured(t,
		faults.Script{Name: "files", Ledger: files, RawTools: []string{`{"name":"list_directory","inputSchema":{"type":"object"}}`}},
		faults.Script{Name: "other", Ledger: other})
	cfg.Servers[0].Untrusted = true
	pass(t, s, Options{Config: cfg}, "one answer", "no double effect", "files recovers within 1m0s")

	if ledger := readLedger(t, files); ledger.Count(faults.Called) != ledger.Count(faults.Called, "list_directory") {
		t.Error("a tool that the scenario does not name was called")
	}
	if len(readLedger(t, other)) > 0 {
		t.Error("a server that the scenario does not name was started")
	}
	if left, err := os.ReadDir(cfg.Home); err != nil || len(left) > 0 {
		t.Errorf("the home holds %v (%v)", left, err)
	}
}

func TestAnInterruptedRunLeavesNothing(t *testing.T) {
	platform.Linux(t, "finds a detached process through /proc")
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ledger")
	cfg := configured(t, faults.Script{Name: "s", Ledger: path, Faults: faults.MustParse("ignore-eof", "ignore-term", "grandchild:setsid")})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := mustParse(t, `duration = "1h"`+"\n"+`call = [{server = "s", tool = "sleep", args = {ms = 3600000}}]`)
	_, err := Run(ctx, s, Options{Config: cfg, Progress: func(p Progress) {
		if p.Ready > 0 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	for _, e := range readLedger(t, path) {
		p, err := procfs.NewProc(e.PID)
		if err != nil {
			continue
		}
		if stat, err := p.Stat(); err == nil && stat.State != zombie {
			t.Errorf("process %d is still there", e.PID)
		}
	}
}

func TestARemoteServerGetsItsCredentials(t *testing.T) {
	t.Parallel()
	const token = "Bearer a-token-for-this-test"
	// A session that the real server loses makes a second arrival, and no second effect.
	server, err := faults.New(faults.Script{Revisions: []string{"2025-11-25"}, Faults: faults.MustParse("expire-session:nth=2,times=1")})
	if err != nil {
		t.Fatal(err)
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != token:
			http.Error(w, "who are you?", http.StatusUnauthorized)
		case r.URL.Path == "/old":
			http.Redirect(w, r, "/mcp", http.StatusTemporaryRedirect)
		default:
			server.ServeHTTP(w, r)
		}
	}))
	defer site.Close()
	defer server.Close()
	cfg := &config.Config{Servers: []config.Server{{Name: "far", URL: site.URL + "/old", Headers: map[string]string{"Authorization": token}}}}
	pass(t, mustParse(t, `
duration = "100ms"
callers = 1
call = [{server = "far", tool = "effect"}]
step = [{server = "far", at = "0s", fault = "latency:delay=1ms", until = "connecting"}]
expect = [{server = "far", states = ["ready", "connecting", "ready"]}]
`), Options{Config: cfg}, "no double effect", "exact bytes")
}

func TestAFrontServesOnlyItsTree(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a stranger got through") }))
	defer site.Close()
	st, err := newStage("")
	if err != nil {
		t.Fatal(err)
	}
	defer st.close()
	if err := st.add(t.Context(), []config.Server{{Name: "far", URL: site.URL}}, 1); err != nil {
		t.Fatal(err)
	}
	resp, err := site.Client().Get(st.servers[0].entry.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusForbidden {
		t.Errorf("got %s", resp.Status)
	}
}

func TestScenariosThatDoNotFitTheConfig(t *testing.T) {
	t.Parallel()
	cfg := configured(t, faults.Script{Name: "files"}, faults.Script{Name: "off"})
	cfg.Servers[1].Disabled = true
	cfg.Servers = append(cfg.Servers, config.Server{Name: "far", URL: "http://127.0.0.1:1/"}, config.Server{Name: "empty"})
	for text, want := range map[string]string{
		`call = [{server = "fils", tool = "echo"}]`:               "did you mean files?",
		`call = [{server = "off", tool = "echo"}]`:                "no enabled server",
		`call = [{server = "empty", tool = "echo"}]`:              "cannot be used",
		`call = [{server = "files", tool = "ecko"}]`:              "did you mean echo?",
		`step = [{server = "far", at = "1s", fault = "kill"}]`:    "need a stdio server",
		`step = [{server = "files", at = "10s", fault = "drop"}]`: "the run lasts 10s",
	} {
		if _, err := Run(t.Context(), mustParse(t, text), Options{Config: cfg}); !errors.Is(err, ErrScenario) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestRunNeedsMain(t *testing.T) {
	mainCalled.Store(false)
	defer mainCalled.Store(true)
	if _, err := Run(t.Context(), mustParse(t, aCall), Options{}); !strings.Contains(fmt.Sprint(err), "call chaos.Main") {
		t.Errorf("got %v", err)
	}
}
