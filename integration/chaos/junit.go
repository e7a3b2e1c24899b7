package chaos

import (
	"fmt"
	"io"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/junit"
)

// WriteJUnit writes a suite for each report, with a case for each check. What was unchecked
// is skipped. Crashes, warnings and notes are the suite's standard error.
func WriteJUnit(w io.Writer, reports []*Report) error {
	var suites []junit.Suite
	for _, r := range reports {
		var crashes, unprovoked, rest strings.Builder
		for _, c := range r.Crashes {
			text := strings.Join(append([]string{c.String()}, c.Stderr...), "\n  ") + "\n"
			crashes.WriteString("crash: " + text)
			if !c.Provoked {
				unprovoked.WriteString(text)
			}
		}
		for _, warning := range r.Warnings {
			fmt.Fprintf(&rest, "warning: %s: %s\n  %s\n", warning.Server, warning.Text, warning.Advice)
		}
		for _, note := range r.Notes {
			fmt.Fprintf(&rest, "note: %s\n", note)
		}
		suite := junit.Suite{Name: r.Scenario, Seed: r.Seed, Elapsed: r.Elapsed, Warnings: crashes.String() + rest.String()}
		for _, check := range r.Checks {
			c := junit.Case{Name: check.Name, Class: r.Scenario}
			if check.About == AboutServers {
				c.Class += "." + string(check.About)
			}
			switch problems := strings.Join(check.Problems, "\n"); check.Verdict {
			case Broken:
				first, _, _ := strings.Cut(problems, "\n")
				if check.Name == crashCheck {
					problems = unprovoked.String()
				}
				c.Failure = &junit.Note{Message: first, Text: problems}
			case Unchecked:
				c.Skipped = &junit.Note{Message: check.Detail}
			case Suspect:
				c.Output = "suspect: " + check.Detail
			case Held:
			}
			suite.Cases = append(suite.Cases, c)
		}
		suites = append(suites, suite)
	}
	return junit.Write(w, suites)
}
