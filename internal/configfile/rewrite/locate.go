package rewrite

import (
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A place is where a scalar or a list is written, and where the list's items are. For
// a style that we did not foresee it can be wrong, which the check of an edit finds.
type place struct {
	document.Span
	items []document.Span
}

func (d *Document) locate(path []string) (place, bool) {
	switch document.FormatOf(d.Path, d.Text) {
	case document.JSON:
		return locateJSON(d.Text, path)
	case document.TOML:
		for _, st := range document.Statements(d.Text) {
			if !st.Header && slices.Equal(st.Path, path) {
				return place{document.Span{Start: st.Value, End: st.End}, st.Scalars}, true
			}
		}
		return place{}, false
	default:
		return yamlPlace(d.Text, yamlAt(d.Text, path))
	}
}

func locateJSON(text string, path []string) (place, bool) {
	v, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return place{}, false
	}
	for _, key := range path {
		var next *hujson.Value
		switch parent := v.Value.(type) {
		case *hujson.Object:
			for i, m := range parent.Members {
				if name, _ := m.Name.Value.(hujson.Literal); name.String() == key {
					next = &parent.Members[i].Value
				}
			}
		case *hujson.Array:
			if i, ok := document.Index(key, len(parent.Elements)); ok {
				next = &parent.Elements[i]
			}
		}
		if next == nil {
			return place{}, false
		}
		v = *next
	}
	at := place{Span: document.Span{Start: v.StartOffset, End: v.EndOffset}}
	if array, ok := v.Value.(*hujson.Array); ok {
		for _, item := range array.Elements {
			at.items = append(at.items, document.Span{Start: item.StartOffset, End: item.EndOffset})
		}
	}
	return at, true
}

// yamlAt returns the node that is written at path, or nil. It follows no alias.
func yamlAt(text string, path []string) *yaml.Node {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(text), &doc) != nil || len(doc.Content) == 0 {
		return nil
	}
	n := doc.Content[0]
	for _, key := range path {
		var next *yaml.Node
		if n.Kind == yaml.MappingNode {
			for pair := range slices.Chunk(n.Content, 2) {
				if pair[0].Value == key {
					next = pair[1]
				}
			}
		} else if i, ok := document.Index(key, len(n.Content)); ok {
			next = n.Content[i]
		}
		if next == nil {
			return nil
		}
		n = next
	}
	return n
}

var (
	yamlQuoted   = lazy.Regexp(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	throughClose = lazy.Regexp(`^(?:[\s,]|#.*\n)*\]`)
)

// yamlPlace works out where a node ends, since the library says only where it starts.
func yamlPlace(text string, n *yaml.Node) (place, bool) {
	if n == nil {
		return place{}, false
	}
	start := offsetOf(text, n.Line, n.Column)
	at := place{Span: document.Span{Start: start, End: start}}
	switch rest := text[start:]; {
	case n.Kind == yaml.ScalarNode && yamlQuoted().MatchString(rest):
		at.End += len(yamlQuoted().FindString(rest))
	case n.Kind == yaml.ScalarNode && n.Value != "" && strings.HasPrefix(rest, n.Value):
		at.End += len(n.Value)
	case n.Kind == yaml.SequenceNode && rest != "":
		at.End++
		for _, item := range n.Content {
			inner, ok := yamlPlace(text, item)
			if !ok {
				return place{}, false
			}
			at.items, at.End = append(at.items, inner.Span), inner.End
		}
		if n.Style&yaml.FlowStyle != 0 {
			at.End += len(throughClose().FindString(text[at.End:]))
		}
	default:
		return place{}, false
	}
	return at, true
}

// offsetOf takes a line and a column that count from 1, the column in characters.
func offsetOf(text string, line, column int) int {
	for offset, r := range text {
		switch {
		case line <= 1 && column <= 1:
			return offset
		case line <= 1:
			column--
		case r == '\n':
			line--
		}
	}
	return len(text)
}
