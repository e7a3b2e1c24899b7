package terminal

import (
	"strings"

	"github.com/rivo/uniseg"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// A Cell is one entry of a table. Its text may come from anyone.
type Cell struct {
	Text  string
	Style Style
}

// Row returns cells of one style.
func Row(style Style, texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i] = Cell{text, style}
	}
	return cells
}

// Columns has the widths of a table's columns. The zero value has none.
type Columns []int

// Fit widens the columns for a row.
func (c *Columns) Fit(row []Cell) {
	for i, cell := range row {
		if i == len(*c) {
			*c = append(*c, 0)
		}
		(*c)[i] = max((*c)[i], uniseg.StringWidth(printable.Line(cell.Text)))
	}
}

// Table writes rows in aligned columns, a line each.
func (o *Output) Table(rows [][]Cell) {
	var widths Columns
	for _, row := range rows {
		widths.Fit(row)
	}
	for _, row := range rows {
		o.PrintRow(widths, row)
	}
}

// PrintRow writes a row that the columns have been fitted to. On a terminal the last
// column is clipped to fit.
func (o *Output) PrintRow(widths Columns, row []Cell) {
	const gap, leastClip = 2, 20
	var line strings.Builder
	screen := o.Width()
	left := screen
	for i, cell := range row {
		text := printable.Line(cell.Text)
		if i == len(widths)-1 && screen > 0 {
			text = Clip(text, max(left, leastClip))
		}
		line.WriteString(o.Paint(cell.Style, text))
		line.WriteString(strings.Repeat(" ", widths[i]+gap-uniseg.StringWidth(text)))
		left -= widths[i] + gap
	}
	o.Printf("%s\n", strings.TrimRight(line.String(), " "))
}
