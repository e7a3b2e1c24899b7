package main

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// The unit's command runs with the unit's variables, and its end is judged as systemd would.
func TestTheUnitRestartsAfterAnyFailureButABadConfig(t *testing.T) {
	unit := repositoryFile(t, "packaging/hermes-mcp@.service")
	setting := func(name string) []string { return submatches(`(?m)^`+name+`=(?:/usr/local/bin/)?(.*)`, unit) }
	if !slices.Equal(setting("Restart"), []string{"on-failure"}) || !slices.Equal(setting("LimitCORE"), []string{"0"}) {
		t.Fatal("the unit must restart on failure, and dump no core")
	}
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()

	for _, tc := range []struct {
		name, config, listen, says string
		restarts                   bool
	}{
		{"bad config", "x = [", "0", "invalid TOML", false},
		{"bad address", "", "nowhere", "PORT or HOST:PORT", false},
		{"port in use", "", taken.Addr().String(), "already in use", true},
		{"crash", "", "0", "goroutine ", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			home := t.TempDir()
			if err := os.WriteFile(filepath.Join(home, "mcp.toml"), []byte(tc.config), 0o600); err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), "sh", "-c", "ulimit -c 0; exec "+setting("ExecStart")[0])
			cmd.Env = append(setting("Environment"), "LISTEN="+tc.listen, "HOME="+home, "HERMES_HOME="+home, "PATH="+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
			stderr := crashOnceServing(t, cmd)

			status := strconv.Itoa(cmd.ProcessState.ExitCode())
			restarts := status != "0" && !slices.Contains(setting("RestartPreventExitStatus"), status)
			if restarts != tc.restarts || !strings.Contains(stderr, tc.says) {
				t.Errorf("%v: restarted is %v; want %v, and %q in:\n%s", cmd.ProcessState, restarts, tc.restarts, tc.says, stderr)
			}
		})
	}
}

// crashOnceServing runs a gateway to its end, and returns its stderr. If it comes to serve,
// it gets SIGQUIT, which the Go runtime ends as it does a panic.
func crashOnceServing(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	pipe, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(pipe, &stderr)); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "Serving MCP") {
			_ = cmd.Process.Signal(syscall.SIGQUIT)
		}
	}
	_ = cmd.Wait() // The caller reads the status.
	return stderr.String()
}
