package main

import (
	"context"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// testStrictly is `test --strict`. It reports once the servers have stopped, since
// how they stop counts too, and fails a server for any warning.
func (a *app) testStrictly(ctx context.Context, s *session, began time.Time, asJSON bool) error {
	if err := s.await(ctx, nil, nil); err != nil {
		return err
	}
	findings := make([]finding, len(s.servers))
	for i, server := range s.servers {
		findings[i] = s.examine(server, began)
	}
	if err := s.Close(); err != nil {
		return exitWith(exitFailed) // The end of the session reports it.
	}

	var failures []error
	for i := range findings {
		f := &findings[i]
		status := s.status(f.Name)
		f.Warnings, f.Advice = status.Warnings, status.Advice
		f.OK = f.OK && len(f.Warnings) == 0
		if !asJSON {
			a.printStrictFinding(*f)
		}
		switch {
		case f.Error != nil:
			a.report(f.Error)
			failures = append(failures, f.Error)
		case !f.OK:
			failures = append(failures, exitWith(exitFailed))
		}
	}
	if asJSON {
		if err := a.stdout.JSON(findings); err != nil {
			return err
		}
	}
	return s.verdict(failures)
}

func (a *app) printStrictFinding(f finding) {
	out, warnings := a.stdout, f.Warnings
	if f.Warnings = nil; f.OK || f.Error != nil {
		a.printFinding(f)
	} else {
		out.Printf("%s: %s with %s over %s\n", out.Paint(terminal.Bold, printable.Line(f.Name)),
			out.Paint(terminal.Red, "failed"), count(len(warnings), "fault"), f.Transport)
	}
	for _, warning := range warnings {
		out.Printf("  %s     %s\n", out.Paint(terminal.Red, "fault"), printable.Line(warning))
		out.Printf("  %s      %s\n", out.Paint(terminal.Faint, "mend"), printable.Line(f.Advice[warning]))
	}
}
