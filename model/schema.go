package model

import (
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog/render"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonpointer"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const (
	emptySchema    = `{"type":"object","properties":{}}`
	maxSchemaDepth = 32
	maxSchemaBytes = 1 << 20
	// maxInlinedBytes bounds what references copy, which can grow exponentially.
	maxInlinedBytes = 256 << 10
	// maxOutlineBytes bounds the description that is still copied after that.
	maxOutlineBytes = 256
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
	if len(parseObject(raw)) == 0 {
		return json.RawMessage(emptySchema)
	}
	doc, keys := &jsonpointer.Node{Raw: raw}, newKeyMap(raw)
	for _, depth := range []int{maxSchemaDepth, 4, 1} {
		n := normaliser{options: o, doc: doc, keys: keys, budget: maxInlinedBytes}
		if schema := render.VisibleJSON(n.root(depth)); len(schema) <= maxSchemaBytes {
			return schema
		}
	}
	return json.RawMessage(emptySchema)
}

// A normaliser makes one view of one schema.
type normaliser struct {
	options
	doc    *jsonpointer.Node
	keys   keyMap
	budget int // the bytes that references may still copy
}

// A place is where a subschema stands.
type place struct {
	depth int // the levels that may still follow
	// condition is set under "not" and "if", where pruning "required" could turn
	// the meaning around.
	condition bool
	inlining  []string // the references that led here
}

func (at place) below() place {
	at.depth--
	return at
}

func (n *normaliser) root(depth int) json.RawMessage {
	o := parseObject(n.doc.Raw)
	o.set("type", jsonrpc.Quote("object"))
	if len(parseObject(o.get("properties"))) == 0 {
		n.liftProperties(&o)
	}
	o.remove("allOf", "anyOf", "oneOf", "enum", "not")
	if n.inlineRefs || n.mustInline(o.text("$ref")) {
		o.remove("$ref")
	}
	return n.normalise(o, place{depth: depth, inlining: []string{"#"}}).encode()
}

// liftProperties declares at the root what only its branches or its $ref declare.
// Providers refuse those at the root, and the tool would be left with no parameters.
func (n *normaliser) liftProperties(root *object) {
	var properties object
	variants := map[string][]json.RawMessage{}
	seen := map[[2]string]bool{}
	for _, schema := range expand(n.doc, []json.RawMessage{n.doc.Raw}, "allOf", "anyOf", "oneOf") {
		for _, p := range parseObject(schema.get("properties")) {
			if variants[p.key] == nil {
				properties = append(properties, p)
			}
			if variant := [2]string{p.key, string(p.value)}; !seen[variant] {
				seen[variant] = true
				variants[p.key] = append(variants[p.key], p.value)
			}
		}
	}
	if len(properties) == 0 {
		return
	}
	for i, p := range properties {
		if len(variants[p.key]) > 1 {
			properties[i].value = object{{"anyOf", jsonrpc.Array(variants[p.key]...)}}.encode()
		}
	}
	var required []json.RawMessage
	for _, schema := range expand(n.doc, []json.RawMessage{n.doc.Raw}, "allOf") {
		required = slices.AppendSeq(required, jsonrpc.Elements(schema.get("required")))
	}
	root.remove("$ref")
	root.set("properties", properties.encode())
	root.set("required", jsonrpc.Array(required...))
}

// subschema returns the view of any value that stands where a schema belongs.
func (n *normaliser) subschema(raw json.RawMessage, at place) json.RawMessage {
	if string(raw) == "true" || string(raw) == "false" {
		return raw
	}
	o := parseObject(raw)
	if name, _ := jsonrpc.String(raw); isTypeName(name) {
		o.set("type", raw)
	}
	return n.normalise(o, at).encode()
}

func (n *normaliser) normalise(o object, at place) object {
	if at.depth <= 0 {
		return outline(o)
	}
	if ref := o.text("$ref"); ref != "" && (n.inlineRefs || n.mustInline(ref)) {
		return n.inline(o, ref, at)
	}
	if collapsed, ok := collapseNullable(o); ok {
		return n.normalise(collapsed, at.below())
	}
	collapseConstants(&o)
	manyTypes := splitTypes(&o)
	n.gatherDefinitions(&o)
	if ref := o.text("$ref"); ref != "" {
		pointer, _ := n.viewPointer(ref)
		o.set("$ref", jsonrpc.Quote(pointer))
		o.remove("default")
	}

	view := make(object, 0, len(o)+2)
	for _, m := range o {
		if value := n.keyword(m.key, m.value, at.below()); value != nil {
			view = append(view, member{m.key, value})
		}
	}
	if !manyTypes && !at.condition {
		completeObject(&view)
	}
	return view
}

// keyword returns the view of one keyword's value, or nil if it is unusable. Data,
// such as a default or an enum, is not touched.
func (n *normaliser) keyword(key string, value json.RawMessage, at place) json.RawMessage {
	subschema := func(raw json.RawMessage) json.RawMessage { return n.subschema(raw, at) }
	switch key {
	case "properties", "dependentSchemas":
		return mapMembers(value, n.keys.shown, subschema)
	case "$defs", "patternProperties":
		return mapMembers(value, func(name string) string { return name }, subschema)
	case "required":
		return n.propertyNames(value)
	case "dependentRequired":
		return mapMembers(value, n.keys.shown, n.propertyNames)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		if list := mapElements(value, subschema); string(list) != "[]" {
			return list
		}
		return nil
	case "items":
		if jsonrpc.IsArray(value) {
			return mapElements(value, subschema)
		}
		return subschema(value)
	case "not", "if":
		at.condition = true
		return subschema(value)
	case "then", "else", "contains", "propertyNames", "contentSchema",
		"additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems":
		return subschema(value)
	}
	return value
}

func mapMembers(raw json.RawMessage, rename func(string) string, f func(json.RawMessage) json.RawMessage) json.RawMessage {
	if !jsonrpc.IsObject(raw) {
		return nil
	}
	var mapped object
	for _, m := range parseObject(raw) {
		if value := f(m.value); value != nil {
			mapped = append(mapped, member{rename(m.key), value})
		}
	}
	return mapped.encode()
}

// propertyNames returns a list of names as they are shown, each once.
func (n *normaliser) propertyNames(list json.RawMessage) json.RawMessage {
	if !jsonrpc.IsArray(list) {
		return nil
	}
	seen := map[string]bool{}
	return mapElements(list, func(element json.RawMessage) json.RawMessage {
		name, ok := jsonrpc.String(element)
		if !ok || seen[name] {
			return nil
		}
		seen[name] = true
		return jsonrpc.Quote(n.keys.shown(name))
	})
}

// gatherDefinitions moves the older keyword "definitions" into "$defs".
func (n *normaliser) gatherDefinitions(o *object) {
	i := o.index("definitions")
	switch {
	case n.inlineRefs:
		o.remove("definitions", "$defs")
	case i >= 0 && o.has("$defs"):
		defs := parseObject(o.get("$defs"))
		defs.fill(parseObject(o.get("definitions")))
		o.set("$defs", defs.encode())
		o.remove("definitions")
	case i >= 0:
		(*o)[i].key = "$defs"
	}
}
