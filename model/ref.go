package model

import (
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

// viewPointer returns where the target of ref stands in the view. It is not stable
// if the way there leads through a keyword that the view may reshape or drop.
func (n *normaliser) viewPointer(ref string) (pointer string, stable bool) {
	tokens, local := schema.SplitRef(ref)
	if !local {
		return ref, true
	}
	for i := 0; i < len(tokens); i++ {
		switch schema.Unescape(tokens[i]) {
		case "definitions", "$defs":
			tokens[i] = "$defs"
			i++
		case "properties":
			i++
			if i < len(tokens) {
				if shown, ok := n.keys.toShown[schema.Unescape(tokens[i])]; ok {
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
func (n *normaliser) inline(o jsonrpc.Object, ref string, at position) jsonrpc.Object {
	o.Delete("$ref")
	target := n.doc.Resolve(ref)
	switch {
	case target == nil:
	case slices.Contains(at.inlining, ref) || len(target.Raw) > n.budget:
		o.Fill(summary(target.Summary()))
	default:
		n.budget -= len(target.Raw)
		at.inlining = append(slices.Clip(at.inlining), ref)
		if len(at.inlining) > maxSchemaDepth {
			at.depth = 0 // a chain of references goes on without ever nesting
		}
		o.Fill(jsonrpc.ParseObject(target.Raw))
	}
	return n.normalise(o, at)
}
