package actors_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestAWarningEndsWithItsCause(t *testing.T) {
	t.Run("a worker's, at the next worker", func(t *testing.T) {
		setup{}.faulty("noise:start=1").run(t, func(r *rig) {
			r.text("echo")
			equal(r, "warnings", len(r.status().Warnings), 1)
			r.must(r.Restart(r.t.Context(), "s"))
			r.text("echo")
			equal(r, "warnings once it is mended", len(r.status().Warnings), 0)
		})
	})
	t.Run("a list's, when it is read", func(t *testing.T) {
		setup{}.faulty("refuse:method=prompts/list,times=1").run(t, func(r *rig) {
			equal(r, "warnings", len(r.status().Warnings), 1)
			time.Sleep(time.Minute)
			equal(r, "warnings once it is mended", len(r.status().Warnings), 0)
		})
	})
	t.Run("a remote server's, after an hour without it", func(t *testing.T) {
		setup{}.remote().faulty("noise:times=1").run(t, func(r *rig) {
			r.text("echo")
			equal(r, "warnings", len(r.status().Warnings), 1)
			time.Sleep(61 * time.Minute)
			equal(r, "warnings once it is mended", len(r.status().Warnings), 0)
		})
	})
}

func TestEachNewWarningIsLoggedOnce(t *testing.T) {
	logger, lines := logged(zerolog.WarnLevel)
	setup{opts: actors.Options{Logger: logger}}.run(t, func(r *rig) {
		for i := range 60 {
			remove, err := r.server.Inject(faults.Fault{Kind: faults.Noise, Text: fmt.Sprint("banner ", i/2)})
			r.must(err)
			r.must(r.Restart(r.t.Context(), "s"))
			r.text("echo")
			remove()
		}
		equal(r, "lines", len(lines.all()), 30)
	})
}
