package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// So many lines of a timeline, and so many crashes and warnings, are shown unasked.
const shortTimeline, fewRemarks = 20, 8

func (a *app) printChaosReport(r *chaos.Report, whole bool) {
	out := a.stdout
	moments := r.Timeline
	if !whole && len(moments) > shortTimeline {
		moments = slices.DeleteFunc(slices.Clone(moments), func(m chaos.Moment) bool { return m.At < 0 && !m.Fault })
		moments = moments[:min(len(moments), shortTimeline)]
	}
	var rows [][]terminal.Cell
	for _, m := range moments {
		when, style := fmt.Sprintf("%8.3fs", m.At.Seconds()), terminal.Plain
		if m.At < 0 {
			when = "    start"
		}
		if m.Fault {
			style = terminal.Yellow
		}
		// The lines of stderr that follow are shown with the crash.
		text := strings.TrimSuffix(firstLine(m.Text), "; its stderr ended with:")
		rows = append(rows, []terminal.Cell{{Text: when, Style: terminal.Faint}, {Text: m.Server}, {Text: text, Style: style}})
	}
	out.Table(rows)
	if more := len(r.Timeline) - len(moments); more > 0 {
		out.Printf("%s\n", out.Paint(terminal.Faint, fmt.Sprintf("  and %d more; --timeline shows them", more)))
	}

	a.printChaosChecks(r.Checks)
	a.printChaosRemarks(r, whole)

	result := out.Paint(terminal.Green, "passed")
	if !r.OK {
		result = out.Paint(terminal.Red, "failed")
	}
	out.Printf("\n%s %s with seed %d: %s and %s in %.1fs\n", out.Paint(terminal.Bold, printable.Line(r.Scenario)), result, r.Seed,
		count(r.Servers, "server"), count(r.Faults, "fault"), r.Elapsed.Seconds())
	if r.Calls > 0 {
		out.Printf("  %s: %s\n", count(r.Calls, "call"), commonestFirst(r.Outcomes))
	}
	if o := r.Outages; o.Count > 0 {
		out.Printf("  %s: median %v, p99 %v\n", count(o.Count, "outage"), o.Median.Round(time.Millisecond), o.P99.Round(time.Millisecond))
	}
	out.Printf("\n")
}

func (a *app) printChaosChecks(checks []chaos.Check) {
	out := a.stdout
	styles := map[chaos.Verdict]terminal.Style{
		chaos.Held: terminal.Green, chaos.Broken: terminal.Red, chaos.Suspect: terminal.Yellow, chaos.Unchecked: terminal.Faint,
	}
	for _, group := range []struct {
		about   chaos.Subject
		heading string
	}{
		{chaos.AboutSupervisor, "The supervisor's promises"}, {chaos.AboutServers, "The servers' conduct"}, {chaos.AboutExpectations, "What the scenario expects"},
	} {
		for i, c := range slices.DeleteFunc(slices.Clone(checks), func(c chaos.Check) bool { return c.About != group.about }) {
			if i == 0 {
				out.Printf("\n%s\n", out.Paint(terminal.Bold, group.heading))
			}
			line := out.Paint(styles[c.Verdict], fmt.Sprintf("%-9s", c.Verdict)) + " " + printable.Line(c.Name)
			if c.Detail != "" {
				line += out.Paint(terminal.Faint, ": "+printable.Line(c.Detail))
			}
			out.Printf("  %s\n", line)
			a.printIndented(c.Problems...)
		}
	}
}

// printChaosRemarks shows only the first few crashes and warnings, unless it is asked for the whole.
func (a *app) printChaosRemarks(r *chaos.Report, whole bool) {
	crashes, warnings := r.Crashes, r.Warnings
	if !whole {
		crashes, warnings = crashes[:min(len(crashes), fewRemarks)], warnings[:min(len(warnings), fewRemarks)]
	}
	if len(crashes)+len(warnings)+len(r.Notes) > 0 {
		a.stdout.Printf("\n")
	}
	for _, c := range crashes {
		a.printLabelled(terminal.Yellow, "crash", c.String())
		a.printIndented(c.Stderr...)
	}
	for _, w := range warnings {
		a.printLabelled(terminal.Yellow, "warning", w.Server+": "+w.Text)
		a.printIndented(w.Advice)
	}
	if more := len(r.Crashes) - len(crashes) + len(r.Warnings) - len(warnings); more > 0 {
		a.printLabelled(terminal.Faint, "", fmt.Sprintf("and %d more; --timeline shows them", more))
	}
	for _, note := range r.Notes {
		a.printLabelled(terminal.Yellow, "note", note)
	}
}

func (a *app) printIndented(lines ...string) {
	for _, line := range lines {
		a.stdout.Printf("              %s\n", printable.Line(line))
	}
}

func commonestFirst(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%d %s", counts[name], name)
	}
	return strings.Join(names, "; ")
}

func (a *app) printChaosTotal(reports []*chaos.Report) {
	var failed []string
	for _, r := range reports {
		if !r.OK {
			failed = append(failed, printable.Line(r.Scenario))
		}
	}
	if len(failed) == 0 {
		a.stdout.Printf("All %d scenarios passed.\n", len(reports))
		return
	}
	a.stdout.Printf("%d of %d scenarios failed: %s\n", len(failed), len(reports), strings.Join(failed, ", "))
}
