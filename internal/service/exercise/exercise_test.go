package exercise

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

// A bug is a switch of testdata/server.cjs, and the errors that it must cause.
type bug struct {
	// An id that starts with "warning:" must be found, and must be no error.
	name, ids string
	// tools are those that it takes, and shrunk the arguments that must be reported.
	tools, shrunk string
}

// bugs returns two groups that a server can have together, which have each kind between them, and then the rest.
func bugs() [][]bug {
	return [][]bug{{
		{"crash-empty", "crash:greet", "greet", `{"name":""}`},
		{"hang", "hang:repeat", "repeat", `{"word":"","times":0}`},
		{"bad-output", "output:count", "count", ""},
		{"bad-result", "result:draw", "draw", ""},
		{"race", "race:lookup", "lookup", ""},
		{"bad-schema", "fault:write-valid-json-schema:lookup", "lookup", ""},
		{"noise", "fault:write-nothing-but-json", "greet", ""},
		{"leak-memory", "leak:status", "status", ""},
	}, {
		{"crash-malformed", "crash:lookup", "lookup", `{"key":null}`},
		{"no-output", "output:count", "count", ""},
		{"lost-write", "lost-write:note", "note notes", ""},
		{"block", "blocked:wait", "wait", ""},
		{"leak-descriptors", "leak:status", "status", ""},
		{"slow-exit", "warning:fault:exit-when-stdin-reaches", "greet", ""},
	}, {
		{"crash-long", "crash:greet", "greet", `{"name":"` + strings.Repeat("z", 101) + `"}`},
		{"crash-late", "crash:count", "count", `{"items":[]}`},
		{"crash-cancel", "crash:wait", "wait", ""},
		{"spin", "hang:repeat", "repeat", `{"word":"","times":50}`},
		{"deadlock", "hang:draw", "draw", ""},
		{"leak-children", "leak:status fault:stop-the-processes-that", "status", ""},
		{"leak-timer", "fault:exit-when-stdin-reaches", "status", ""},
		{"ignore-eof", "fault:exit-when-stdin-reaches", "notes", ""},
		{"orphan", "fault:stop-the-processes-that", "notes", ""},
	}}
}

func exerciseServer(t *testing.T, server config.Server, opts Options) Result {
	t.Helper()
	opts.Scratch, opts.Repeat = t.TempDir(), func(r Repetition) string { return fmt.Sprintf("%s %s", r.Tool, r.Arguments) }
	opts.Session = oneshot.Options{Logger: zerolog.Nop(), Progress: func(string) {}, Warnf: t.Errorf}
	target := oneshot.AdHoc(server)
	var check oneshot.Check
	if err := doctor.Test(t.Context(), target, true, opts.Session, func(c oneshot.Check) { check = c }); err != nil || check.Error != nil {
		t.Fatal(err, check.Error)
	}
	result, err := Run(t.Context(), target, check, opts)
	if err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(opts.Scratch); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	return result
}

// wantErrors fails unless the errors have exactly these IDs.
func wantErrors(t *testing.T, r Result, want ...string) {
	t.Helper()
	var got []string
	for _, f := range r.Exercise.Findings {
		if f.Fails() {
			got = append(got, f.ID)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || r.OK != (len(want) == 0) {
		t.Errorf("got %q and ok %v, want %q\n%+v", got, r.OK, want, *r.Exercise)
	}
}

func findBugs(t *testing.T, seed uint64, planted ...bug) {
	platform.Linux(t, "reads /proc")
	if testing.Short() {
		t.Skip("starts node many times")
	}
	server := config.Server{
		Name: "sample", Command: testenv.Node(t, 20), Args: []string{"testdata/server.cjs"},
		// The cache shortens each start after the first.
		Env: map[string]string{"NODE_PATH": testenv.NodeModules(t), "NODE_COMPILE_CACHE": t.TempDir()},
		// A hang takes less time to show, and a busy machine is given more to end a process.
		Policy: config.Policy{Timeout: 5 * time.Second, StdinGrace: 2 * time.Second},
	}
	opts, ids := Options{Seed: seed, Allow: []string{"note"}}, []string{}
	for _, b := range planted {
		server.Args, ids, opts.Only = append(server.Args, b.name), append(ids, strings.Fields(b.ids)...), append(opts.Only, strings.Fields(b.tools)...)
	}
	r := exerciseServer(t, server, opts)
	ids = slices.DeleteFunc(ids, func(id string) bool {
		id, isWarning := strings.CutPrefix(id, "warning:")
		if isWarning && !slices.ContainsFunc(r.Exercise.Findings, func(f Finding) bool { return f.ID == id }) {
			t.Errorf("no warning %s", id)
		}
		return isWarning
	})
	wantErrors(t, r, ids...)
	if !slices.ContainsFunc(r.Exercise.LeftOut, func(l LeftOut) bool { return l.Tool == "wipe" }) {
		t.Errorf("left out %v", r.Exercise.LeftOut)
	}
	for _, f := range r.Exercise.Findings {
		i := slices.IndexFunc(planted, func(b bug) bool { return b.ids == f.ID })
		switch {
		case len(planted) == 0:
			t.Errorf("a sound server has %+v", f)
		case i < 0:
		case cmp.Or(planted[i].shrunk, string(f.Arguments)) != string(f.Arguments):
			t.Errorf("%s has the arguments %s, want %s: %q", f.ID, f.Arguments, planted[i].shrunk, f.Evidence)
		case strings.HasPrefix(f.ID, "crash") && !strings.Contains(strings.Join(f.Stderr, "\n"), "Error: "):
			t.Errorf("%s has the stderr %q", f.ID, f.Stderr)
		}
	}
}

func TestPlantedBugs(t *testing.T) {
	var runs sync.WaitGroup // They mostly wait, so they need not keep to -parallel.
	for name, group := range map[string][]bug{"none": nil, "first": bugs()[0], "second": bugs()[1]} {
		runs.Go(func() { t.Run(name, func(t *testing.T) { findBugs(t, 1, group...) }) })
	}
	runs.Wait()
}

func TestEachBugAlone(t *testing.T) {
	seeds, _ := strconv.ParseUint(os.Getenv("HERMES_MCP_SEEDS"), 10, 64)
	if seeds == 0 {
		t.Skip("set HERMES_MCP_SEEDS to a number of seeds")
	}
	for seed := uint64(1); seed <= seeds; seed++ {
		run := func(name string, planted ...bug) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				findBugs(t, seed, planted...)
			})
		}
		run("none")
		for _, b := range slices.Concat(bugs()...) {
			run(b.name, b)
		}
	}
}
