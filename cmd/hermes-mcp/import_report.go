package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

func (a *app) printImport(f *importFlags, r *importResult) {
	out := a.stdout
	if len(r.Servers) == 0 {
		out.Printf("No servers were found. Name a file with `hermes-mcp import FILE`, or use `hermes-mcp add`.\n")
		return
	}
	rows := [][]terminal.Cell{terminal.Row(terminal.Faint, "SERVER", "RESULT", "EDITOR", "FILE")}
	for _, s := range r.Servers {
		rows = append(rows, []terminal.Cell{{Text: s.Name, Style: terminal.Bold}, describeOutcome(s), {Text: string(s.Editor)}, {Text: s.Source}})
	}
	out.Table(rows)
	gap := "\n"
	for _, s := range r.Servers {
		for _, note := range s.Notes {
			out.Printf("%s%s (%s): %s\n", gap, out.Paint(terminal.Yellow, printable.Line(s.Name)), s.Editor, printable.Line(note))
			gap = ""
		}
	}
	out.Printf("\n")
	if f.dryRun {
		for _, table := range r.Tables {
			out.Printf("%s\n", printable.Text(table))
		}
	}
	if len(r.Added) > 0 {
		out.Printf("%s %s to %s.\n", f.did("Added", "add"), count(len(r.Added), "server"), printable.Line(r.Config))
	} else {
		out.Printf("No new servers for %s.\n", printable.Line(r.Config))
	}
	a.printSideEffects(&f.editFlags, r.envFile, r.Variables, r.Environment)
	if !f.apply && !f.dryRun && len(r.Added) > 0 {
		out.Printf("To have your editors share these servers, run %s.\n", advice.Verb("import --apply", a.profile))
	}
}

// printSharing says what sharing changes for each server, and reports whether that is anything.
func (a *app) printSharing(im *setup.Import) bool {
	out := a.stdout
	changed := slices.DeleteFunc(slices.Clone(im.Servers), func(s *setup.Found) bool { return len(s.Sharing) == 0 })
	if len(changed) == 0 {
		return false
	}
	out.Printf("What sharing changes:\n")
	for _, s := range changed {
		out.Printf("  %s (%s)\n", out.Paint(terminal.Bold, printable.Line(s.Name)), s.Editor)
		for _, difference := range s.Sharing {
			out.Printf("    %s\n", printable.Line(difference))
		}
	}
	out.Printf("To have a local server supervised with none of this, run %s in place of --apply.\n\n", advice.Verb("setup", a.profile))
	return true
}

func (a *app) printSideEffects(f *editFlags, envFile string, variables, environment []string) {
	if len(variables) > 0 {
		a.stdout.Printf("%s %s in %s: %s.\n", f.did("Kept", "keep"), count(len(variables), "secret"), printable.Line(envFile), strings.Join(variables, ", "))
	}
	if len(environment) > 0 {
		a.stdout.Printf("%s this shell's %s for the servers.\n", f.did("Recorded", "record"), strings.Join(environment, ", "))
	}
}

func describeOutcome(s *setup.Found) terminal.Cell {
	cell := terminal.Cell{Text: string(s.Outcome), Style: terminal.Faint}
	switch s.Outcome {
	case setup.Added:
		cell.Style = terminal.Green
	case setup.Merged:
		cell.Text = "duplicate, merged"
	case setup.Conflict:
		cell = terminal.Cell{Text: "conflict, added", Style: terminal.Yellow}
	case setup.Skipped:
		cell.Style = terminal.Yellow
	default:
	}
	if s.As != "" && s.As != s.Name {
		cell.Text += " as " + s.As
	}
	if s.As != "" && s.Project != "" {
		cell.Text += " (project " + filepath.Base(s.Project) + ")"
	}
	return cell
}

// reportChanges prints what was done to editors' files, in a format that takes the
// servers and the file, and returns the exit status.
func (a *app) reportChanges(f *editFlags, changes []setup.Change, format string) int {
	status := exit.OK
	for _, c := range changes {
		if c.Error != "" {
			status = a.report(exit.Usagef("%s is left as it is: %s", c.Path, c.Error))
		}
		if f.json {
			continue
		}
		if len(c.Servers) > 0 {
			a.stdout.Printf("%s.\n", printable.Line(fmt.Sprintf(format, strings.Join(c.Servers, ", "), c.Path)))
		} else if len(c.Notes) > 0 {
			a.stdout.Printf("In %s:\n", printable.Line(c.Path))
		}
		if c.Backup != "" {
			a.stdout.Printf("  backup: %s\n", printable.Line(c.Backup))
		}
		for _, note := range c.Notes {
			a.stdout.Printf("  %s\n", printable.Line(note))
		}
	}
	if f.tookEffect(changes) {
		a.stdout.Printf("Restart those editors for this to take effect.\n")
	}
	return status
}

// tookEffect reports whether there is a change of an editor's file to tell a person of.
func (f *editFlags) tookEffect(changes []setup.Change) bool {
	return !f.json && !f.dryRun && slices.ContainsFunc(changes, func(c setup.Change) bool { return len(c.Servers) > 0 })
}
