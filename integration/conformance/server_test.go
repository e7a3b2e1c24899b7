package conformance_test

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// programsVariable names the directory of the built programs to a test that runs in a network of its own.
const programsVariable = "HERMES_MCP_TEST_PROGRAMS"

// TestServerScenarios runs the suite's required server scenarios through the
// gateway, with the go-sdk's fixture behind it: shared, as each client's own, and under `run`.
func TestServerScenarios(t *testing.T) {
	testenv.Node(t, 22)
	testenv.NPMBin(t, "conformance")
	programs := os.Getenv(programsVariable)
	if programs == "" {
		programs = buildPrograms(t)
		if rerunServerScenariosOffline(t, programs) {
			return
		}
	}
	fixture := filepath.Join(programs, "everything-server")
	for _, c := range []struct {
		revision  string
		protocol  config.Protocol
		scenarios int
	}{{"2025-11-25", config.Legacy, 30}, {"2026-07-28", config.Stateless, 37}} {
		required := requiredServerScenarios(t, c.revision)
		if len(required) != c.scenarios {
			t.Errorf("the suite requires %d scenarios, not %d", len(required), c.scenarios)
		}
		for _, entry := range []config.Server{
			{Name: "shared", Command: fixture, Protocol: c.protocol},
			{Name: "own", Command: fixture, Share: config.ShareClient}, // With a protocol it would not be transparent.
			{
				Name: "run", Command: filepath.Join(programs, "hermes-mcp"), Args: []string{"run", "--", fixture},
				Env: map[string]string{"HERMES_HOME": t.TempDir()}, Protocol: c.protocol,
			},
		} {
			t.Run(c.revision+"/"+entry.Name, func(t *testing.T) {
				t.Parallel()
				runServerScenarios(t, serveFixture(t, entry), c.revision, required)
			})
		}
	}
}

func runServerScenarios(t *testing.T, url, revision string, required []string) {
	t.Helper()
	run := exec.CommandContext(t.Context(), testenv.NPMBin(t, "conformance"), "server", "--url", url, "--requirements", revision)
	run.Dir = t.TempDir()
	out, err := run.CombinedOutput()
	for _, name := range required {
		if !regexp.MustCompile(`(?m)✓ ` + name + `: [1-9]\d* passed, 0 failed`).Match(out) {
			t.Errorf("%s did not pass", name)
		}
	}
	if err != nil || t.Failed() {
		t.Errorf("the suite ended with %v:\n%s", err, out)
	}
}

// buildPrograms returns the directory that has the fixture and the command.
func buildPrograms(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "build", "-o", dir,
		"github.com/modelcontextprotocol/go-sdk/conformance/everything-server", "../../cmd/hermes-mcp")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the programs: %v\n%s", err, out)
	}
	return dir
}

// rerunServerScenariosOffline runs the test again with nothing but loopback, and
// reports false where the system does not allow that.
func rerunServerScenariosOffline(t *testing.T, programs string) bool {
	t.Helper()
	self, err := os.Executable()
	if err != nil || offline(t, "true").Run() != nil {
		return false
	}
	rerun := offline(t, self, "-test.run=^TestServerScenarios$", "-test.v")
	rerun.Env = append(os.Environ(), programsVariable+"="+programs)
	if out, err := rerun.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestServerScenarios ") {
		t.Errorf("offline: %v\n%s", err, out)
	}
	return true
}

func serveFixture(t *testing.T, entry config.Server) (url string) {
	t.Helper()
	sys, err := actors.Start(t.Context(), &config.Config{Servers: []config.Server{entry}}, actors.Options{Gateway: true})
	if err != nil {
		t.Fatal(err)
	}
	gw := gateway.New(sys, gateway.Options{NoAuth: true})
	server := httptest.NewServer(gw)
	t.Cleanup(func() {
		_ = gw.Shutdown(context.Background())
		server.Close()
		if err := sys.Close(); err != nil {
			t.Error(err)
		}
	})
	if err := sys.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	return server.URL + "/mcp/" + entry.Name
}

func requiredServerScenarios(t *testing.T, revision string) []string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.NodeModules(t), "@modelcontextprotocol", "conformance", "requirements", revision+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var requirements struct{ Server []string }
	if err := yaml.Unmarshal(data, &requirements); err != nil {
		t.Fatal(err)
	}
	return requirements.Server
}
