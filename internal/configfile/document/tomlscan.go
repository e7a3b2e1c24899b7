package document

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A tomlKind is the role of a token.
type tomlKind uint8

const (
	tomlOther     tomlKind = iota // white space, a comment, a comma or a key's dot
	tomlKey                       // one part of a key
	tomlHeader                    // the [ or [[ before a table's name
	tomlHeaderEnd                 // a ] after it
	tomlEquals
	tomlScalar
	tomlOpen // the bracket of an array or an inline table
	tomlClose
)

type tomlToken struct {
	kind   tomlKind
	text   string
	offset int
	// depth counts the open brackets, and the dots of the current key.
	depth int
}

// tomlTokens splits any text into tokens, and leaves finding errors to the parser.
func tomlTokens(text string) iter.Seq[tomlToken] {
	return func(yield func(tomlToken) bool) {
		var s tomlScanner
		for offset := 0; offset < len(text); {
			kind, length := s.next(text[offset:])
			if !yield(tomlToken{kind, text[offset : offset+length], offset, len(s.open) + s.dots}) {
				return
			}
			offset += length
		}
	}
}

type tomlScanner struct {
	// open holds the brackets of the arrays and inline tables that we are in.
	open    []byte
	inValue bool
	dots    int
}

// next takes in the token that text starts with.
func (s *tomlScanner) next(text string) (kind tomlKind, length int) {
	switch c := text[0]; {
	case c == ' ' || c == '\t':
	case c == '#':
		return tomlOther, lengthBefore(text, "\n")
	case c == '\n':
		if len(s.open) == 0 {
			s.inValue, s.dots = false, 0
		}
	case c == ',':
		s.inValue = len(s.open) > 0 && s.open[len(s.open)-1] == '['
	case c == '=':
		s.inValue, s.dots = true, 0
		return tomlEquals, 1
	case (c == ']' || c == '}') && len(s.open) == 0:
		return tomlHeaderEnd, 1
	case c == ']' || c == '}':
		s.open = s.open[:len(s.open)-1]
		return tomlClose, 1
	case s.inValue && (c == '[' || c == '{'):
		s.open, s.inValue = append(s.open, c), c == '['
		return tomlOpen, 1
	case s.inValue:
		return tomlScalar, wordLength(text, "")
	case strings.HasPrefix(text, "[["):
		return tomlHeader, 2
	case c == '[' || c == '{':
		return tomlHeader, 1
	case c == '.':
		s.dots++
	default:
		return tomlKey, wordLength(text, ". \t")
	}
	return tomlOther, 1
}

// wordLength returns the length of the string, of any of the four kinds, that text
// starts with, or else that of the text before punctuation or any of stops.
func wordLength(text, stops string) int {
	quote := text[:1]
	if quote != `"` && quote != "'" {
		return len(strings.TrimRight(text[:lengthBefore(text, ",[]{}#=\"'\n"+stops)], " \t"))
	}
	triple := strings.Repeat(quote, 3)
	if !strings.HasPrefix(text, triple) {
		return skipPast(text, 1, quote, quote == `"`)
	}
	// The content may end with quotes of its own.
	rest := text[skipPast(text, len(triple), triple, quote == `"`):]
	return len(text) - len(strings.TrimLeft(rest, quote))
}

func lengthBefore(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

// A Statement is a TOML table's header or an assignment, and where it is in the text.
type Statement struct {
	// Path is complete. Its first Base keys come from the table around it.
	Path []string
	Base int
	// Inline reports an assignment inside an inline table.
	Header, Inline bool
	// Start, Value and End are offsets. A header has no Value.
	Start, Value, End int
	// Scalars are those of a value that is an array.
	Scalars []Span
}

// A Span is the offsets of a value in a text.
type Span struct{ Start, End int }

// Statements returns those of a valid TOML text, in order.
func Statements(text string) []Statement {
	// A scope is the current table, or an open array or inline table.
	type scope struct {
		path []string
		last int // the index of its latest statement, or -1
	}
	var all []Statement
	scopes, inKey := []scope{{last: -1}}, false
	for t := range tomlTokens(text) {
		in := &scopes[len(scopes)-1]
		switch {
		case t.kind == tomlHeader:
			all = append(all, Statement{Header: true, Start: t.offset})
			in.last, inKey = len(all)-1, true
		case t.kind == tomlKey && !inKey:
			all = append(all, Statement{Path: slices.Clip(in.path), Base: len(in.path), Inline: len(scopes) > 1, Start: t.offset})
			in.last, inKey = len(all)-1, true
		case t.kind == tomlClose:
			scopes = scopes[:len(scopes)-1]
			in = &scopes[len(scopes)-1]
		}
		st := &Statement{Path: in.path} // an array has no statements of its own
		if in.last >= 0 {
			st = &all[in.last]
		}
		switch end := t.offset + len(t.text); t.kind {
		case tomlKey:
			st.Path = append(st.Path, unquoteKey(t.text))
		case tomlHeaderEnd:
			st.End, in.path, inKey = end, st.Path, false
		case tomlEquals:
			st.Value, inKey = len(text)-len(strings.TrimLeft(text[end:], " \t")), false
		case tomlScalar, tomlClose:
			st.End = end
			if t.kind == tomlScalar && in.last < 0 && len(scopes) > 1 && scopes[len(scopes)-2].last >= 0 {
				array := &all[scopes[len(scopes)-2].last]
				array.Scalars = append(array.Scalars, Span{t.offset, end})
			}
		case tomlOpen:
			path := st.Path
			if t.text == "[" {
				// No path leads into an array, so its tables get one that matches none.
				path = append(slices.Clip(path), "\x00")
			}
			scopes = append(scopes, scope{path, -1})
		default:
		}
	}
	return all
}

func unquoteKey(key string) string {
	if key[0] == '\'' {
		return strings.Trim(key, "'")
	}
	if plain, err := strconv.Unquote(key); err == nil {
		return plain
	}
	return key
}
