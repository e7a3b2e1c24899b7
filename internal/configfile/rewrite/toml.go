package rewrite

import (
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func (e edit) toml() []string {
	for _, st := range scanTOML(e.text) {
		if e.value != nil && !st.header && slices.Equal(st.path, e.path) {
			return []string{e.text[:st.value] + tomlValue(e.value) + e.text[st.end:]}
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
		statements := scanTOML(text)
		i := slices.IndexFunc(statements, func(st statement) bool { return hasPrefix(st.path, path) })
		if i < 0 {
			return text
		}
		switch st := statements[i]; {
		case st.inline:
			text = deleteInline(text, st)
		case st.header:
			before, after := text[:lineStart(text, st.start)], text[min(lineEnd(text, tableEnd(statements, i))+1, len(text)):]
			// The blank line that set the table off goes with it.
			if strings.HasSuffix(before, "\n\n") && (after == "" || after[0] == '\n') {
				before = before[:len(before)-1]
			} else if before == "" {
				after = strings.TrimPrefix(after, "\n")
			}
			text = before + after
		default:
			text = cut(text, st.start, st.end)
		}
	}
}

func deleteInline(text string, st statement) string {
	s := tomlScanner{text: text, at: st.end}
	if s.skipSpace(); s.peek() == ',' {
		return cut(text[:s.at]+text[s.at+1:], st.start, st.end)
	}
	if before := strings.TrimRight(text[:st.start], " \t"); strings.HasSuffix(before, ",") {
		return before[:len(before)-1] + text[st.end:]
	}
	return cut(text, st.start, st.end)
}

// tableEnd returns the end of the last statement in the table whose header is at i.
func tableEnd(statements []statement, i int) int {
	end := statements[i].end
	for _, st := range statements[i+1:] {
		if st.header {
			break
		}
		end = max(end, st.end)
	}
	return end
}

// insertTOML returns the places where a new key may go, the most natural first.
func (e edit) insertTOML(text string) []string {
	statements := scanTOML(text)
	assignment := func(base int) string { return tomlKey(e.path[base:]) + " = " + tomlValue(e.value) }
	// An inline table is closed, so whatever belongs in it must go in it.
	for _, st := range slices.Backward(statements) {
		if !st.header && text[st.value] == '{' && hasPrefix(e.path, st.path) {
			return []string{insertInline(text, statements, st, assignment(len(st.path)))}
		}
	}

	// Otherwise it follows the last statement that shares the most keys with it.
	var beside string
	shared := 0
	for _, st := range statements {
		base := st.base
		if st.header {
			base = len(st.path)
		}
		if n := sharedKeys(st.path, e.path); !st.inline && n >= max(shared, base, 1) {
			at := lineEnd(text, st.end)
			beside, shared = text[:at]+"\n"+text[lineStart(text, st.start):st.start]+assignment(base)+text[at:], n
		}
	}
	parent := e.path[:len(e.path)-1]
	ways := []string{beside, assignment(0) + "\n" + text}
	if len(parent) > 0 {
		ways = slices.Insert(ways, min(1, shared/len(parent)), withTable(text, statements, nested(e.value, e.path[len(parent):]), parent))
	}
	if e.value.Kind == document.Map && len(e.path) <= 2 {
		ways = slices.Insert(ways, 0, withTable(text, statements, e.value, e.path))
	} else if len(parent) > 2 && shared >= 2 {
		ways = slices.Insert(ways, 0, beside)
	}
	return ways
}

func sharedKeys(a, b []string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func insertInline(text string, statements []statement, table statement, assignment string) string {
	for _, st := range slices.Backward(statements) {
		if st.inline && st.base == len(table.path) && hasPrefix(st.path, table.path) {
			return text[:st.end] + ", " + assignment + text[st.end:]
		}
	}
	return text[:table.value+1] + " " + assignment + " " + strings.TrimLeft(text[table.value+1:], " ")
}

// withTable adds a table after the last of its section, or else at the end.
func withTable(text string, statements []statement, table *document.Node, path []string) string {
	at := len(text)
	for i, st := range statements {
		if st.header && st.path[0] == path[0] {
			at = min(lineEnd(text, tableEnd(statements, i))+1, len(text))
		}
	}
	before := text[:at]
	if !slices.ContainsFunc(statements, func(st statement) bool { return st.start >= at }) {
		before, at = text, len(text)
	}
	if before != "" && !strings.HasSuffix(before, "\n\n") {
		before = strings.TrimSuffix(before, "\n") + "\n\n"
	}
	return before + Table(table, path...) + text[at:]
}
