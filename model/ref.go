package model

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/jsonrpc"
)

// A document resolves references into one schema. It never fetches another.
type document struct {
	root json.RawMessage
	top  *node
}

// A node is a value whose children are indexed on first use, so that many
// references cost one reading of the schema.
type node struct {
	raw      json.RawMessage
	children map[string]*node
}

func newDocument(root json.RawMessage) *document { return &document{root, &node{raw: root}} }

func (n *node) child(key string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
		for key, value := range jsonrpc.Members(n.raw) {
			n.children[key] = &node{raw: value}
		}
		for value := range jsonrpc.Elements(n.raw) {
			n.children[strconv.Itoa(len(n.children))] = &node{raw: value}
		}
	}
	return n.children[key]
}

// resolve returns what ref points to, or nil.
func (d *document) resolve(ref string) *node {
	tokens, ok := splitPointer(ref)
	if !ok || len(tokens) > 2*maxSchemaDepth {
		return nil
	}
	at := d.top
	for _, token := range tokens {
		if at = at.child(unescapeToken(token)); at == nil {
			return nil
		}
	}
	return at
}

// splitPointer returns the escaped tokens of a JSON pointer into the same document.
func splitPointer(ref string) (tokens []string, ok bool) {
	tokens = strings.Split(ref, "/")
	return tokens[1:], tokens[0] == "#"
}

func unescapeToken(token string) string {
	if unescaped, err := url.PathUnescape(token); err == nil {
		token = unescaped
	}
	return strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")
}

// expand returns schemas, and those that they include through $ref or through the
// given combinators.
func (d *document) expand(schemas []json.RawMessage, combinators ...string) []object {
	var found []object
	followed := map[*node]bool{}
	var visit func(raw json.RawMessage, depth int)
	visit = func(raw json.RawMessage, depth int) {
		if depth == 0 || !jsonrpc.IsObject(raw) {
			return
		}
		schema := parseObject(raw)
		found = append(found, schema)
		if target := d.resolve(schema.text("$ref")); target != nil && !followed[target] {
			followed[target] = true
			visit(target.raw, depth-1)
		}
		for _, key := range combinators {
			for branch := range jsonrpc.Elements(schema.get(key)) {
				visit(branch, depth-1)
			}
		}
	}
	for _, schema := range schemas {
		visit(schema, maxSchemaDepth)
	}
	return found
}

// viewPointer returns where the target of ref stands in the view. It is not stable
// if the way there leads through a keyword that the view may reshape or drop.
func (n *normaliser) viewPointer(ref string) (pointer string, stable bool) {
	tokens, local := splitPointer(ref)
	if !local {
		return ref, true
	}
	for i := 0; i < len(tokens); i++ {
		switch unescapeToken(tokens[i]) {
		case "definitions", "$defs":
			tokens[i] = "$defs"
			i++
		case "properties":
			if i++; i < len(tokens) {
				if shown, ok := n.keys.toShown[unescapeToken(tokens[i])]; ok {
					tokens[i] = shown
				}
			}
		case "additionalProperties":
		default:
			return ref, false
		}
	}
	return strings.Join(append([]string{"#"}, tokens...), "/"), true
}

// mustInline reports whether ref would lose its target in the view.
func (n *normaliser) mustInline(ref string) bool {
	pointer, stable := n.viewPointer(ref)
	if !stable {
		return true
	}
	// "$defs" and "definitions" may both have the name, and only the first stays.
	other := n.doc.resolve(pointer)
	return other != nil && other != n.doc.resolve(ref)
}

// inline replaces the $ref of o by its target. What stands beside it wins.
func (n *normaliser) inline(o object, ref string, at place) object {
	o.remove("$ref")
	target := n.doc.resolve(ref)
	switch {
	case target == nil:
	case slices.Contains(at.inlining, ref) || len(target.raw) > n.budget:
		var brief object
		for _, key := range []string{"type", "description"} {
			if value := target.child(key); value != nil && len(value.raw) <= maxOutlineBytes {
				brief.set(key, value.raw)
			}
		}
		o.fill(outline(brief))
	default:
		n.budget -= len(target.raw)
		at.inlining = append(slices.Clip(at.inlining), ref)
		if len(at.inlining) > maxSchemaDepth {
			at.depth = 0 // a chain of references goes on without ever nesting
		}
		o.fill(parseObject(target.raw))
	}
	return n.normalise(o, at)
}
