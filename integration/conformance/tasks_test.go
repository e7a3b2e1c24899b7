package conformance_test

import (
	"context"
	"io"
	"net"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/taskserver"
)

// The suite speaks the extension. The scenario about questions also runs with a legacy server
// behind the gateway, which then translates.
func TestTaskScenarios(t *testing.T) {
	if testing.Short() {
		t.Skip("starts node many times")
	}
	testenv.Node(t, 22)
	suite := testenv.NPMBin(t, "conformance")
	for name, scenarios := range map[string][]string{
		"modern": {
			"lifecycle", "capability-negotiation", "wire-fields", "request-state-removal", "mrtr-input", "request-headers",
			"dispatch-and-envelope", "status-notifications", "required-task-error", "mrtr-composition",
		},
		"legacy": {"mrtr-input"},
	} {
		entry := config.Server{Name: "fixture", Command: "fixture", Parallel: true}
		sys, err := actors.Start(t.Context(), &config.Config{Servers: []config.Server{entry}}, actors.Options{
			Gateway: true,
			Dial: func(context.Context, config.Server) (io.ReadWriteCloser, error) {
				near, far := net.Pipe()
				taskserver.Start(far, name == "modern")
				return near, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		gw := gateway.New(sys, gateway.Options{NoAuth: true})
		front := httptest.NewServer(gw)
		t.Cleanup(func() {
			stopped, stop := context.WithCancel(context.Background())
			stop()
			_ = gw.Shutdown(stopped) // The scenarios leave tasks running.
			front.Close()
			_ = sys.Close()
		})
		for _, scenario := range scenarios {
			t.Run(name+"/"+scenario, func(t *testing.T) {
				t.Parallel()
				run := exec.CommandContext(t.Context(), suite, "server", "--url", front.URL+"/mcp/fixture", "--scenario", "tasks-"+scenario)
				run.Dir = t.TempDir()
				out, err := run.CombinedOutput()
				// The suite itself skips the one check of status-notifications.
				passed := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed`).Match(out) || scenario == "status-notifications"
				if err != nil || !passed {
					t.Errorf("the suite ended with %v:\n%s", err, out)
				}
			})
		}
	}
}
