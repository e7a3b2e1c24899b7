package conformance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// TestClientScenarios runs the suite's required client scenarios through the
// adapter in ./client.
func TestClientScenarios(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the adapter, and starts node many times")
	}
	testenv.Node(t, 22)
	suite := testenv.NPMBin(t, "conformance")
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "build", "-o", filepath.Join(dir, "client.exe"), "./client")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the adapter: %v\n%s", err, out)
	}
	for revision, scenarios := range map[string]int{"2025-11-25": 18, "2026-07-28": 32} {
		t.Run(revision, func(t *testing.T) {
			run := func(args ...string) ([]byte, error) {
				command := []string{suite, "client", "--command", "." + string(filepath.Separator) + "client.exe", "--timeout", "180000"}
				cmd := withOnlyLoopback(t, append(command, args...)...)
				cmd.Dir = dir
				return cmd.CombinedOutput()
			}
			out, err := run("--requirements", revision)

			required := requiredClientScenarios(t, revision)
			if len(required) != scenarios {
				t.Errorf("the suite requires %d scenarios, not %d", len(required), scenarios)
			}
			for _, name := range append(required, "auth/client-credentials-basic") {
				passed := regexp.MustCompile(`(?m)✓ ` + name + `: [1-9]\d* passed, 0 failed\r?$`).Match(out)
				switch {
				case needsAPromptServer(name):
					if !passed {
						err = nil // which that explains
					}
					alone, err := run("--scenario", name, "--spec-version", revision)
					if err != nil || !regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`).Match(alone) {
						t.Errorf("%s ended with %v:\n%s", name, err, alone)
					}
				case !passed:
					t.Errorf("%s did not pass", name)
				}
			}
			if err != nil || t.Failed() {
				t.Errorf("the suite ended with %v:\n%s", err, out)
			}
		})
	}
}

// needsAPromptServer is true of a scenario that is judged in a run of its own. The
// suite serves all the others from one thread, which a busy machine stalls for seconds.
func needsAPromptServer(scenario string) bool {
	return scenario == "sse-retry" || scenario == "elicitation-sep1034-client-defaults"
}

// withOnlyLoopback gives a command a network of its own where the system allows
// that, because the suite's mock servers listen on every interface.
func withOnlyLoopback(t *testing.T, command ...string) *exec.Cmd {
	if offline(t, "true").Run() != nil {
		return exec.CommandContext(t.Context(), command[0], command[1:]...)
	}
	return offline(t, command...)
}

// offline returns a command that runs with nothing but loopback. It needs Linux's namespaces.
func offline(t *testing.T, command ...string) *exec.Cmd {
	args := append([]string{"-rn", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, command...)
	return exec.CommandContext(t.Context(), "unshare", args...)
}

func requiredClientScenarios(t *testing.T, revision string) []string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.NodeModules(t), "@modelcontextprotocol", "conformance", "requirements", revision+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var requirements struct{ Client []string }
	if err := yaml.Unmarshal(data, &requirements); err != nil {
		t.Fatal(err)
	}
	return requirements.Client
}
