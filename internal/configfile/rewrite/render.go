package rewrite

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

var (
	// portable are the numbers and booleans that all three formats spell alike.
	portable = lazy.Regexp(`^(true|false|-?(0|[1-9]\d{0,17})(\.\d+)?)$`)
	plainKey = lazy.Regexp(`^[A-Za-z0-9_-]+$`)
)

// quote uses only the escapes that JSON, TOML and YAML share.
func quote(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r <= 0xffff && !unicode.IsPrint(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
	return b.String()
}

func scalar(n *document.Node) string {
	if n.Bare && portable().MatchString(n.Text) {
		return n.Text
	}
	return quote(n.Text)
}

// flow returns a value on one line, as JSON and so as YAML.
func flow(n *document.Node) string {
	var parts []string
	switch n.Kind {
	case document.Scalar:
		return scalar(n)
	case document.List:
		for _, item := range n.Items {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case document.Map:
		for _, m := range n.Members {
			parts = append(parts, quote(m.Key)+": "+flow(m.Value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return "null"
	}
}

func tomlKey(path []string) string {
	parts := slices.Clone(path)
	for i, part := range path {
		if !plainKey().MatchString(part) {
			parts[i] = quote(part)
		}
	}
	return strings.Join(parts, ".")
}

func tomlValue(n *document.Node) string {
	var parts []string
	switch n.Kind {
	case document.List:
		for _, item := range n.Items {
			parts = append(parts, tomlValue(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case document.Map:
		parts = tomlAssignments(n)
		if len(parts) == 0 {
			return "{}"
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	default:
		return scalar(n)
	}
}

// tomlAssignments leaves out nulls, which TOML does not have.
func tomlAssignments(n *document.Node) []string {
	var lines []string
	for _, m := range n.Members {
		if m.Value.Kind != document.Null {
			lines = append(lines, tomlKey([]string{m.Key})+" = "+tomlValue(m.Value))
		}
	}
	return lines
}

// Table returns a map as a TOML table.
func Table(n *document.Node, path ...string) string {
	return strings.Join(append([]string{"[" + tomlKey(path) + "]"}, tomlAssignments(n)...), "\n") + "\n"
}
