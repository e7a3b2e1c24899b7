package exercise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/junit"
)

// Suite has a case for each finding, and for the connection and each tool that has none.
// An accepted finding and a tool that was left out are skipped, and a warning passes.
func (r Result) Suite() junit.Suite {
	suite := junit.Suite{Name: r.Name, Elapsed: r.Latency, Cases: []junit.Case{{Name: "connects", Class: r.Name}}}
	if r.Exercise == nil {
		suite.Cases[0].Failure = &junit.Note{Message: "it did not connect", Text: r.Error.Error()}
		return suite
	}
	e := r.Exercise
	suite.Seed, suite.Elapsed = e.Seed, e.Elapsed
	for _, f := range e.Findings {
		var text strings.Builder
		fmt.Fprintf(&text, "%s: %s\n", f.Severity, f.Text)
		for _, line := range f.Details() {
			fmt.Fprintf(&text, "%-9s %s\n", line[0], line[1])
		}
		c, note := junit.Case{Name: f.ID, Class: r.Name}, &junit.Note{Message: f.Text, Text: text.String()}
		switch {
		case f.Accepted:
			c.Skipped = note
		case f.Fails():
			c.Failure = note
		default:
			c.Output = note.Text
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, called := range e.Called {
		if !slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Tool == called.Tool }) {
			suite.Cases = append(suite.Cases, junit.Case{Name: called.Tool, Class: r.Name})
		}
	}
	for _, left := range e.LeftOut {
		suite.Cases = append(suite.Cases, junit.Case{Name: left.Tool, Class: r.Name, Skipped: &junit.Note{Message: left.Reason}})
	}
	for _, what := range e.Unchecked {
		suite.Warnings += "unchecked: " + what + "\n"
	}
	return suite
}
