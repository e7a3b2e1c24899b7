package faults_test

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func start(t *testing.T, cmd *exec.Cmd) (*peer, io.Closer) {
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return newPeer(stdout, stdin), stdin
}

func TestProcessesShareALedger(t *testing.T) {
	script := with(`crash:start=1,status=7,text="no database"`, "crash-during:times=1", "stderr-flood:tool=effect,count=200000")
	script.Ledger = filepath.Join(t.TempDir(), "ledger")
	script.RawTools = []string{`{"name":"big","description":"` + strings.Repeat("x", 20_000) + `"}`}
	for i, want := range []struct {
		reply          string
		status, stderr int
	}{{"EOF", 7, len("no database\n")}, {"EOF", 1, 0}, {"done", 0, 200000}} {
		var stderr strings.Builder
		cmd := command(script)
		cmd.Stderr = &stderr
		p, stdin := start(t, cmd)
		equal(t, p.shake().call("effect", `{}`), want.reply)
		stdin.Close()
		_ = cmd.Wait()
		equal(t, cmd.ProcessState.ExitCode(), want.status)
		equal(t, stderr.Len(), want.stderr)
		equal(t, must(faults.ReadLedger(script.Ledger)).Of(faults.Started)[i].PID, cmd.Process.Pid)
	}
	equal(t, must(faults.ReadLedger(script.Ledger)).Count(faults.Effect), 2)
}

// wrap runs Wrap around a healthy server process.
func wrap(ctx context.Context, plan faults.Plan) (p *peer, stdin io.Closer, status <-chan int) {
	requests, requestWriter := io.Pipe()
	replies, replyWriter := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		ended <- must(faults.Wrap(ctx, plan, command(faults.Script{}), requests, replyWriter))
		requests.Close()
		replyWriter.Close()
	}()
	return newPeer(replies, requestWriter), requestWriter, ended
}

func TestWrap(t *testing.T) {
	t.Run("faults", func(t *testing.T) {
		plan := faults.Plan{Faults: faults.MustParse("repeat:nth=2", "crash-during:nth=3,status=9"), Ledger: filepath.Join(t.TempDir(), "ledger")}
		p, _, status := wrap(t.Context(), plan)
		equal(t, p.shake().call("echo", `1`), "1")
		equal(t, p.request("tools/call", call("echo", `2`)), p.read())
		equal(t, p.call("echo", `3`), "EOF")
		equal(t, <-status, 9)
		equal(t, must(faults.ReadLedger(plan.Ledger)).Count(faults.Called, "echo"), 3)
	})
	t.Run("a held reply outlasts the server", func(t *testing.T) {
		p, stdin, status := wrap(t.Context(), faults.Plan{Faults: faults.MustParse("latency:delay=100ms")})
		p.shake().send("tools/call", call("effect", `{}`))
		stdin.Close()
		contains(t, p.read(), "done")
		equal(t, <-status, 0)
	})
	t.Run("the server's own exit", func(t *testing.T) {
		p, _, status := wrap(t.Context(), faults.Plan{})
		equal(t, p.shake().call("die", `{}`), "EOF")
		equal(t, <-status, 1)
	})
	t.Run("the context ends it", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		p, _, status := wrap(ctx, faults.Plan{})
		p.shake()
		cancel()
		equal(t, <-status == 0, false)
	})
	t.Run("no such command", func(t *testing.T) {
		_, err := faults.Wrap(t.Context(), faults.Plan{}, exec.Command(filepath.Join(t.TempDir(), "absent")), strings.NewReader(""), io.Discard)
		equal(t, err == nil, false)
	})
}

func BenchmarkEcho(b *testing.B) {
	cmd := command(faults.Script{})
	stdin := must(cmd.StdinPipe())
	p := newPeer(must(cmd.StdoutPipe()), stdin)
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	for p.shake(); b.Loop(); {
		p.request("tools/call", `{"name":"echo","arguments":{"text":"hello"}}`)
	}
	stdin.Close()
	_ = cmd.Wait()
}
