package form

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// An Item is a line of a checklist.
type Item struct {
	Name, Note string
	Ticked     bool
}

// Checklist lets a person toggle items, and returns the names of those that end up
// ticked, never as nil. The end of input is io.EOF.
func (f *Filler) Checklist(ctx context.Context, items []Item) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Out.Table(rows(items))
	for {
		line, err := f.Prompter.Ask(ctx, "Toggle (2 5-7, a name, all, none), or Enter to save: ")
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(line) == "" {
			return ticked(items), nil
		}
		if next, err := toggled(items, line); err != nil {
			f.Out.Printf("%s\n", f.Out.Paint(terminal.Yellow, printable.Line(err.Error())))
		} else {
			items = next
			f.Out.Table(rows(items))
		}
	}
}

func rows(items []Item) [][]terminal.Cell {
	rows := make([][]terminal.Cell, len(items))
	for i, item := range items {
		box := terminal.Cell{Text: "[ ]", Style: terminal.Faint}
		if item.Ticked {
			box = terminal.Cell{Text: "[x]", Style: terminal.Green}
		}
		rows[i] = []terminal.Cell{{Text: strconv.Itoa(i + 1)}, box, {Text: item.Name}, {Text: item.Note, Style: terminal.Faint}}
	}
	return rows
}

func ticked(items []Item) []string {
	names := []string{}
	for _, item := range items {
		if item.Ticked {
			names = append(names, item.Name)
		}
	}
	return names
}

// toggled returns the items after a line of numbers, ranges and names.
func toggled(items []Item, line string) ([]Item, error) {
	items = slices.Clone(items)
	for word := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
		if word == "all" || word == "none" {
			for i := range items {
				items[i].Ticked = word == "all"
			}
			continue
		}
		first := slices.IndexFunc(items, func(item Item) bool { return item.Name == word }) + 1
		last := first
		if first == 0 {
			from, to, isRange := strings.Cut(word, "-")
			first, _ = strconv.Atoi(from) // What is no number is 0, and so out of range.
			last = first
			if isRange {
				last, _ = strconv.Atoi(to)
			}
		}
		if first < 1 || last < first || last > len(items) {
			return nil, fmt.Errorf("%q is not a name here, or a number or range from 1 to %d", word, len(items))
		}
		for i := first - 1; i < last; i++ {
			items[i].Ticked = !items[i].Ticked
		}
	}
	return items, nil
}
