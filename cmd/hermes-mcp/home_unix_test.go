//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

// A testHome is one user's home directory, in which editors and verbs are run.
type testHome struct {
	*served
	ledger string
}

func newTestHome(t *testing.T, settings string) *testHome {
	t.Parallel()
	return anotherTestHome(t, settings)
}

// anotherTestHome is newTestHome for a test that is parallel already.
func anotherTestHome(t *testing.T, settings string) *testHome {
	d := &testHome{served: &served{t: t, home: t.TempDir()}}
	d.ledger = filepath.Join(d.home, "ledger")
	d.write("script.json", fmt.Sprintf(`{"ledger": %q, "revisions": ["2025-11-25"]}`, d.ledger))
	d.write("mcp.toml", recordedEnvironment(os.Getenv("PATH")))
	d.write("config.yaml", fmt.Sprintf("mcp: {gateway: {startup_wait: 120}}\nmcp_servers:\n  a: {command: fake, args: [%q], %s}\n",
		filepath.Join(d.home, "script.json"), settings))
	t.Cleanup(func() { stopGateways(d.home) })
	return d
}

func (d *testHome) write(name, text string) {
	d.must(os.WriteFile(filepath.Join(d.home, name), []byte(text), 0o600))
}

func (d *testHome) read(name string) string {
	text, err := os.ReadFile(filepath.Join(d.home, name))
	d.must(err)
	return string(text)
}

func (d *testHome) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), scriptPatience)
	d.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "hermes-mcp", args...)
	cmd.Env = append(os.Environ(), "HERMES_HOME="+d.home, "HERMES_MCP_CONFIG=", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (d *testHome) status() jsontest.Value {
	out, _ := d.command("status", "--json").Output()
	return jsontest.Parse(out)
}

func (d *testHome) events(event faults.Event) int {
	ledger, err := faults.ReadLedger(d.ledger)
	d.must(err)
	return len(ledger.Of(event))
}

func (d *testHome) equal(what string, got, want any) {
	d.t.Helper()
	if got != want {
		d.t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// An editor is the client of one connect.
type editor struct {
	*testHome
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

func (d *testHome) open(cmd *exec.Cmd) *editor {
	e := &editor{testHome: d, cmd: cmd}
	stdout, err := cmd.StdoutPipe()
	d.must(err)
	e.stdout, cmd.Stderr = bufio.NewReader(stdout), d.t.Output()
	e.stdin, err = cmd.StdinPipe()
	d.must(err)
	d.must(cmd.Start())
	d.t.Cleanup(func() {
		_ = e.stdin.Close()
		_, _ = io.Copy(io.Discard, e.stdout)
		d.must(cmd.Wait())
	})
	e.send("initialize", `{"protocolVersion":"2025-11-25","capabilities":{}}`)
	return e
}

func (d *testHome) connect(dir string, args ...string) *editor {
	cmd := d.command(append([]string{"connect"}, args...)...)
	cmd.Dir = dir
	e := d.open(cmd)
	e.reply()
	return e
}

func (e *editor) send(method, params string) {
	_, err := io.WriteString(e.stdin, servedRequest(method, params))
	e.must(err)
}

// until returns the first message that has the text.
func (e *editor) until(text string) jsontest.Value {
	e.t.Helper()
	for {
		line, err := e.stdout.ReadString('\n')
		if err != nil || !json.Valid([]byte(line)) {
			e.t.Fatalf("waiting for %s: got %q, %v", text, line, err)
		}
		if strings.Contains(line, text) {
			return jsontest.Parse(line)
		}
	}
}

func (e *editor) reply() jsontest.Value { return e.until(`"id":1,`) }

func (e *editor) ask(method, params string) jsontest.Value {
	e.send(method, params)
	return e.reply()
}

func (e *editor) call(tool, arguments string) string {
	reply := e.ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
	return reply.Get("result.content.0.text").Str + reply.Get("error.message").Str
}
