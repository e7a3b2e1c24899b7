package rewrite

import (
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func (e edit) toml() []string {
	for _, st := range document.Statements(e.text) {
		if e.value != nil && !st.Header && slices.Equal(st.Path, e.path) {
			return []string{e.text[:st.Value] + tomlValue(e.value) + e.text[st.End:]}
		}
	}
	text := deleteTOML(e.text, e.path)
	if e.value == nil || e.value.Kind == document.Null {
		return []string{text}
	}
	return e.insertTOML(text)
}

// deleteTOML removes every statement at or under path. Comments on lines of their
// own stay, unless they are inside a table that goes.
func deleteTOML(text string, path []string) string {
	for {
		statements := document.Statements(text)
		i := slices.IndexFunc(statements, func(st document.Statement) bool { return hasPrefix(st.Path, path) })
		if i < 0 {
			return text
		}
		switch st := statements[i]; {
		case st.Inline:
			text = deleteInline(text, st)
		case st.Header:
			before, after := text[:lineStart(text, st.Start)], text[min(lineEnd(text, tableEnd(statements, i))+1, len(text)):]
			// The blank line that set the table off goes with it.
			if strings.HasSuffix(before, "\n\n") && (after == "" || after[0] == '\n') {
				before = before[:len(before)-1]
			} else if before == "" {
				after = strings.TrimPrefix(after, "\n")
			}
			text = before + after
		default:
			text = cut(text, st.Start, st.End)
		}
	}
}

// throughComma matches up to a comma that only white space and comments precede.
var throughComma = lazy.Regexp(`^(?:[ \t\n]|#.*\n)*,`)

func deleteInline(text string, st document.Statement) string {
	if through := throughComma().FindString(text[st.End:]); through != "" {
		comma := st.End + len(through) - 1
		return cut(text[:comma]+text[comma+1:], st.Start, st.End)
	}
	if before := strings.TrimRight(text[:st.Start], " \t"); strings.HasSuffix(before, ",") {
		return before[:len(before)-1] + text[st.End:]
	}
	return cut(text, st.Start, st.End)
}

// tableEnd returns the end of the last statement in the table whose header is at i.
func tableEnd(statements []document.Statement, i int) int {
	end := statements[i].End
	for _, st := range statements[i+1:] {
		if st.Header {
			break
		}
		end = max(end, st.End)
	}
	return end
}

// insertTOML returns the places where a new key may go, the most natural first.
func (e edit) insertTOML(text string) []string {
	statements := document.Statements(text)
	assignment := func(base int) string { return tomlKey(e.path[base:]) + " = " + tomlValue(e.value) }
	// An inline table is closed, so whatever belongs in it must go in it.
	for _, st := range slices.Backward(statements) {
		if !st.Header && text[st.Value] == '{' && hasPrefix(e.path, st.Path) {
			return []string{insertInline(text, statements, st, assignment(len(st.Path)))}
		}
	}

	// Otherwise it follows the last statement that shares the most keys with it.
	var afterSibling string
	shared := 0
	for _, st := range statements {
		base := st.Base
		if st.Header {
			base = len(st.Path)
		}
		if n := sharedKeys(st.Path, e.path); !st.Inline && n >= max(shared, base, 1) {
			at := lineEnd(text, st.End)
			afterSibling, shared = text[:at]+"\n"+text[lineStart(text, st.Start):st.Start]+assignment(base)+text[at:], n
		}
	}
	parent := e.path[:len(e.path)-1]
	candidates := []string{afterSibling, assignment(0) + "\n" + text}
	if len(parent) > 0 {
		candidates = slices.Insert(candidates, min(1, shared/len(parent)), withTable(text, statements, nested(e.value, e.path[len(parent):]), parent))
	}
	if e.value.Kind == document.Map && len(e.path) <= 2 {
		candidates = slices.Insert(candidates, 0, withTable(text, statements, e.value, e.path))
	} else if len(parent) > 2 && shared >= 2 {
		candidates = slices.Insert(candidates, 0, afterSibling)
	}
	return candidates
}

func sharedKeys(a, b []string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func insertInline(text string, statements []document.Statement, table document.Statement, assignment string) string {
	for _, st := range slices.Backward(statements) {
		if st.Inline && st.Base == len(table.Path) && hasPrefix(st.Path, table.Path) {
			return text[:st.End] + ", " + assignment + text[st.End:]
		}
	}
	return text[:table.Value+1] + " " + assignment + " " + strings.TrimLeft(text[table.Value+1:], " ")
}

// withTable adds a table after the last of its section, or else at the end.
func withTable(text string, statements []document.Statement, table *document.Node, path []string) string {
	at := len(text)
	for i, st := range statements {
		if st.Header && st.Path[0] == path[0] {
			at = min(lineEnd(text, tableEnd(statements, i))+1, len(text))
		}
	}
	before := text[:at]
	if !slices.ContainsFunc(statements, func(st document.Statement) bool { return st.Start >= at }) {
		before, at = text, len(text)
	}
	if before != "" && !strings.HasSuffix(before, "\n\n") {
		before = strings.TrimSuffix(before, "\n") + "\n\n"
	}
	return before + Table(table, path...) + text[at:]
}
