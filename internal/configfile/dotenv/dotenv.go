// Package dotenv parses .env files by the rules of python-dotenv, which Hermes
// reads the same file with. Values are secrets, so it expands nothing and its
// errors quote nothing; godotenv does both.
package dotenv

import (
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// A Variable is one assignment.
type Variable struct {
	Name, Value string
	// Literal reports a value in single quotes, whose ${...} is only text.
	Literal bool
}

var (
	start   = lazy.Regexp(`^(?:export[ \t]+)?([^\s\p{Z}=#'"]+)[ \t\p{Z}]*=`)
	comment = lazy.Regexp(`[ \t]#`)
)

// Parse returns the assignments of text in order, and a fault for each line that
// it had to skip. Lines end with LF.
func Parse(text string) (vars []Variable, skipped []textfile.Error) {
	for line := 1; text != ""; {
		v, length, fault := statement(text)
		if fault != "" {
			skipped = append(skipped, textfile.Error{Line: line, Reason: fault})
		} else if v.Name != "" {
			vars = append(vars, v)
		}
		line += strings.Count(text[:length], "\n") + 1
		text = strings.TrimPrefix(text[length:], "\n")
	}
	return vars, skipped
}

// statement reads from the start of text to the end of the line on which its
// value ends. A fault costs only the first line.
func statement(text string) (v Variable, length int, fault string) {
	line, _, _ := strings.Cut(text, "\n")
	content := strings.TrimSpace(line)
	if content == "" || content[0] == '#' {
		return Variable{}, len(line), ""
	}
	m := start().FindStringSubmatch(content)
	if m == nil {
		return Variable{}, len(line), "it is not of the form NAME=value"
	}
	_, raw, _ := strings.Cut(line, "=")
	value := strings.TrimSpace(raw)
	if value == "" || value[0] != '"' && value[0] != '\'' {
		if at := comment().FindStringIndex(raw); at != nil {
			value = strings.TrimSpace(raw[:at[0]])
		}
		return Variable{Name: m[1], Value: value}, len(line), ""
	}

	quote := value[0]
	value, rest, closed := unquote(text[strings.IndexByte(line, quote)+1:], quote)
	if !closed {
		return Variable{}, len(line), "its quote is never closed"
	}
	tail, _, _ := strings.Cut(rest, "\n")
	if extra := strings.TrimSpace(tail); extra != "" && extra[0] != '#' {
		return Variable{}, len(line), "its quote is not closed, or text follows it"
	}
	return Variable{Name: m[1], Value: value, Literal: quote == '\''}, len(text) - len(rest) + len(tail), ""
}

// unquote reads up to the closing quote. An unknown escape keeps its backslash.
func unquote(text string, quote byte) (value, rest string, closed bool) {
	letters, meanings := `\'`, `\'`
	if quote == '"' {
		letters, meanings = `\'"abfnrtv`, "\\'\"\a\b\f\n\r\t\v"
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == quote {
			return b.String(), text[i+1:], true
		}
		if c == '\\' && i+1 < len(text) {
			if at := strings.IndexByte(letters, text[i+1]); at >= 0 {
				c = meanings[at]
				i++
			}
		}
		b.WriteByte(c)
	}
	return "", "", false
}

// Line returns the assignment that [Parse] reads as value, with nothing to fill in.
func Line(name, value string) string {
	switch {
	case plain().MatchString(value):
		return name + "=" + value + "\n"
	case strings.Contains(value, "\r") && !strings.Contains(value, "${"):
		// Only an escape keeps a carriage return from being taken for a line end.
		return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`, "\n", `\n`).Replace(value) + "\"\n"
	default:
		return name + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'\n"
	}
}

var plain = lazy.Regexp(`^[\w./:@+=,-]*$`)
