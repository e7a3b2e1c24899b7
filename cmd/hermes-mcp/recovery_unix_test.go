//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// pids returns those of the gateway of this test's own home, and of its server.
func (d *testHome) pids() (gateway, server int) {
	d.t.Helper()
	status := d.status()
	gateway, server = int(status.Get("0.pid").Int()), int(status.Get("0.servers.0.pid").Int())
	if gateway <= 1 || server <= 1 {
		d.t.Fatalf("there is no gateway with a server: %s", status.Raw)
	}
	return gateway, server
}

// running reports whether a process is there, and is no zombie.
func running(pid int) bool {
	state, _ := exec.Command("ps", "-o", "state=", "-p", fmt.Sprint(pid)).Output()
	return len(state) > 0 && state[0] != 'Z'
}

// background starts a verb, and returns what waits for its output and exit status.
func (d *testHome) background(args ...string) func() string {
	var out bytes.Buffer
	cmd := d.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	d.must(cmd.Start())
	return func() string {
		_ = cmd.Wait()
		return fmt.Sprint(&out, "exit ", cmd.ProcessState.ExitCode())
	}
}

// A busyHome has an editor whose call will take ten minutes.
type busyHome struct {
	*editor
	gateway, server int
}

func newBusyHome(t *testing.T) busyHome {
	d := anotherTestHome(t, "supports_parallel_tool_calls: true")
	h := busyHome{editor: d.connect("", "a")}
	h.send("tools/call", `{"name":"effect","arguments":{"ms":600000}}`)
	d.await("the effect", func() bool { return d.events(faults.Effect) == 1 })
	h.gateway, h.server = d.pids()
	return h
}

func (h busyHome) freeze() {
	gateway, err := os.FindProcess(h.gateway)
	h.must(err)
	h.must(gateway.Signal(syscall.SIGSTOP))
	h.t.Cleanup(func() { _ = gateway.Signal(syscall.SIGCONT) })
}

func (h busyHome) cancelCall() {
	_, err := fmt.Fprintln(h.stdin, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	h.must(err)
}

// The homes are in one test so that their waits overlap.
func TestAFrozenGatewayIsKilledAndAWorkingOneIsNot(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a hang to be noticed")
	}
	t.Parallel()
	working, paused := newBusyHome(t), newBusyHome(t)
	calling, joining, stopping, once := newBusyHome(t), newBusyHome(t), newBusyHome(t), newBusyHome(t)
	call := once.background("call", "a", "effect", "ms=600000")
	once.await("the second effect", func() bool { return once.events(faults.Effect) == 2 })
	// A connect that is paused along with its gateway is as on a machine that is suspended.
	paused.must(paused.cmd.Process.Signal(syscall.SIGSTOP))
	for _, h := range []busyHome{paused, calling, joining, stopping, once} {
		if h != calling && h != paused {
			h.cancelCall() // so that this editor is not the one to notice
		}
		h.freeze()
	}
	newcomer, stop, status := joining.open(joining.command("connect", "a")), stopping.background("stop"), once.background("status")

	once.expect(status(), fmt.Sprintf("`hermes-mcp stop --pid %d`", once.gateway), "exit 1")
	stopping.expect(stop(), fmt.Sprintf("(pid %d): it did not answer, and was killed", stopping.gateway), "exit 0")
	stopping.equal("its server runs after stop", running(stopping.server), false)
	once.expect(call(), "outcome unknown", "exit 1")
	calling.expect(calling.reply().Raw, `"isError":true`, "outcome unknown")
	newcomer.reply()
	stopping.equal("gateways after stop", stopping.status().Raw, "[]")
	for _, h := range []busyHome{calling, joining, stopping} {
		h.await("the old processes to end", func() bool { return !running(h.gateway) && !running(h.server) })
		h.equal("the counter of a new server", h.call("counter", "{}"), "1")
		h.equal("effects", h.events(faults.Effect), 1)
	}

	paused.must(paused.cmd.Process.Signal(syscall.SIGCONT))
	paused.must(syscall.Kill(paused.gateway, syscall.SIGCONT))
	for _, h := range []busyHome{working, paused} {
		h.cancelCall()
		h.equal("the counter", h.call("counter", "{}"), "1")
		gateway, _ := h.pids()
		h.equal("the gateway", gateway, h.gateway)
	}
}

func TestAGatewayOutlivesItsSocket(t *testing.T) {
	d := newTestHome(t, "")
	e, run := d.connect("", "a"), filepath.Join(d.home, "hermes-mcp", "run")
	d.equal("the counter", e.call("counter", "{}"), "1")

	sockets, _ := filepath.Glob(filepath.Join(run, "*.sock"))
	d.must(os.Remove(sockets[0]))
	d.equal("the counter of a client that comes at once", d.connect("", "a").call("counter", "{}"), "2")

	d.must(os.RemoveAll(run))
	d.await("the socket", func() bool { return d.status().Get("#.clients").Raw == "[2]" })
	d.equal("the counter", e.call("counter", "{}"), "3")

	// The pause lets a newcomer start another gateway first.
	gateway, server := d.pids()
	d.must(syscall.Kill(gateway, syscall.SIGSTOP))
	d.must(os.RemoveAll(run))
	d.equal("the counter of a second gateway", d.connect("", "a").call("counter", "{}"), "1")
	d.must(syscall.Kill(gateway, syscall.SIGCONT))
	d.await("one gateway with all the clients", func() bool {
		return !running(gateway) && !running(server) && d.status().Get("#.clients").Raw == "[3]"
	})
	d.equal("the counter of the first client", e.call("counter", "{}"), "2")
}

func TestTheNextRequestStartsTheUpgradedProgram(t *testing.T) {
	d := newTestHome(t, "")
	program, err := exec.LookPath("hermes-mcp")
	d.must(err)
	old, link := t.TempDir(), filepath.Join(t.TempDir(), "hermes-mcp")
	d.must(exec.Command("cp", program, old).Run())
	d.must(os.Symlink(filepath.Join(old, "hermes-mcp"), link))
	cmd := d.command("connect", "a")
	cmd.Path, cmd.Args[0], cmd.Env = link, link, append(cmd.Env, "PATH="+filepath.Dir(link))
	e := d.open(cmd)
	e.reply()

	upgraded := filepath.Join(d.home, "upgraded")
	d.must(os.WriteFile(upgraded, fmt.Appendf(nil, "#!/bin/sh\necho \"$@\" >%q.ran\nexec %q \"$@\"\n", upgraded, program), 0o700))
	d.must(os.Remove(link))
	d.must(os.Symlink(upgraded, link))
	d.must(os.RemoveAll(old))
	d.must(d.command("stop").Run())
	d.await("a call", func() bool { return e.call("counter", "{}") == "1" })
	d.equal("the new program was run", strings.HasPrefix(d.read("upgraded.ran"), "daemon"), true)
}
