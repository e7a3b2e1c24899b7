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

// shortTimeline is how many lines of a timeline are shown unasked.
const shortTimeline = 20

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
		// Only --json has room for the lines of stderr that follow.
		text := strings.TrimSuffix(firstLine(m.Text), "; its stderr ended with:")
		rows = append(rows, []terminal.Cell{{Text: when, Style: terminal.Faint}, {Text: m.Server}, {Text: text, Style: style}})
	}
	out.Table(rows)
	if more := len(r.Timeline) - len(moments); more > 0 {
		out.Printf("%s\n", out.Paint(terminal.Faint, fmt.Sprintf("  and %d more; --timeline shows them", more)))
	}

	out.Printf("\n")
	styles := map[chaos.Verdict]terminal.Style{chaos.Held: terminal.Green, chaos.Broken: terminal.Red, chaos.Unchecked: terminal.Faint}
	for _, c := range r.Checks {
		line := out.Paint(styles[c.Verdict], fmt.Sprintf("%-9s", c.Verdict)) + " " + printable.Line(c.Name)
		if c.Detail != "" {
			line += out.Paint(terminal.Faint, ": "+printable.Line(c.Detail))
		}
		out.Printf("  %s\n", line)
		for _, problem := range c.Problems {
			out.Printf("              %s\n", printable.Line(problem))
		}
	}
	for _, note := range r.Notes {
		out.Printf("  %s %s\n", out.Paint(terminal.Yellow, "note     "), printable.Line(note))
	}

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
