//go:build unix

package proc

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

func TestReadGivesTheOutputAndThenTheCause(t *testing.T) {
	for name, tc := range map[string]struct{ ending, want string }{
		"status":                  {"exit 3", "exit status 3"},
		"success":                 {"exit 0", "exit status 0"},
		"signal":                  {"kill -KILL $$", "killed by SIGKILL"},
		"a grandchild holds them": {idle + " & exit 4", "exit status 4"},
	} {
		t.Run(name, func(t *testing.T) {
			child := start(t, shell(`printf %10000s x; echo first >&2; printf last >&2; `+tc.ending), Options{})
			<-child.exited
			out, err := io.ReadAll(child)
			if len(out) != 10000 {
				t.Errorf("read %d bytes, want 10000", len(out))
			}
			wantError(t, err, tc.want, "first\n  last")
		})
	}
}

func TestReadEndsThoughAGrandchildKeepsWriting(t *testing.T) {
	_, err := io.ReadAll(start(t, shell("yes & yes >&2 & exit 5"), Options{}))
	wantError(t, err, "exit status 5")
}

func TestClosedPipesOfALiveChild(t *testing.T) {
	child := start(t, shell("exec <&- >&-; "+idle), Options{StdinGrace: -1})
	_, err := io.ReadAll(child)
	wantError(t, err, "closed its stdout")
	n, err := child.TryWrite([]byte("x"))
	wantError(t, err, "closed its stdin")
	if n != 0 {
		t.Errorf("wrote %d bytes", n)
	}
}

func TestErrorQuotesOnlyItsOwnChild(t *testing.T) {
	log := NewLog("", 0, strings.NewReplacer("hunter2", "***").Replace)
	closeChild(t, start(t, shell("echo earlier >&2"), Options{Stderr: log, StdinGrace: forever}))
	_, err := io.ReadAll(start(t, shell("echo key hunter2 >&2"), Options{Stderr: log}))
	if want := "the process ended with exit status 0; its stderr ended with:\n  key ***"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	if got := strings.Join(log.Tail(9), ","); got != "earlier,key ***" {
		t.Errorf("the tail is %q", got)
	}
}

func TestAFloodOfStderrDoesNotBlockTheChild(t *testing.T) {
	child := start(t, shell("yes 'a line of no interest at all' | head -n 300000 >&2; echo end >&2; echo reply"), Options{})
	out, err := io.ReadAll(child)
	if string(out) != "reply\n" || !strings.HasSuffix(err.Error(), "\n  end") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestWriteToADeadChildWritesNothing(t *testing.T) {
	child := start(t, shell("exec 3<&0; "+idle+" <&3 & exit 7"), Options{})
	_, _ = io.ReadAll(child)
	for _, write := range []func([]byte) (int, error){child.Write, child.TryWrite} {
		n, err := write([]byte("hello\n"))
		wantError(t, err, "exit status 7")
		if n != 0 {
			t.Errorf("wrote %d bytes", n)
		}
	}
}

func TestBlockedWriteReturns(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *Child){
		"at exit":  func(t *testing.T, c *Child) { send(t, c.PID(), syscall.SIGKILL) },
		"at Close": func(t *testing.T, c *Child) { closeChild(t, c) },
	} {
		t.Run(name, func(t *testing.T) {
			script := "exec 3<&0; " + idle + " <&3 & head -c 1 >/dev/null; echo $$; " + idle
			child := start(t, shell(script), Options{StdinGrace: -1})
			result := make(chan error)
			go func() {
				_, err := child.Write(make([]byte, 4<<20))
				result <- err
			}()
			readPIDs(t, child)
			if n, err := child.TryWrite([]byte("x")); n != 0 || err != nil {
				t.Errorf("TryWrite in the middle of a Write = %d, %v", n, err)
			}
			end(t, child)
			if <-result == nil {
				t.Error("the write succeeded")
			}
		})
	}
}

func TestTryWriteStopsAtAFullPipe(t *testing.T) {
	child := start(t, shell(idle), Options{StdinGrace: -1})
	data := make([]byte, 4<<20)
	if n, err := child.TryWrite(data); n == 0 || n == len(data) || err != nil {
		t.Errorf("the first TryWrite = %d, %v, want a part", n, err)
	}
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := child.TryWrite(data); err != nil {
			t.Error(err)
		}
	})
	if allocations > 0 {
		t.Errorf("TryWrite allocates %v times", allocations)
	}
}

