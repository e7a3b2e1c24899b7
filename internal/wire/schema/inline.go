package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const (
	// MaxInlinedBytes bounds what references copy, which can grow exponentially.
	MaxInlinedBytes = 256 << 10
	// maxSummaryBytes bounds the description that is still copied after that.
	maxSummaryBytes = 256
	// maxInlinedDepth bounds the levels that are rewritten, since each reads all below it.
	maxInlinedDepth = 64
)

// Inline replaces each $ref by its target, removes the definitions, and changes nothing
// else. What stands beside a reference wins. Where one recurs, or too much has been
// copied, only the target's [Node.Summary] is, so the result may allow more than root.
func Inline(root json.RawMessage) json.RawMessage {
	if !bytes.Contains(root, []byte(`"$ref"`)) {
		return root
	}
	doc := &Node{Raw: root}
	in := inliner{doc: doc, budget: MaxInlinedBytes}
	return in.inline(root, []*Node{doc}, maxInlinedDepth)
}

type inliner struct {
	doc    *Node
	budget int // the bytes that references may still copy
}

// inline rewrites a subschema, to which the references in via have led.
func (in *inliner) inline(raw json.RawMessage, via []*Node, depth int) json.RawMessage {
	if !jsonrpc.IsObject(raw) {
		return raw
	}
	if depth == 0 {
		return (&Node{Raw: raw}).Summary().Encode()
	}
	o := jsonrpc.ParseObject(raw)
	for o.Has("$ref") {
		target := in.doc.Resolve(o.GetString("$ref"))
		o.Delete("$ref")
		switch {
		case target == nil:
		case slices.Contains(via, target) || len(target.Raw) > in.budget || len(via) > maxInlinedDepth:
			o.Fill(target.Summary())
		default:
			in.budget -= len(target.Raw)
			via = append(slices.Clip(via), target)
			o.Fill(jsonrpc.ParseObject(target.Raw))
		}
	}
	o.Delete("$defs", "definitions")
	for i, m := range o {
		if value := Rewrite(m.Key, m.Value, func(sub json.RawMessage) json.RawMessage { return in.inline(sub, via, depth-1) }); value != nil {
			o[i].Value = value
		}
	}
	return o.Encode()
}

// Summary returns a schema's type and description, if they are short.
func (n *Node) Summary() jsonrpc.Object {
	var brief jsonrpc.Object
	for _, key := range []string{"type", "description"} {
		if value := n.Child(key); value != nil && len(value.Raw) <= maxSummaryBytes {
			brief.Set(key, value.Raw)
		}
	}
	if brief.GetString("type") == "array" {
		brief.Set("items", json.RawMessage("{}")) // Some providers refuse an array without.
	}
	return brief
}
