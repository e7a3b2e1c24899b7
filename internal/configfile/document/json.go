package document

import (
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

func parseJSON(text string) (*Node, error) {
	empty, err := scanJSON(text)
	if err != nil {
		return nil, err
	}
	if empty {
		return &Node{}, nil
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n" // or a comment on the last line is unfinished
	}
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		return nil, jsonError(err)
	}
	tree := jsonTree{text: text, line: 1}
	return tree.node(root), nil
}

// scanJSON bounds the nesting, and reports whether there is nothing but comments.
func scanJSON(text string) (empty bool, err error) {
	empty = true
	for i, depth := 0, 0; i < len(text); {
		next := i + 1
		switch c := text[i]; {
		case strings.HasPrefix(text[i:], "//"):
			next = skipPast(text, i, "\n", false)
		case strings.HasPrefix(text[i:], "/*"):
			next = skipPast(text, i+2, "*/", false)
			empty = empty && strings.HasSuffix(text[i+2:next], "*/")
		case c == ' ' || c == '\t' || c == '\n':
		default:
			empty = false
			switch c {
			case '"':
				next = skipPast(text, next, `"`, true)
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
		}
		if depth > maxDepth {
			return false, tooDeep(1 + strings.Count(text[:i], "\n"))
		}
		i = next
	}
	return empty, nil
}

var jsonMessage = lazy.Regexp(`(?s)^hujson: line (\d+), column \d+: (.*)`)

func jsonError(err error) error {
	m := jsonMessage().FindStringSubmatch(err.Error())
	if m == nil {
		return &textfile.Error{Reason: "invalid JSON"}
	}
	line, _ := strconv.Atoi(m[1])
	reason := m[2]
	// These two go on to quote the value.
	if strings.HasPrefix(reason, `invalid literal: "`) {
		reason = `a string holds a line break, a tab or a bad escape (write a backslash as \\)`
	} else if strings.HasPrefix(reason, "invalid literal") {
		reason = "a key or a text is not in double quotes, or a number is malformed"
	}
	return &textfile.Error{Line: line, Reason: "invalid JSON: " + reason}
}

// A jsonTree counts lines as it walks, since hujson gives only offsets.
type jsonTree struct {
	text         string
	offset, line int
}

func (t *jsonTree) node(v hujson.Value) *Node {
	switch v := v.Value.(type) {
	case *hujson.Object:
		members := make([]Member, len(v.Members))
		for i, m := range v.Members {
			t.line += strings.Count(t.text[t.offset:m.Name.StartOffset], "\n")
			t.offset = m.Name.StartOffset
			members[i] = Member{Key: t.node(m.Name).Text, Line: t.line}
			members[i].Value = t.node(m.Value)
		}
		return newMap(members)
	case *hujson.Array:
		n := &Node{Kind: List}
		for _, item := range v.Elements {
			n.Items = append(n.Items, t.node(item))
		}
		return n
	case hujson.Literal:
		if v.Kind() != 'n' {
			return &Node{Kind: Scalar, Text: v.String(), Bare: v.Kind() != '"'}
		}
	}
	return &Node{}
}
