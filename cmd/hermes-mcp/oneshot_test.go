package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

// Each script runs twice, alone and with a gateway of its config, and each `exits` of a
// verb that can use a gateway must print the same both times.
//
// The command `gateway` starts that gateway in the second run, with the script's
// environment and in place of any earlier one. The condition [gateway] guards the
// lines that hold for only one run, such as those about processes.
func TestOneShotScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/oneshot/*.txtar")
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			shared := transcript(t, file, true)
			if testing.Short() {
				return
			}
			alone := transcript(t, file, false)
			if t.Failed() || alone == nil || shared == nil {
				return // A run was cut short or left out.
			}
			if difference := diff.Diff("alone", alone, "gateway", shared); difference != nil {
				t.Errorf("a gateway changes the output:\n%s", difference)
			}
		})
	}
}

// transcript runs a script, and returns what those verbs printed.
func transcript(t *testing.T, file string, withGateway bool) (printed []byte) {
	params := scripts(t, "")
	params.Dir, params.Files = "", []string{file}
	params.Condition = func(name string) (bool, error) {
		if name != "gateway" {
			return false, fmt.Errorf("unknown condition %q", name)
		}
		return withGateway, nil
	}
	params.Cmds["gateway"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		if withGateway {
			restartGateway(ts)
		}
	}
	varying := regexp.MustCompile(`127\.0\.0\.1:\d+|after [\d.]+m?s`)
	params.Cmds["exits"] = func(ts *testscript.TestScript, _ bool, args []string) {
		scriptExits(ts, args)
		if !slices.Contains([]string{"tools", "call", "resources", "read", "prompts", "prompt"}, args[1]) {
			return
		}
		text := fmt.Sprintf("$ %s\n%s\n[stderr]\n%s\n", strings.Join(args[1:], " "), ts.ReadFile("stdout"), ts.ReadFile("stderr"))
		text = strings.ReplaceAll(text, ts.Getenv("WORK"), "$WORK")
		printed = append(printed, varying.ReplaceAllLiteralString(text, "$VARIES")...)
	}
	t.Run(map[bool]string{false: "alone", true: "gateway"}[withGateway], func(t *testing.T) {
		if withGateway {
			platform.Unix(t, "starts the gateway with sh")
		}
		testscript.Run(t, params)
	})
	return printed
}

// restartGateway returns once the new gateway answers.
func restartGateway(ts *testscript.TestScript) {
	home := ts.Getenv("HERMES_HOME")
	stopGateways(home)
	ts.Defer(func() { stopGateways(home) })
	ts.Check(ts.Exec("sh", "-c", "hermes-mcp serve --http 0 >gateway.log 2>&1 &"))
	scriptPoll(ts, "the gateway", func() bool { return scriptProcess(ts, []string{"status"}).Run() == nil })
}
