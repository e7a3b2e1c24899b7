package terminal

import (
	"strings"

	"github.com/rivo/uniseg"
)

// A Style is a way to set text off. The colours are the terminal's own, which
// suit a light background and a dark one.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Paint returns s in a style, if this Output takes colour.
func (o *Output) Paint(style Style, s string) string {
	if !o.escapes || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Clip shortens a line to a number of columns. Less than one means no limit.
func Clip(s string, columns int) string {
	if columns < 1 || uniseg.StringWidth(s) <= columns {
		return s
	}
	var b strings.Builder
	for g := uniseg.NewGraphemes(s); g.Next() && g.Width() < columns; {
		columns -= g.Width()
		b.WriteString(g.Str())
	}
	return b.String() + "…"
}
