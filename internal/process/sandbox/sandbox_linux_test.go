package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// A user has a home with a key, notes, and our own state.
type user struct {
	t        testing.TB
	home     string
	warnings []string
}

func newUser(t testing.TB) *user {
	if err := kernel.Probe().Check(kernel.Filtered); err != nil {
		t.Skip(err)
	}
	u := &user{t: t, home: t.TempDir()}
	t.Setenv("HOME", u.home)
	t.Setenv("HERMES_HOME", "")
	for _, name := range []string{".ssh/id", ".hermes/.env", "notes/todo", "project/.env"} {
		u.must(os.MkdirAll(filepath.Join(u.home, filepath.Dir(name)), 0o700))
		u.must(os.WriteFile(filepath.Join(u.home, name), []byte(name), 0o600))
	}
	return u
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

// run runs a server to its end in the user's home.
func (u *user) run(entry config.Server) error {
	entry.Dir = u.home
	home, log := filepath.Join(u.home, ".hermes"), proc.NewLog("", 0, strings.Clone)
	cmd, err := proc.Resolve(&entry, os.Environ(), home)
	u.must(err)
	opts := proc.Options{Sweeper: new(proc.Sweeper), Stderr: log}
	if entry.Sandbox != nil {
		cmd, opts.Confinement, err = Prepare(u.t.Context(), cmd, Options{
			Entry: &entry, Home: home, State: filepath.Join(home, "hermes-mcp"), Log: log,
			Run: func(ctx context.Context, step proc.Command, c proc.Confinement) ([]byte, error) {
				return u.output(ctx, step, proc.Options{Sweeper: opts.Sweeper, Stderr: log, Confinement: c})
			},
			Approve: func(*launcher.Plan) error { return nil }, Warn: func(text, _ string) { u.warnings = append(u.warnings, text) },
		})
		u.must(err)
	}
	_, err = u.output(u.t.Context(), cmd, opts)
	return err
}

func (u *user) output(ctx context.Context, cmd proc.Command, opts proc.Options) ([]byte, error) {
	child, err := proc.Start(cmd, opts)
	u.must(err)
	defer child.Close()
	return child.Output(ctx)
}

// can checks which shell commands succeed for a server of that name.
func (u *user) can(name string, b config.Sandbox, scripts map[string]bool) {
	u.t.Helper()
	for script, want := range scripts {
		if err := u.run(config.Server{Name: name, Command: "sh", Args: []string{"-c", script}, Sandbox: &b}); (err == nil) != want {
			u.t.Errorf("%s: got %v, want success to be %t", script, err, want)
		}
	}
}

func TestOurStateStaysClosedUnderAnAllowedHome(t *testing.T) {
	u := newUser(t)
	u.can("s", config.Sandbox{Write: []string{"~"}}, map[string]bool{
		"cat notes/todo": true, "echo >notes/new": true, "cat ~/notes/todo": true,
		"cat .hermes/.env": false, "echo >.hermes/mcp.toml": false, "mv .hermes moved": false,
	})
	if len(u.warnings) == 0 || !strings.Contains(u.warnings[0], "holds the state of hermes-mcp") {
		t.Errorf("the warnings are %q", u.warnings)
	}
}

func TestAHomeLastsAndIsPrivate(t *testing.T) {
	u := newUser(t)
	u.can("a", config.Sandbox{}, map[string]bool{"echo >~/kept; echo >$TMPDIR/lost": true})
	u.can("a", config.Sandbox{}, map[string]bool{"cat ~/kept": true, "cat $TMPDIR/lost": false, "echo >~/../packages/new": false})
	u.can("b", config.Sandbox{}, map[string]bool{"cat ~/kept": false, "cat ~/../../a/home/kept": false, "echo >~/../../a/packages/new": false})
}

func TestALinkThatTheServerMadeOpensNothingAtItsNextStart(t *testing.T) {
	u := newUser(t)
	b := config.Sandbox{Write: []string{"~/notes"}, Read: []string{"~/notes/manual"}}
	u.can("s", b, map[string]bool{"ln -s ../.ssh notes/manual": true})
	u.can("s", b, map[string]bool{"cat .ssh/id": false, "cat notes/manual/id": false})
}

func TestAScriptOpensItsCodeAndNotTheDirectoryAroundIt(t *testing.T) {
	u := newUser(t)
	for name, text := range map[string]string{"top.sh": "cat .ssh/id", "project/main.sh": ". project/lib.sh; cat project/.env", "project/lib.sh": "echo loaded"} {
		u.must(os.WriteFile(filepath.Join(u.home, name), []byte(text), 0o600))
	}
	for script, closed := range map[string]string{"top.sh": ".ssh/id", "project/main.sh": "project/.env"} {
		err := u.run(config.Server{Name: "s", Command: "sh", Args: []string{script}, Sandbox: &config.Sandbox{}})
		if err == nil || !strings.Contains(err.Error(), "cat: "+closed+": Permission denied") {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestMiseIsToldWhereItsGlobalSettingsAre(t *testing.T) {
	u := newUser(t)
	t.Setenv("XDG_CONFIG_HOME", "")
	// mise trusts them only at the path that it takes for the global one.
	const shim = ".local/share/mise/shims/node"
	for name, text := range map[string]string{
		".config/mise/config.toml": "[tools]",
		shim:                       "#!/bin/sh\ncd \"${MISE_CONFIG_DIR:-$HOME/.config/mise}\" && test \"$PWD\" = \"$OLDPWD/.config/mise\" && cat config.toml",
	} {
		u.must(os.MkdirAll(filepath.Join(u.home, filepath.Dir(name)), 0o700))
		u.must(os.WriteFile(filepath.Join(u.home, name), []byte(text), 0o700))
	}
	u.must(u.run(config.Server{Name: "s", Command: filepath.Join(u.home, shim), Sandbox: &config.Sandbox{}}))
}

func TestWhatARuntimePrintsLeadsToTheSetting(t *testing.T) {
	u := newUser(t)
	home, private := realPath(u.home), filepath.Join(u.home, ".hermes/hermes-mcp/sandbox/s/home")
	read, write := `sandbox.read = ["`+home+`/notes/todo"]`, `sandbox.write = ["`+home+`/project"]`
	for stderr, want := range map[string]string{
		"FileNotFoundError: [Errno 2] No such file or directory: '" + private + "/notes/todo'": read,
		"Found no settings in ~/notes/todo.":                                                   read,
		"error: failed to create directory `" + home + "/project/.venv`: Permission denied":    write,
		"mkdir: cannot create directory ‘" + home + "/project/out’: Permission denied":         write,
		"Error: listen EACCES: permission denied 127.0.0.1":                                    "sandbox.network = true",
		"_multiprocessing.SemLock(\n^^^\nPermissionError: [Errno 13] Permission denied":        `sandbox.write = ["/dev/shm"]`,
		// The sandbox is not the cause of the first, and no setting allows the second.
		"no such file: " + private + "/nowhere":      "",
		"no such file: " + private + "/.hermes/.env": "",
	} {
		err := u.run(config.Server{Name: "s", Command: "sh", Args: []string{"-c", `echo "$1" >&2; exit 1`, "sh", stderr}, Sandbox: &config.Sandbox{}})
		if err == nil || !strings.Contains(err.Error(), want) || want == "" && strings.Contains(err.Error(), "the sandbox") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkStart runs a program to its end with and without a sandbox, in turn, and reports the difference.
func BenchmarkStart(b *testing.B) {
	for _, words := range [][]string{{"true"}, {"node", "-e", ""}, {"uvx", "--offline", "python", "-c", ""}} {
		b.Run(words[0], func(b *testing.B) {
			program, u := testenv.Program(b, words[0]), newUser(b)
			// Not the PATH of the run, where a version manager's shims would look for the real home.
			env := map[string]string{"PATH": filepath.Dir(program) + ":/usr/bin:/bin"}
			timed := func(box *config.Sandbox) time.Duration {
				start := time.Now()
				err := u.run(config.Server{Name: "s", Command: program, Args: words[1:], Env: env, Sandbox: box})
				u.must(err)
				return time.Since(start)
			}
			var plain, confined time.Duration
			for b.Loop() {
				plain += timed(nil)
				confined += timed(&config.Sandbox{Write: []string{"~/notes"}, Hosts: []string{"api.example.com"}})
			}
			b.ReportMetric(plain.Seconds()*1000/float64(b.N), "plain-ms")
			b.ReportMetric((confined-plain).Seconds()*1000/float64(b.N), "added-ms")
		})
	}
}
