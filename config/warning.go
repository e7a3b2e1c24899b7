package config

import (
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// maxWarnings keeps a file full of mistakes from flooding a terminal.
const maxWarnings = 200

// String returns the warning as one line that is safe to print.
func (w Warning) String() string {
	var parts []string
	if w.File != "" {
		parts = append(parts, position(w.File, w.Line))
	}
	if w.Server != "" {
		parts = append(parts, fmt.Sprintf("server %q", w.Server))
	}
	return printable.Line(strings.Join(append(parts, w.Text), ": "))
}

func position(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

func (l *loader) warn(w Warning) {
	if len(l.config.Warnings) == maxWarnings {
		w = Warning{Text: "further warnings are left out"}
	}
	if !l.tooManyWarnings() {
		l.config.Warnings = append(l.config.Warnings, w)
	}
}

func (l *loader) tooManyWarnings() bool { return len(l.config.Warnings) > maxWarnings }
