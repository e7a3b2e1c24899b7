package integration_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Promise 3: however the host ends, and whenever a server is replaced, the
// processes that it started end too.

// stubborn returns a server that only SIGKILL ends, with two grandchildren like it.
// One holds its stdout, and the other is in a session of its own.
func stubborn(t *testing.T) fake {
	return child(t, "s", faulty("ignore-eof", "ignore-term", "grandchild:hold_stdout", "grandchild:setsid"))
}

// family returns the processes of a stubborn server's first start.
func family(t *testing.T, s fake) []int {
	t.Helper()
	s.await(t, 2, faults.Spawned)
	spawned := s.ledger().Of(faults.Spawned)
	pids := []int{s.ledger().Of(faults.Started)[0].PID, spawned[0].PID, spawned[1].PID}
	for _, pid := range pids {
		equal(t, fmt.Sprint("process ", pid, " runs"), alive(pid), true)
	}
	return pids
}

// hostProcess runs a host of one server in a process group of its own.
func hostProcess(t *testing.T, s fake) (pid int, stdin io.Closer) {
	t.Helper()
	home, more := t.TempDir(), map[string]any{}
	if s.Sandbox != nil {
		more["sandbox.write"] = s.Sandbox.Write
	}
	writeServers(t, home, map[string]any{s.Name: s.entry(more)})
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, hostFlag, home)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir()) // A killed host cannot clear it.
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	stdin, err = cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return cmd.Process.Pid, stdin
}

func commandLine(pid int) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(line), "\x00", " ")
}

// childrenOf includes zombies.
func childrenOf(parent int) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		if status, _ := os.ReadFile(path); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", parent)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func watchdogOf(t *testing.T, host int) (pid int) {
	t.Helper()
	eventually(t, "a watchdog", func() bool {
		return slices.ContainsFunc(childrenOf(host), func(child int) bool {
			pid = child
			return strings.Contains(commandLine(child), "hermes-mcp-watchdog")
		})
	})
	return pid
}

func TestNothingOutlivesTheHost(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(pid int, stdin io.Closer) error{
		"kill -9":              func(pid int, _ io.Closer) error { return syscall.Kill(pid, syscall.SIGKILL) },
		"kill -9 of its group": func(pid int, _ io.Closer) error { return syscall.Kill(-pid, syscall.SIGKILL) },
		"exit without Close":   func(_ int, stdin io.Closer) error { return stdin.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stubborn(t)
			host, stdin := hostProcess(t, s)
			pids := append(family(t, s), watchdogOf(t, host))
			must(t, end(host, stdin))
			awaitGone(t, pids...)
		})
	}
}

func TestAKilledWatchdogIsReplaced(t *testing.T) {
	t.Parallel()
	s := stubborn(t)
	host, _ := hostProcess(t, s)
	pids := family(t, s)
	for range 2 {
		watchdog := watchdogOf(t, host)
		must(t, syscall.Kill(watchdog, syscall.SIGKILL))
		awaitGone(t, watchdog)
	}
	watchdog := watchdogOf(t, host)
	equal(t, "the server still runs", alive(pids[0]), true)

	must(t, syscall.Kill(host, syscall.SIGKILL))
	awaitGone(t, append(pids, watchdog)...)
}

func TestNothingOutlivesItsServer(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*host){
		"restart": func(h *host) { must(h.t, h.Restart(h.ctx, "s")) },
		"remove":  func(h *host) { must(h.t, h.Remove(h.ctx, "s")) },
		"reload":  func(h *host) { h.apply(&config.Config{}) },
		"crash":   func(h *host) { h.fails(messages.OutcomeUnknown, "s", "die", "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stubborn(t)
			h := start(t, s.Server)
			pids := family(t, s)
			end(h)
			awaitGone(t, pids...)
		})
	}
}

func TestKeepDetachedSparesOnlyWhatDetached(t *testing.T) {
	t.Parallel()
	s := stubborn(t)
	s.KeepDetached = true
	h := start(t, s.Server)
	pids := family(t, s)
	spared, err := os.FindProcess(pids[2])
	must(t, err)
	defer func() { _ = spared.Kill() }()
	must(t, h.sys.Close())
	equal(t, "alive", [...]bool{alive(pids[0]), alive(pids[1]), alive(pids[2])}, [...]bool{false, false, true})
}

// It counts what the whole process holds, so it runs alone.
func TestCloseLeaksNothing(t *testing.T) {
	server := scripted(t, faults.Script{})
	url := serve(t, server)
	goroutines, descriptors, children := goleak.IgnoreCurrent(), openFiles(), childrenOf(os.Getpid())

	s := stubborn(t)
	h := launch(t, &config.Config{Servers: []config.Server{
		s.Server,
		child(t, "mute", faulty("mute")).Server,
		child(t, "flap", faulty("flap")).Server,
		{Name: "http", URL: url + "/mcp"},
		{Name: "modern", URL: url + "/mcp", Protocol: config.Stateless},
		{Name: "sse", URL: url + "/sse", Transport: config.SSE},
		{Name: "missing", Command: "no-such-command"},
	}}, actors.Options{StateDir: t.TempDir()})
	h.Events(context.Background())
	var calls []<-chan error
	for _, name := range []string{"s", "http", "modern", "sse"} {
		must(t, h.Watch(context.Background(), name, "faults://note", messages.Caller{}, func(json.RawMessage) {}))
		calls = append(calls, h.begin(h.ctx, request(name, "sleep", forever)))
	}
	calls = append(calls, h.begin(h.ctx, request("mute", "echo", "")))
	pids := family(t, s)

	must(t, h.sys.Close())
	equal(t, "a process is left", slices.ContainsFunc(pids, alive), false)
	equal(t, "children", fmt.Sprint(childrenOf(os.Getpid())), fmt.Sprint(children))
	for _, done := range calls {
		wantKind(t, <-done, messages.OutcomeUnknown, messages.Closed)
	}
	// The far ends of the sockets are in this process too, and close a moment later.
	eventually(t, "descriptors to close", func() bool { return openFiles() <= descriptors })
	server.Close()
	goleak.VerifyNone(t, goroutines)
}

func openFiles() int {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	return len(paths)
}
