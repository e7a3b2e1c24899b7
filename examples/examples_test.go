package examples_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

func TestExamplesRun(t *testing.T) {
	for dir, want := range map[string]string{
		"host": `tool: mcp__sample__echo
tool: mcp__sample__sleep
tool: mcp__sample__die
progress: 1 of 3
progress: 2 of 3
result: slept
error: outcome unknown; safe to retry: false
result: {"id":9007199254740993}
status: sample is ready; restarts: 1
`,
		"embedded": `event: sample is ready
reply: echo gave {"hello":"actors"}
`,
	} {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "run", "./"+dir)
			cmd.Stderr = os.Stderr
			if got, err := cmd.Output(); err != nil || string(got) != want {
				t.Errorf("it ended with %v, and printed:\n%s\nwant:\n%s", err, got, want)
			}
		})
	}
}
