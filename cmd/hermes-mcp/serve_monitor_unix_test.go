//go:build unix

package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
)

func TestACallThroughAGatewayIsInItsLogAndMetricsOnce(t *testing.T) {
	d := newTestHome(t, "")
	d.client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	d.listen("client-secret", "--call-log", filepath.Join(d.home, "log"))
	d.await("the control socket", func() bool { return d.status().Get("0.pid").Exists() })
	d.must(d.command("call", "a", "echo").Run())

	req, _ := http.NewRequest(http.MethodGet, strings.TrimSuffix(d.url, "mcp")+"metrics", nil)
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(d.read("hermes-mcp/admin-token")))
	resp, err := d.client.Do(req)
	d.must(err)
	metrics, err := io.ReadAll(resp.Body)
	d.must(errors.Join(err, resp.Body.Close()))
	d.expect(string(metrics), `hermes_mcp_calls_total{outcome="ok",profile="default",server="a"} 1`+"\n")
	d.terminate()
	d.equal("lines in the log", strings.Count(d.read("log"), `"name":"echo"`), 1)
	d.equal("lines in the history", strings.Count(d.read("hermes-mcp/history.jsonl"), `"name":"echo"`), 1)
}

func TestServeMonitoringAndSearch(t *testing.T) {
	s := newServed(t)
	calls := filepath.Join(s.home, "calls.jsonl")
	s.listen("client-secret", "--demo", "--search", "--call-log", calls)
	path := filepath.Join(s.home, "hermes-mcp", "admin-token")
	kept, err := os.ReadFile(path)
	s.must(err)
	admin := strings.TrimSpace(string(kept))
	for token, want := range map[string]int{admin: http.StatusOK, "client-secret": http.StatusUnauthorized} {
		req, _ := http.NewRequest(http.MethodGet, strings.TrimSuffix(s.url, "mcp")+"metrics", nil)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := s.client.Do(req)
		s.must(err)
		if s.must(resp.Body.Close()); resp.StatusCode != want {
			t.Errorf("the metrics gave %d, want %d", resp.StatusCode, want)
		}
	}
	s.expect(s.post("client-secret", "tools/list", "{}"), "search_tools")
	s.expect(s.post("client-secret", "tools/call", `{"name":"call_tool","arguments":{"name":"echo__counter"}}`), `"text":"1"`)
	command := exec.Command("hermes-mcp", "calls", "--json")
	command.Env = s.cmd.Env
	s.terminate()
	history, err := command.Output()
	s.must(err)
	s.expect(string(history), `"via":"serve"`, `"name":"echo__counter"`)

	s.expect(s.stderr(), "Status page at http://", path)
	if strings.Contains(s.stderr(), admin) {
		t.Error("the admin token is in the log")
	}
	logged, err := os.ReadFile(calls)
	s.must(err)
	s.expect(string(logged), `"token":"default"`, `"name":"echo__counter"`, `"outcome":"ok"`)
	for _, private := range []string{path, calls} {
		if info, err := os.Stat(private); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v, %v", private, info, err)
		}
	}

	for want, args := range map[string][]string{
		"also a client's token": {"--http", "0"},
		"needs --call-log":      {"--call-log-arguments"},
		"is a directory":        {"--call-log", s.home},
		"cannot be stdout":      {"--call-log", "/dev/stdout"},
	} {
		s.start(admin, append(args, "--demo")...)
		if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != exit.Usage {
			t.Errorf("%v gave %v", args, s.cmd.ProcessState)
		}
		s.expect(s.stderr(), want)
	}
}
