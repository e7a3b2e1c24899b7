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
	quoted, keyLines, err := prepareTOML(text)
	if err != nil {
		return nil, err
	}
	var root map[string]any
	meta, err := toml.Decode(quoted, &root)
	if err != nil {
		return nil, tomlError(err)
	}
	top := &tomlPosition{}
	for i, key := range meta.Keys() {
		position := top
		for _, part := range key {
			position = position.child(part)
			if position.line == 0 && i < len(keyLines) {
				position.order, position.line = i, keyLines[i]
			}
		}
	}
	return tomlNode(root, top), nil
}

// A tomlPosition says where a key, and each key under it, first appears.
type tomlPosition struct {
	order, line int
	children    map[string]*tomlPosition
}

func (p *tomlPosition) child(key string) *tomlPosition {
	if p.children == nil {
		p.children = map[string]*tomlPosition{}
	}
	if p.children[key] == nil {
		p.children[key] = &tomlPosition{}
	}
	return p.children[key]
}

func tomlNode(value any, position *tomlPosition) *Node {
	switch value := value.(type) {
	case map[string]any:
		n := &Node{Kind: Map}
		for key, v := range value {
			child := position.child(key)
			n.Members = append(n.Members, Member{Key: key, Line: child.line, Value: tomlNode(v, child)})
		}
		slices.SortFunc(n.Members, func(a, b Member) int {
			return cmp.Or(cmp.Compare(position.child(a.Key).order, position.child(b.Key).order), cmp.Compare(a.Key, b.Key))
		})
		return n
	case []map[string]any:
		return tomlList(value, position)
	case []any:
		return tomlList(value, position)
	case string:
		text, bare := strings.CutPrefix(value, bareMark)
		return &Node{Kind: Scalar, Text: text, Bare: bare}
	default:
		return &Node{Kind: Scalar, Text: fmt.Sprint(value), Bare: true}
	}
}

func tomlList[T any](items []T, position *tomlPosition) *Node {
	n := &Node{Kind: List}
	for _, item := range items {
		n.Items = append(n.Items, tomlNode(item, position))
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

// bareMark, a noncharacter, starts a string that prepareTOML made from a number.
const bareMark = "\ufdef"

var tomlNumber = lazy.Regexp(`^(?:\d{4}-\d\d-\d\d(?:[Tt ]\d\d:[\d:.Zz+-]+)?|\d\d:\d\d[\d:.]*` +
	`|0[xob][\da-fA-F_]+|[+-]?(?:inf|nan|\d[\d_]*(?:\.[\d_]+)?(?:[eE][+-]?[\d_]+)?))$`)

// prepareTOML gets what the parser does not give: a bound on nesting, the line of each
// table header and assignment, and the spelling of numbers and dates, which it keeps by
// putting them in quotes.
func prepareTOML(text string) (quoted string, keyLines []int, err error) {
	var out strings.Builder
	line := 1
	for t := range tomlTokens(text) {
		switch {
		case t.depth > maxDepth:
			return "", nil, tooDeep(line)
		case t.kind == tomlHeader || t.kind == tomlEquals:
			keyLines = append(keyLines, line)
		case t.kind == tomlScalar && tomlNumber().MatchString(t.text):
			t.text = `"` + bareMark + t.text + `"`
		}
		out.WriteString(t.text)
		line += strings.Count(t.text, "\n")
	}
	return out.String(), keyLines, nil
}
