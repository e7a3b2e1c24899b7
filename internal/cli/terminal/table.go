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

// Table writes rows in aligned columns, a line each. On a terminal the last
// column is clipped to fit.
func (o *Output) Table(rows [][]Cell) {
	const gap, leastClip = 2, 20
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], uniseg.StringWidth(printable.Line(cell.Text)))
		}
	}
	screen := o.Width()
	for _, row := range rows {
		var line strings.Builder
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
}
