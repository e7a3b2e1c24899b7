package document

import (
	"errors"
	"io"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

const (
	// maxAliased bounds what aliases add to a document, in bytes, with each node
	// counting as nodeWeight more.
	maxAliased = 16 << 20
	nodeWeight = 16
	// maxBisect is the largest text that is parsed repeatedly to place an error.
	maxBisect = 256 << 10
)

func parseYAML(text string) (*Node, error) {
	roots, err := yamlDocuments(text)
	switch {
	case err != nil:
		return nil, yamlError(text, err)
	case len(roots) == 0:
		return &Node{}, nil
	case len(roots) > 1:
		return nil, &textfile.Error{Line: roots[1].Line, Reason: "a second YAML document starts here; remove the --- above it"}
	}
	tree := yamlTree{anchors: map[*yaml.Node]anchor{}}
	return tree.node(roots[0], 0)
}

// yamlDocuments returns the roots of the documents that are not empty.
func yamlDocuments(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && doc.Content[0].ShortTag() != "!!null" {
			roots = append(roots, doc.Content[0])
		}
	}
}

var yamlPrefix = lazy.Regexp(`^yaml: (?:line (\d+): )?`)

func yamlError(text string, err error) error {
	fault := &textfile.Error{}
	reason := err.Error()
	if m := yamlPrefix().FindStringSubmatch(reason); m != nil {
		fault.Line, _ = strconv.Atoi(m[1])
		reason = reason[len(m[0]):]
	}
	// The library names the line where the enclosing block starts, or none. The
	// shortest run of lines that fails in the same way ends at the fault.
	lines := slices.Collect(strings.Lines(text))
	if len(text) <= maxBisect {
		fault.Line = sort.Search(len(lines), func(n int) bool {
			_, again := yamlDocuments(strings.Join(lines[:n], ""))
			return again != nil && again.Error() == err.Error()
		})
	}
	switch {
	case strings.HasPrefix(reason, "unknown anchor"): // it quotes what may be a password
		reason = "an alias names no anchor; put a value that starts with * in quotes"
	case fault.Line > 0 && fault.Line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[fault.Line-1], " "), "\t"):
		reason = "a tab indents this line; use spaces"
	case strings.HasSuffix(reason, "cannot start any token"):
		reason += "; put a value that starts with @, % or ` in quotes"
	}
	fault.Reason = "invalid YAML: " + reason
	return fault
}

type anchor struct {
	node   *Node
	weight int
}

// A yamlTree resolves aliases and merge keys, which the library does only when
// it also gives up the spelling of scalars.
type yamlTree struct {
	anchors map[*yaml.Node]anchor
	// weight is that of everything so far with aliases expanded, and aliased the
	// part of it that they added.
	weight, aliased int
}

func (t *yamlTree) node(y *yaml.Node, depth int) (n *Node, err error) {
	if depth > maxDepth {
		return nil, tooDeep(y.Line)
	}
	if y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!") {
		return nil, &textfile.Error{Line: y.Line, Reason: "YAML tags are not supported; put a value that starts with ! in quotes"}
	}
	before := t.weight
	t.weight += nodeWeight + len(y.Value)
	switch y.Kind {
	case yaml.AliasNode:
		return t.alias(y)
	case yaml.MappingNode:
		n, err = t.mapping(y, depth)
	case yaml.SequenceNode:
		n = &Node{Kind: List, Items: make([]*Node, len(y.Content))}
		for i := 0; i < len(y.Content) && err == nil; i++ {
			n.Items[i], err = t.node(y.Content[i], depth+1)
		}
	default:
		n = &Node{Kind: Scalar, Text: y.Value, Bare: slices.Contains([]string{"!!int", "!!float", "!!bool"}, y.ShortTag())}
		if y.ShortTag() == "!!null" {
			n.Kind = Null
		}
	}
	if err != nil {
		return nil, err
	}
	if y.Anchor != "" {
		t.anchors[y] = anchor{n, t.weight - before}
	}
	return n, nil
}

func (t *yamlTree) alias(y *yaml.Node) (*Node, error) {
	target, finished := t.anchors[y.Alias]
	if !finished {
		return nil, &textfile.Error{Line: y.Line, Reason: "an alias refers to a value that contains it"}
	}
	t.weight += target.weight
	t.aliased += target.weight
	if t.aliased > maxAliased {
		return nil, &textfile.Error{Line: y.Line, Reason: "aliases expand to more than 16 MiB"}
	}
	return target.node, nil
}

func (t *yamlTree) mapping(y *yaml.Node, depth int) (*Node, error) {
	var own, merged []Member
	for pair := range slices.Chunk(y.Content, 2) {
		key, err := t.node(pair[0], depth+1)
		if err != nil {
			return nil, err
		}
		value, err := t.node(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		// Such a line is valid, but lands outside the block that it seems to be in.
		if pair[0].Style == 0 && strings.HasPrefix(key.Text, noBreakSpace) {
			return nil, &textfile.Error{Line: pair[0].Line, Reason: "only plain spaces can indent a line"}
		}
		if pair[0].ShortTag() != "!!merge" {
			own = append(own, Member{Key: key.Text, Line: pair[0].Line, Value: value})
			continue
		}
		sources := []*Node{value}
		if value.Kind == List {
			sources = value.Items
		}
		for _, source := range sources {
			if source.Kind != Map {
				return nil, &textfile.Error{Line: pair[0].Line, Reason: "<< takes a map or a list of maps"}
			}
			merged = append(merged, source.Members...)
		}
	}

	// A map's own keys win, and then those of the earliest source.
	n := newMap(own)
	taken := make(map[string]bool, len(own))
	for _, m := range own {
		taken[m.Key] = true
	}
	for _, m := range merged {
		if !taken[m.Key] {
			taken[m.Key] = true
			n.Members = append(n.Members, m)
		}
	}
	return n, nil
}