func TestBytesMakeTheRoundTrip(t *testing.T) {
	child := start(t, shell("exec cat"), Options{})
	want := bytes.Repeat([]byte("0123456789\x00\n"), 100_000)
	go func() {
		n, _ := child.TryWrite(want)
		_, _ = child.Write(want[n:]) // a failure shows in what is read
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(child, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("what came back differs: %v", err)
	}
}

func TestTeardown(t *testing.T) {
	const stubborn = "trap '' TERM; "
	for name, tc := range map[string]struct {
		script string
		opts   Options
		warns  string
	}{
		"exits at end of input": {"echo $$; exec cat", Options{StdinGrace: forever, TermGrace: forever}, ""},
		"needs TERM":            {"echo $$; " + idle, Options{StdinGrace: -1, TermGrace: forever}, "did not exit"},
		"needs KILL":            {stubborn + "echo $$; " + idle, Options{StdinGrace: -1, TermGrace: -1}, "ignored SIGTERM"},
		"leaves a child":        {idle + " & echo $$ $!; exec cat", Options{StdinGrace: forever, TermGrace: forever}, "left others"},
		"leaves a stubborn one": {stubborn + idle + " & echo $$ $!", Options{StdinGrace: forever, TermGrace: -1}, "ignored SIGTERM"},
	} {
		t.Run(name, func(t *testing.T) {
			var warned warnings
			tc.opts.Warn = warned.add
			child := start(t, shell(tc.script), tc.opts)
			pids := readPIDs(t, child)
			closeChild(t, child)
			for _, pid := range pids {
				if alive(pid) {
					t.Errorf("process %d is alive", pid)
				}
			}
			if s := state(child.PID()); s != "" {
				t.Errorf("the leader is not reaped: state %s", s)
			}
			if got := warned.String(); !strings.Contains(got, tc.warns) || (got == "") != (tc.warns == "") {
				t.Errorf("warned %q, want %q", got, tc.warns)
			}
		})
	}
}

func TestAStoppedChildGetsToHandleTERM(t *testing.T) {
	script := "trap 'echo goodbye >&2; exit 9' TERM; kill -STOP $$"
	child := start(t, shell(script), Options{StdinGrace: -1, TermGrace: forever})
	eventually(t, "the child to stop", func() bool { return state(child.PID()) == "T" })
	closeChild(t, child)
	_, err := io.ReadAll(child)
	wantError(t, err, "exit status 9", "goodbye")
}

func TestStderrOfADescendantIsKeptUntilTheEnd(t *testing.T) {
	log := NewLog("", 0, nil)
	script := `(trap 'echo goodbye >&2; exit' TERM; echo $$; for i in $(seq 1200); do sleep 0.1; done) & exec cat`
	child := start(t, shell(script), Options{Stderr: log, StdinGrace: forever, TermGrace: forever})
	readPIDs(t, child)
	closeChild(t, child)
	if got := log.Tail(1); len(got) != 1 || got[0] != "goodbye" {
		t.Errorf("the tail is %q", got)
	}
}

func TestWhatCannotStartIsPermanent(t *testing.T) {
	script := func(text string) Command {
		path := filepath.Join(t.TempDir(), "server")
		// A shell writes it: a descriptor of ours could be held by a fork in progress.
		closeChild(t, start(t, shell("echo '"+text+"' >"+path+"; chmod +x "+path), Options{StdinGrace: forever}))
		return Command{Path: path}
	}
	for next, cmd := range map[string]Command{
		"interpreter":       script("#!/no/such/interpreter"),
		"a #! line":         script("just text"),
		"permissions":       {Path: os.TempDir()},
		"control character": shell("\x00"),
	} {
		_, err := Start(cmd, Options{})
		if of := failure.Of(err); of.Class != failure.Permanent || !strings.Contains(of.Next, next) {
			t.Errorf("got %v (%q), want a permanent error about %s", err, of.Next, next)
		}
	}
}
