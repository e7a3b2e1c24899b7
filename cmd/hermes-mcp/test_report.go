package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

func (a *app) printExercise(r exercise.Result) {
	if r.Exercise == nil {
		a.printCheck(r.Check, true)
		return
	}
	out, e := a.stdout, r.Exercise
	counts := map[string]int{}
	for _, f := range e.Findings {
		label, style := string(f.Severity), terminal.Yellow
		if f.Accepted {
			label, style = "accepted", terminal.Faint
		} else if f.Fails() {
			style = terminal.Red
		}
		counts[label]++
		out.Printf("%s %s %s\n", out.Paint(style, label+":"), printable.Line(f.Text), out.Paint(terminal.Faint, "["+printable.Line(f.ID)+"]"))
		for _, line := range f.Details() {
			if !f.Accepted {
				a.printLabelled(terminal.Faint, line[0], line[1])
			}
		}
		out.Printf("\n")
	}

	verdict := out.Paint(terminal.Green, "passed")
	if !r.OK {
		verdict = out.Paint(terminal.Red, "failed")
	}
	tally := count(counts["error"], "error") + " and " + count(counts["warning"], "warning")
	if counts["accepted"] > 0 {
		tally += fmt.Sprintf(", and %d accepted", counts["accepted"])
	}
	out.Printf("%s: %s with %s; %s in %.1fs with seed %d\n", out.Paint(terminal.Bold, printable.Line(r.Name)), verdict, tally,
		count(*r.Calls, "call"), e.Elapsed.Seconds(), e.Seed)
	var called, reasons []string
	for _, c := range e.Called {
		called = append(called, c.Tool)
	}
	a.printLabelled(terminal.Faint, "called", strings.Join(called, ", "))
	leftOut := map[string][]string{}
	for _, left := range e.LeftOut {
		leftOut[left.Reason] = append(leftOut[left.Reason], left.Tool)
		if !slices.Contains(reasons, left.Reason) {
			reasons = append(reasons, left.Reason)
		}
	}
	for _, reason := range reasons {
		a.printLabelled(terminal.Yellow, "left out", strings.Join(leftOut[reason], ", ")+": "+reason)
	}
	for _, what := range e.Unchecked {
		a.printLabelled(terminal.Faint, "unchecked", what)
	}
	a.printLabelled(terminal.Faint, "limits", r.Limits.String())
	if !r.OK {
		a.printLabelled(terminal.Faint, "known?", "--accept "+advice.ShellWord(e.Findings[0].ID)+" lets a run pass with that finding")
	}
}
