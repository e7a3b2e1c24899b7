package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// nameWidth keeps one long URI from widening every row.
const nameWidth = 48

// A callTable prints entries as they come, under one heading.
type callTable struct {
	out     *terminal.Output
	columns terminal.Columns
	headed  bool
	// causes has the last that was printed for each server.
	causes map[string]string
}

func (t *callTable) print(entries []history.Entry, now time.Time) {
	if len(entries) == 0 {
		return
	}
	heading := terminal.Row(terminal.Faint, "TIME", "VIA", "CLIENT", "SERVER", "NAME", "TOOK", "QUEUED", "RESULT", "OUTCOME")
	t.columns.Fit(heading)
	rows := make([][]terminal.Cell, len(entries))
	for i := range entries {
		rows[i] = callRow(&entries[i], now)
		t.columns.Fit(rows[i])
	}
	if !t.headed {
		t.out.PrintRow(t.columns, heading)
		t.headed = true
	}
	for i, row := range rows {
		e := &entries[i]
		t.out.PrintRow(t.columns, row)
		t.printCause(e)
		t.printBelow(string(e.Arguments))
		if e.ArgumentBytes > 0 {
			t.printBelow("(" + size(int64(e.ArgumentBytes)) + " of arguments were not kept)")
		}
		if e.LostBefore > 0 {
			t.printBelow("(" + count(int(e.LostBefore), "earlier record") + " could not be written)")
		}
	}
}

// printCause does not repeat a traceback for each attempt to start a server.
func (t *callTable) printCause(e *history.Entry) {
	switch {
	case e.Cause == "":
	case e.Cause == t.causes[e.Server] && strings.Contains(e.Cause, "\n"):
		t.printBelow("(the same cause)")
	default:
		t.causes[e.Server] = e.Cause
		t.printBelow(e.Cause)
	}
}

func (t *callTable) printBelow(text string) {
	for line := range strings.Lines(printable.Text(text)) {
		t.out.Printf("    %s\n", t.out.Paint(terminal.Faint, strings.TrimSuffix(line, "\n")))
	}
}

func callRow(e *history.Entry, now time.Time) []terminal.Cell {
	at, layout := e.Time.Local(), time.DateTime
	if at.Format(time.DateOnly) == now.Format(time.DateOnly) {
		layout = time.TimeOnly
	}
	if !e.IsCall() {
		row := terminal.Row(terminal.Plain, at.Format(layout), e.Via, "-", e.Server, terminal.Clip(cmp.Or(e.Tool, "-"), nameWidth), "-", "-", "-")
		return append(row, terminal.Cell{Text: strings.ReplaceAll(e.Event, "_", " "), Style: terminal.Yellow})
	}
	outcome, result := terminal.Cell{Text: strings.ReplaceAll(e.Outcome, "_", " "), Style: terminal.Green}, "-"
	if e.Failed() {
		outcome.Style = terminal.Red
	}
	if e.ResultBytes > 0 {
		result = size(int64(e.ResultBytes))
	}
	client := terminal.Clip(cmp.Or(e.ClientName, e.Token, e.Client, "-"), nameWidth)
	return append(terminal.Row(terminal.Plain, at.Format(layout), e.Via, client, cmp.Or(e.Server, "-"), terminal.Clip(e.Subject(), nameWidth),
		millis(e.Millis), millis(e.QueueMillis), result), outcome)
}

// printStored prints each entry's line as it is in the file.
func printStored(out *terminal.Output, entries []history.Entry) {
	for i := range entries {
		out.Printf("%s\n", entries[i].Raw)
	}
}

func (a *app) printTotals(totals []history.Total, asJSON bool) error {
	if asJSON {
		return a.stdout.JSON(totals)
	}
	if len(totals) == 0 {
		return nil
	}
	rows := [][]terminal.Cell{terminal.Row(terminal.Faint, "SERVER", "NAME", "CALLS", "FAILURES", "P50", "P99", "RETURNED")}
	for _, t := range totals {
		row := terminal.Row(terminal.Plain, cmp.Or(t.Server, "-"), terminal.Clip(t.Name, nameWidth), strconv.Itoa(t.Calls), strconv.Itoa(t.Failures),
			millis(t.P50), millis(t.P99), size(t.ResultBytes))
		if t.Failures > 0 {
			row[3].Style = terminal.Red
		}
		rows = append(rows, row)
	}
	a.stdout.Table(rows)
	return nil
}

func millis(ms float64) string {
	if ms < 1000 {
		return fmt.Sprintf("%.1f ms", ms)
	}
	return fmt.Sprintf("%.1f s", ms/1000)
}

func size(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	default:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
}
