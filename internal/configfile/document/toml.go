package document

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

func parseTOML(text string) (*Node, error) {
	scan := tomlScan{text: text, line: 1}
	if err := scan.run(); err != nil {
		return nil, err
	}
	var root map[string]any
	meta, err := toml.Decode(scan.out.String(), &root)
	if err != nil {
		return nil, tomlError(err)
	}
	top := &tomlPlace{}
	for i, key := range meta.Keys() {
		place := top
		for _, part := range key {
			place = place.child(part)
			if place.line == 0 && i < len(scan.keyLines) {
				place.order, place.line = i, scan.keyLines[i]
			}
		}
	}
	return tomlNode(root, top), nil
}

// A tomlPlace says where a key, and each key under it, first appears.
type tomlPlace struct {
	order, line int
	children    map[string]*tomlPlace
}

func (p *tomlPlace) child(key string) *tomlPlace {
	if p.children == nil {
		p.children = map[string]*tomlPlace{}
	}
	if p.children[key] == nil {
		p.children[key] = &tomlPlace{}
	}
	return p.children[key]
}

func tomlNode(value any, place *tomlPlace) *Node {
	switch value := value.(type) {
	case map[string]any:
		n := &Node{Kind: Map}
		for key, v := range value {
			child := place.child(key)
			n.Members = append(n.Members, Member{Key: key, Line: child.line, Value: tomlNode(v, child)})
		}
		slices.SortFunc(n.Members, func(a, b Member) int {
			return cmp.Or(cmp.Compare(place.child(a.Key).order, place.child(b.Key).order), cmp.Compare(a.Key, b.Key))
		})
		return n
	case []map[string]any:
		return tomlList(value, place)
	case []any:
		return tomlList(value, place)
	case string:
		text, bare := strings.CutPrefix(value, bareMark)
		return &Node{Kind: Scalar, Text: text, Bare: bare}
	default:
		return &Node{Kind: Scalar, Text: fmt.Sprint(value), Bare: true}
	}
}

func tomlList[T any](items []T, place *tomlPlace) *Node {
	n := &Node{Kind: List}
	for _, item := range items {
		n.Items = append(n.Items, tomlNode(item, place))
	}
	return n
}

// tomlQuotation matches what the library's messages copy from a value.
var tomlQuotation = lazy.Regexp(`(?s)^\S+ is out of.*|:? ".*"|: '.*'| '\\[uU].*'`)

func tomlError(err error) error {
	fault, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return &textfile.Error{Reason: "invalid TOML"}
	}
	reason := tomlQuotation().ReplaceAllString(fault.Message, "")
	switch {
	case strings.HasPrefix(reason, "expected value but found"), reason == "":
		reason = "expected a value; text goes in quotes"
	case strings.Contains(reason, "escape"), strings.Contains(reason, "hexadecimal digits after"):
		reason = "a string holds a bad escape; put a path with backslashes in single quotes"
	}
	return &textfile.Error{Line: fault.Position.Line, Reason: "invalid TOML: " + reason}
}

// A tomlScan goes before the parser to get what that does not give: a bound on
// nesting, the line of each key, and the spelling of numbers and dates, which it
// keeps by putting them in quotes. It leaves finding errors to the parser.
type tomlScan struct {
	text string
	out  strings.Builder
	// keyLines has the line of each table header and each assignment, in order.
	keyLines []int

	line int
	// open holds the brackets of the arrays and inline tables that we are in.
	open    []byte
	inValue bool
	// dots counts those of the key that we are in; each is a level of nesting.
	dots int
}

// bareMark, a noncharacter, starts a string that the scan made from a number.
const bareMark = "\ufdef"

var tomlNumber = lazy.Regexp(`^(?:\d{4}-\d\d-\d\d(?:[Tt ]\d\d:[\d:.Zz+-]+)?|\d\d:\d\d[\d:.]*` +
	`|0[xob][\da-fA-F_]+|[+-]?(?:inf|nan|\d[\d_]*(?:\.[\d_]+)?(?:[eE][+-]?[\d_]+)?))$`)

func (s *tomlScan) run() error {
	for s.text != "" {
		length, bare := s.step()
		token := s.text[:length]
		if bare && tomlNumber().MatchString(token) {
			token = `"` + bareMark + token + `"`
		}
		s.out.WriteString(token)
		if len(s.open)+s.dots > maxDepth {
			return tooDeep(s.line)
		}
		s.line += strings.Count(token, "\n")
		s.text = s.text[length:]
	}
	return nil
}

// step takes in the next token. It returns its length, and whether it is a value
// without quotes.
func (s *tomlScan) step() (length int, bare bool) {
	switch c := s.text[0]; c {
	case ' ', '\t':
	case '"', '\'':
		return TOMLStringLength(s.text), false
	case '#':
		return lengthBefore(s.text, "\n"), false
	case '\n':
		if len(s.open) == 0 {
			s.inValue, s.dots = false, 0
		}
	case '=':
		s.keyLines = append(s.keyLines, s.line)
		s.inValue, s.dots = true, 0
	case '[', '{':
		if !s.inValue {
			s.keyLines = append(s.keyLines, s.line)
			if strings.HasPrefix(s.text, "[[") {
				return 2, false
			}
			break
		}
		s.open = append(s.open, c)
		s.inValue = c == '['
	case ']', '}':
		s.open = s.open[:max(len(s.open)-1, 0)]
	case ',':
		s.inValue = len(s.open) > 0 && s.open[len(s.open)-1] == '['
	default:
		if s.inValue {
			return len(strings.TrimRight(s.text[:lengthBefore(s.text, ",[]{}#=\"'\n")], " \t")), true
		}
		if c == '.' {
			s.dots++
		}
	}
	return 1, false
}

func lengthBefore(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

// TOMLStringLength returns the length of the string, of any of the four kinds,
// that text starts with.
func TOMLStringLength(text string) int {
	quote := text[:1]
	triple := strings.Repeat(quote, 3)
	if !strings.HasPrefix(text, triple) {
		return skipPast(text, 1, quote, quote == `"`)
	}
	// The content may end with quotes of its own.
	rest := text[skipPast(text, len(triple), triple, quote == `"`):]
	return len(text) - len(strings.TrimLeft(rest, quote))
}
