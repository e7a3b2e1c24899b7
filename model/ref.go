package model

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonpointer"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// expand returns schemas, and those that they include through $ref or through the
// given combinators.
func expand(doc *jsonpointer.Node, schemas []json.RawMessage, combinators ...string) []object {
	var found []object
	followed := map[*jsonpointer.Node]bool{}
	var visit func(raw json.RawMessage, depth int)
	visit = func(raw json.RawMessage, depth int) {
		if depth == 0 || !jsonrpc.IsObject(raw) {
			return
		}
		schema := parseObject(raw)
		found = append(found, schema)
		if target := doc.Resolve(schema.text("$ref")); target != nil && !followed[target] {
			followed[target] = true
			visit(target.Raw, depth-1)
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
	tokens, local := jsonpointer.Split(ref)
	if !local {
		return ref, true
	}
	for i := 0; i < len(tokens); i++ {
		switch jsonpointer.Unescape(tokens[i]) {
		case "definitions", "$defs":
			tokens[i] = "$defs"
			i++
		case "properties":
			if i++; i < len(tokens) {
				if shown, ok := n.keys.toShown[jsonpointer.Unescape(tokens[i])]; ok {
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
	other := n.doc.Resolve(pointer)
	return other != nil && other != n.doc.Resolve(ref)
}

// inline replaces the $ref of o by its target. What stands beside it wins.
func (n *normaliser) inline(o object, ref string, at place) object {
	o.remove("$ref")
	target := n.doc.Resolve(ref)
	switch {
	case target == nil:
	case slices.Contains(at.inlining, ref) || len(target.Raw) > n.budget:
		var brief object
		for _, key := range []string{"type", "description"} {
			if value := target.Child(key); value != nil && len(value.Raw) <= maxOutlineBytes {
				brief.set(key, value.Raw)
			}
		}
		o.fill(outline(brief))
	default:
		n.budget -= len(target.Raw)
		at.inlining = append(slices.Clip(at.inlining), ref)
		if len(at.inlining) > maxSchemaDepth {
			at.depth = 0 // a chain of references goes on without ever nesting
		}
		o.fill(parseObject(target.Raw))
	}
	return n.normalise(o, at)
}
