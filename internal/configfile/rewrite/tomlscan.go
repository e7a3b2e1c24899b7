package rewrite

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

// A statement is a table's header or an assignment, and where it is in the text.
type statement struct {
	// path is complete. Its first base keys come from the table around it.
	path []string
	base int

	header, inline    bool
	start, value, end int
}

// A tomlScanner finds the statements of a text that is known to be valid.
type tomlScanner struct {
	text       string
	at         int
	statements []statement
}

func scanTOML(text string) []statement {
	s := &tomlScanner{text: text}
	var table []string
	for s.skipSpace(); s.at < len(text); s.skipSpace() {
		if s.peek() != '[' {
			s.assignment(table, false)
			continue
		}
		start := s.at
		s.skip("[")
		table = s.key()
		s.skip("]")
		s.statements = append(s.statements, statement{path: table, header: true, start: start, end: s.at})
	}
	return s.statements
}

func (s *tomlScanner) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

func (s *tomlScanner) skip(set string) {
	s.at = len(s.text) - len(strings.TrimLeft(s.text[s.at:], set))
}

// skipSpace passes over comments and line breaks too.
func (s *tomlScanner) skipSpace() {
	for s.skip(" \t\n"); s.peek() == '#'; s.skip(" \t\n") {
		s.at = lineEnd(s.text, s.at)
	}
}

// token returns a string with its quotes, or at least one byte up to any of stops.
func (s *tomlScanner) token(stops string) string {
	rest := s.text[s.at:]
	length := strings.IndexAny(rest, stops)
	if c := s.peek(); c == '"' || c == '\'' {
		length = document.TOMLStringLength(rest)
	} else if length < 0 {
		length = len(rest)
	}
	token := rest[:min(max(length, 1), len(rest))]
	s.at += len(token)
	return token
}

func (s *tomlScanner) key() []string {
	var path []string
	for {
		s.skip(" \t")
		part := s.token(" \t.=]")
		if strings.HasPrefix(part, "'") {
			part = strings.Trim(part, "'")
		} else if plain, err := strconv.Unquote(part); err == nil {
			part = plain
		}
		path = append(path, part)
		if s.skip(" \t"); s.peek() != '.' {
			return path
		}
		s.at++
	}
}

func (s *tomlScanner) assignment(table []string, inline bool) {
	i := len(s.statements)
	st := statement{base: len(table), inline: inline, start: s.at}
	st.path = slices.Concat(table, s.key())
	s.skip("= \t")
	st.value = s.at
	s.statements = append(s.statements, st)
	s.value(st.path)
	s.statements[i].end = len(strings.TrimRight(s.text[:s.at], " \t"))
}

func (s *tomlScanner) value(path []string) {
	open := s.peek()
	if open != '[' && open != '{' {
		s.token(",]}#\n")
		return
	}
	s.at++
	for s.skipSpace(); s.at < len(s.text); s.skipSpace() {
		switch c := s.peek(); {
		case c == ']' || c == '}':
			s.at++
			return
		case c == ',':
			s.at++
		case open == '{':
			s.assignment(path, true)
		default:
			// No path leads into a list, so its tables get one that matches none.
			s.value(append(slices.Clip(path), "\x00"))
		}
	}
}
