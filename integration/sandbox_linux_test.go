package integration_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ledgers lets a scripted server write its ledger, in one of the test's directories.
func ledgers(t *testing.T) *config.Sandbox {
	testenv.Sandbox(t)
	return &config.Sandbox{Write: []string{filepath.Dir(t.TempDir())}}
}

func TestNothingConfinedOutlivesAKilledHost(t *testing.T) {
	t.Parallel()
	s := stubborn(t)
	s.Sandbox = ledgers(t)
	host, _ := hostProcess(t, s)
	pids := family(t, s)
	for _, pid := range pids {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		contains(t, string(status), "Seccomp:\t2")
	}
	must(t, syscall.Kill(host, syscall.SIGKILL))
	awaitGone(t, pids...)
}

// It counts what the whole process holds, so it runs alone.
func TestASandboxLeavesNothingBehind(t *testing.T) {
	s, tmp := stubborn(t), t.TempDir()
	s.Sandbox = ledgers(t)
	s.Sandbox.Hosts = []string{"example.test"}
	t.Setenv("TMPDIR", tmp)
	goroutines, descriptors := goleak.IgnoreCurrent(), openFiles()

	h := start(t, s.Server)
	pids := family(t, s)
	h.fails(messages.OutcomeUnknown, "s", "die", "")
	awaitGone(t, pids...)
	h.recovers("s")
	pids = []int{h.pid("s")}
	must(t, h.sys.Close())
	equal(t, "it runs", alive(pids[0]), false)
	left, _ := os.ReadDir(tmp)
	equal(t, "temporary directories", len(left), 0)
	eventually(t, "descriptors to close", func() bool { return openFiles() <= descriptors })
	goleak.VerifyNone(t, goroutines)
}

func TestAServerThatCannotBeConfinedDoesNotStart(t *testing.T) {
	t.Parallel()
	home, bin := t.TempDir(), t.TempDir()
	writeFile(t, filepath.Join(home, ".env"), "KEY=value")
	must(t, os.Symlink("/bin/true", filepath.Join(bin, "docker")))
	for want, change := range map[string]func(*config.Server, *actors.Options){
		"does not exist":        func(s *config.Server, _ *actors.Options) { s.Sandbox.Write = []string{filepath.Join(bin, "missing")} },
		"which no server may":   func(s *config.Server, _ *actors.Options) { s.Sandbox.Read = []string{filepath.Join(home, ".env")} },
		"cannot confine docker": func(s *config.Server, _ *actors.Options) { s.Command = filepath.Join(bin, "docker") },
		"the host starts this server itself": func(_ *config.Server, opts *actors.Options) {
			opts.Dial = func(context.Context, config.Server) (io.ReadWriteCloser, error) {
				return nil, errors.New("it was dialled")
			}
		},
	} {
		s, opts := child(t, "s", faults.Script{}), actors.Options{}
		s.Sandbox = ledgers(t)
		change(&s.Server, &opts)
		h := launch(t, &config.Config{Home: home, Servers: []config.Server{s.Server}}, opts)
		contains(t, h.await("s", messages.Parked).Error, want)
		equal(t, "starts", s.count(faults.Started), 0)
	}
}

func TestACrashOnAClosedPathSuggestsTheKey(t *testing.T) {
	t.Parallel()
	testenv.Sandbox(t)
	dir := t.TempDir()
	file, absent := filepath.Join(dir, "settings.json"), filepath.Join(dir, "out.txt")
	writeFile(t, file, "{}")
	read, write := fmt.Sprintf("sandbox.read = [%q]", file), fmt.Sprintf("sandbox.write = [%q]", dir)
	for _, tc := range []struct{ program, option, script, want string }{
		{"sh", "-c", "cat " + file, read},
		{"node", "-e", fmt.Sprintf("fs.readFileSync(%q)", file), read},
		{"node", "-e", fmt.Sprintf("fs.writeFileSync(%q, '')", absent), write},
		{"python3", "-c", fmt.Sprintf("open(%q)", file), read},
		{"python3", "-c", fmt.Sprintf("open(%q, 'w')", absent), write},
	} {
		h := start(t, config.Server{
			Name: "s", Command: testenv.Program(t, tc.program), Args: []string{tc.option, tc.script}, Sandbox: &config.Sandbox{},
			Policy: config.Policy{ConnectRetries: config.Off},
		})
		contains(t, h.await("s", messages.Parked).Error, tc.want)
	}
}

func TestAnotherSandboxTakesTheOldProcessAwayEvenIfTheNewOneFails(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Policy.Overlap = config.Yes
	h := start(t, s.Server)
	unconfined := h.pid("s")
	s.Sandbox = ledgers(t)
	s.Sandbox.Write = []string{filepath.Join(t.TempDir(), "missing")}
	h.apply(&config.Config{Servers: []config.Server{s.Server}}).await("s", messages.Parked)
	awaitGone(t, unconfined)
}
