package main

import (
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

func (a *app) printPlans(job *setup.Job, plans, changing []*setup.FilePlan) {
	out := a.stdout
	for _, p := range plans {
		if len(p.Steps) == 0 {
			continue
		}
		out.Printf("%s: %s\n", out.Paint(terminal.Bold, string(p.Editor)), printable.Line(p.Path))
		for _, s := range p.Steps {
			name := printable.Line(s.Name)
			if s.Project != "" {
				name += " (in " + printable.Line(s.Project) + ")"
			}
			switch {
			case s.Changes():
				out.Printf("  %s\n    %s\n    %s\n", name, out.Paint(terminal.Red, "- "+commandLine(s.Before)), out.Paint(terminal.Green, "+ "+commandLine(s.After)))
			case s.Outcome == setup.Skipped:
				out.Printf("  %s is left as it is: %s\n", name, printable.Line(s.Note))
			default:
				out.Printf("  %s is supervised already\n", name)
			}
		}
		out.Printf("\n")
	}
	switch {
	case len(changing) > 0:
	case job.Undo:
		out.Printf("Nothing to undo.\n")
	case len(plans) == 0:
		out.Printf("No servers were found. Name an editor's file with `hermes-mcp setup FILE`.\n")
	default:
		out.Printf("Nothing to change.\n")
	}
}

// commandLine is for reading. It quotes only so that one can tell where a word ends.
func commandLine(words []string) string {
	shown := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t") {
			shown[i] = "'" + word + "'"
		}
	}
	return printable.Line(strings.Join(shown, " "))
}

func describeChanges(plans []*setup.FilePlan) string {
	servers := 0
	for _, p := range plans {
		servers += len(p.Changes())
	}
	return count(servers, "server") + " in " + count(len(plans), "file")
}

func (a *app) printWritten(job *setup.Job, changing []*setup.FilePlan) {
	written := slices.DeleteFunc(slices.Clone(changing), func(p *setup.FilePlan) bool { return !p.Written })
	if len(written) == 0 {
		return
	}
	a.stdout.Printf("Changed %s. Restart those editors; one may ask you to trust a changed server again.\n", describeChanges(written))
	if !job.Undo {
		a.stdout.Printf("`hermes-mcp status` then shows the servers, and %s takes this back.\n", advice.Verb("setup --undo", a.profile))
	}
}
