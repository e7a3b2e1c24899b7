package model

import (
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog/render"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

const (
	maxSchemaDepth = 32
	maxSchemaBytes = 1 << 20
)

// An Option changes how schemas are shown.
type Option func(*options)

type options struct{ inlineRefs bool }

// InlineRefs replaces each $ref by its target and removes $defs, for a provider
// that cannot follow references. Where a reference recurs, or 256 KiB have been
// copied, only the target's type and description are shown.
func InlineRefs() Option { return func(o *options) { o.inlineRefs = true } }

// Schema returns an input schema in the subset of JSON Schema that model providers
// accept. The result is always an object schema, whatever raw is. Key order and
// numbers are kept. It may rename properties, so pass the model's arguments
// through [Arguments].
//
// Below 32 levels only types and descriptions are shown, and a schema that would
// be over 1 MiB is cut off higher up.
func Schema(raw json.RawMessage, opts ...Option) json.RawMessage {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	raw = jsonrpc.ValidObject(raw)
	if len(jsonrpc.ParseObject(raw)) == 0 {
		return json.RawMessage(schema.EmptyObject)
	}
	doc, keys := &schema.Node{Raw: raw}, newKeyMap(raw)
	for _, depth := range []int{maxSchemaDepth, 4, 1} {
		n := normaliser{options: o, doc: doc, keys: keys, budget: schema.MaxInlinedBytes}
		if view := render.VisibleJSON(n.root(depth)); len(view) <= maxSchemaBytes {
			return view
		}
	}
	return json.RawMessage(schema.EmptyObject)
}

// A normaliser makes one view of one schema.
type normaliser struct {
	options
	doc    *schema.Node
	keys   keyMap
	budget int // the bytes that references may still copy
}

// A position is where a subschema stands.
type position struct {
	depth int // the levels that may still follow
	// condition is set under "not" and "if", where pruning "required" could invert
	// the meaning.
	condition bool
	inlining  []string // the references that led here
}

func (at position) below() position {
	at.depth--
	return at
}

func (n *normaliser) root(depth int) json.RawMessage {
	o := jsonrpc.ParseObject(n.doc.Raw)
	o.Set("type", jsonrpc.Quote("object"))
	if len(jsonrpc.ParseObject(o.Get("properties"))) == 0 {
		n.liftProperties(&o)
	}
	o.Delete("allOf", "anyOf", "oneOf", "enum", "not")
	if n.inlineRefs || n.mustInline(o.GetString("$ref")) {
		o.Delete("$ref")
	}
	return n.normalise(o, position{depth: depth, inlining: []string{"#"}}).Encode()
}

// liftProperties declares at the root what only its branches or its $ref declare.
// Providers refuse those at the root, and the tool would be left with no parameters.
func (n *normaliser) liftProperties(root *jsonrpc.Object) {
	var properties jsonrpc.Object
	variants := map[string][]json.RawMessage{}
	seen := map[[2]string]bool{}
	for part := range n.doc.Expand([]json.RawMessage{n.doc.Raw}, "allOf", "anyOf", "oneOf") {
		for _, p := range jsonrpc.ParseObject(part.Get("properties")) {
			if variants[p.Key] == nil {
				properties = append(properties, p)
			}
			if variant := [2]string{p.Key, string(p.Value)}; !seen[variant] {
				seen[variant] = true
				variants[p.Key] = append(variants[p.Key], p.Value)
			}
		}
	}
	if len(properties) == 0 {
		return
	}
	for i, p := range properties {
		if len(variants[p.Key]) > 1 {
			properties[i].Value = jsonrpc.Set(nil, "anyOf", jsonrpc.Array(variants[p.Key]...))
		}
	}
	var required []json.RawMessage
	for part := range n.doc.Expand([]json.RawMessage{n.doc.Raw}, "allOf") {
		required = slices.AppendSeq(required, jsonrpc.Elements(part.Get("required")))
	}
	root.Delete("$ref")
	root.Set("properties", properties.Encode())
	root.Set("required", jsonrpc.Array(required...))
}

// subschema returns the view of any value that stands where a schema belongs.
func (n *normaliser) subschema(raw json.RawMessage, at position) json.RawMessage {
	if string(raw) == "true" || string(raw) == "false" {
		return raw
	}
	o := jsonrpc.ParseObject(raw)
	if schema.IsTypeName(raw) {
		o.Set("type", raw)
	}
	return n.normalise(o, at).Encode()
}

func (n *normaliser) normalise(o jsonrpc.Object, at position) jsonrpc.Object {
	repairType(&o)
	if at.depth <= 0 {
		return summary(o)
	}
	if ref := o.GetString("$ref"); ref != "" && (n.inlineRefs || n.mustInline(ref)) {
		return n.inline(o, ref, at)
	}
	if collapsed, ok := collapseNullable(o); ok {
		return n.normalise(collapsed, at.below())
	}
	collapseConstants(&o)
	repairBounds(&o)
	repairItems(&o)
	manyTypes := splitTypes(&o)
	repairItems(&o) // The type may have become an array.
	n.mergeDefinitions(&o)
	if ref := o.GetString("$ref"); ref != "" {
		pointer, _ := n.viewPointer(ref)
		o.Set("$ref", jsonrpc.Quote(pointer))
		o.Delete("default")
	}

	view := make(jsonrpc.Object, 0, len(o)+2)
	for _, m := range o {
		if value := n.keyword(m.Key, m.Value, at.below()); value != nil {
			view = append(view, jsonrpc.Member{Key: m.Key, Value: value})
		}
	}
	if !manyTypes && !at.condition {
		completeObject(&view)
	}
	return view
}

// keyword returns the view of one keyword's value, or nil if it is unusable.
func (n *normaliser) keyword(key string, value json.RawMessage, at position) json.RawMessage {
	subschema := func(raw json.RawMessage) json.RawMessage { return n.subschema(raw, at) }
	switch key {
	case "properties", "dependentSchemas":
		return n.byProperty(value, subschema)
	case "required":
		return n.propertyNames(value)
	case "dependentRequired":
		return n.byProperty(value, n.propertyNames)
	case "dependencies":
		return n.byProperty(value, func(raw json.RawMessage) json.RawMessage {
			if jsonrpc.IsArray(raw) {
				return n.propertyNames(raw)
			}
			return subschema(raw)
		})
	case "not", "if":
		at.condition = true
	}
	return schema.Rewrite(key, value, subschema)
}

// byProperty returns the view of a map whose keys are the names of properties.
func (n *normaliser) byProperty(raw json.RawMessage, view func(json.RawMessage) json.RawMessage) json.RawMessage {
	if !jsonrpc.IsObject(raw) {
		return nil
	}
	members := jsonrpc.ParseObject(raw)
	for i, m := range members {
		members[i] = jsonrpc.Member{Key: n.keys.shown(m.Key), Value: view(m.Value)}
	}
	return members.Encode()
}

// propertyNames returns a list of names as they are shown, each once.
func (n *normaliser) propertyNames(list json.RawMessage) json.RawMessage {
	seen := map[string]bool{}
	return jsonrpc.MapElements(list, func(element json.RawMessage) json.RawMessage {
		name, ok := jsonrpc.String(element)
		if !ok || seen[name] {
			return nil
		}
		seen[name] = true
		return jsonrpc.Quote(n.keys.shown(name))
	})
}

// mergeDefinitions moves the older keyword "definitions" into "$defs".
func (n *normaliser) mergeDefinitions(o *jsonrpc.Object) {
	i := o.Index("definitions")
	switch {
	case n.inlineRefs:
		o.Delete("definitions", "$defs")
	case i >= 0 && o.Has("$defs"):
		defs := jsonrpc.ParseObject(o.Get("$defs"))
		defs.Fill(jsonrpc.ParseObject(o.Get("definitions")))
		o.Set("$defs", defs.Encode())
		o.Delete("definitions")
	case i >= 0:
		(*o)[i].Key = "$defs"
	}
}
