// Package document parses YAML, TOML and JSON with comments into one kind of tree.
//
// The tree keeps the order and the lines of keys, and the spelling of scalars:
// 1.10, 007 and a 30-digit integer stay as they were typed, and whoever reads a
// key decides what they mean.
package document

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// maxDepth keeps the parsers, which recurse, far from the end of the stack.
const maxDepth = 100

const noBreakSpace = "\u00a0"

// A Kind is the shape of a node.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{Null: "nothing", Scalar: "a single value", List: "a list", Map: "a map"}[k]
}

// A Node is a value. YAML aliases share nodes, so a tree must not be changed.
type Node struct {
	Kind Kind
	// Text is a scalar's content, or how YAML spelled a null.
	Text string
	// Bare reports a scalar that was written as a number or a boolean.
	Bare  bool
	Items []*Node
	// Members have distinct keys. Of a repeated key they hold the last value, in
	// the first one's place, and Shadowed holds the others.
	Members, Shadowed []Member
}

// A Member is a key of a map, with its value.
type Member struct {
	Key   string
	Line  int
	Value *Node
}

// Get follows keys down through maps, and indexes through lists. It reports false when
// one is missing.
func (n *Node) Get(key string, further ...string) (Member, bool) {
	if i, ok := Index(key, len(n.Items)); ok {
		if len(further) == 0 {
			return Member{Key: key, Value: n.Items[i]}, true
		}
		return n.Items[i].Get(further[0], further[1:]...)
	}
	for _, m := range n.Members {
		switch {
		case m.Key != key:
		case len(further) == 0:
			return m, true
		default:
			return m.Value.Get(further[0], further[1:]...)
		}
	}
	return Member{}, false
}

// Index reads a key of a path as an index into a list of that length.
func Index(key string, length int) (int, bool) {
	if length == 0 {
		return 0, false
	}
	i, err := strconv.Atoi(key)
	return i, err == nil && 0 <= i && i < length
}

func newMap(members []Member) *Node {
	n := &Node{Kind: Map}
	index := make(map[string]int, len(members))
	for _, m := range members {
		if i, repeated := index[m.Key]; repeated {
			n.Shadowed = append(n.Shadowed, n.Members[i])
			n.Members[i] = m
			continue
		}
		index[m.Key] = len(n.Members)
		n.Members = append(n.Members, m)
	}
	return n
}

// Parse reads text, whose lines end with LF, in the format that the extension of
// name implies, or else that its first line does. An error is a *textfile.Error.
func Parse(name, text string) (*Node, error) {
	root, err := parse(name, text)
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		fault.Reason += pasteHint(text, fault.Line)
	}
	return root, err
}

// pasteHint names what copying from a web page leaves on a faulty line, or on the
// one before it, where a parser's message does not show it.
func pasteHint(text string, line int) string {
	lines := strings.SplitN(text, "\n", line+1)
	switch near := strings.Join(lines[min(max(line-2, 0), len(lines)):min(line, len(lines))], "\n"); {
	case strings.Contains(near, noBreakSpace):
		return " (there is a no-break space on or just above this line; retype it)"
	case strings.ContainsAny(near, "“”‘’"):
		return " (there are curly quotes on or just above this line; retype them)"
	case strings.HasPrefix(near, "```") || strings.Contains(near, "\n```"):
		return " (remove the Markdown fence)"
	default:
		return ""
	}
}

func parse(name, text string) (*Node, error) {
	switch FormatOf(name, text) {
	case TOML:
		return parseTOML(text)
	case JSON:
		return parseJSON(text)
	default:
		return parseYAML(text)
	}
}

// A Format is a file's syntax.
type Format uint8

// The formats.
const (
	YAML Format = iota
	TOML
	JSON
)

// FormatOf returns the format in which [Parse] reads a file.
func FormatOf(name, text string) Format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml":
		return YAML
	case ".toml":
		return TOML
	case ".json", ".jsonc":
		return JSON
	}
	switch line := firstLine(text); {
	case strings.HasPrefix(line, "{"), strings.HasPrefix(line, "/"):
		return JSON
	case tomlStart().MatchString(line):
		return TOML
	default:
		return YAML
	}
}

var tomlStart = lazy.Regexp(`^(\[|[\w."' \t-]+=)`)

func firstLine(text string) string {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}

func tooDeep(line int) error {
	return &textfile.Error{Line: line, Reason: fmt.Sprintf("values are nested more than %d deep", maxDepth)}
}

// skipPast returns the index after the first end at or after from, or the length
// of text. With escapes, a backslash hides the byte after it.
func skipPast(text string, from int, end string, escapes bool) int {
	for i := from; i < len(text); i++ {
		if escapes && text[i] == '\\' {
			i++
		} else if strings.HasPrefix(text[i:], end) {
			return i + len(end)
		}
	}
	return len(text)
}
