package model

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Arguments gives the properties that [Schema] renamed their names back. A key is
// changed only where the tool's schema declares it, so free-form data is safe.
// Anything but a JSON object is returned as it is, for the call to refuse.
func Arguments(tool messages.Tool, args json.RawMessage) json.RawMessage {
	root, given := jsonrpc.ValidObject(tool.InputSchema), jsonrpc.ValidObject(args)
	keys := newKeyMap(root)
	if given == nil || len(keys.toOriginal) == 0 {
		return args
	}
	r := restorer{&schema.Node{Raw: root}, keys}
	return r.value(given, []json.RawMessage{root}, 4*maxSchemaDepth)
}

// A restorer walks arguments, together with every schema that may describe them.
type restorer struct {
	doc  *schema.Node
	keys keyMap
}

func (r restorer) value(value json.RawMessage, schemas []json.RawMessage, depth int) json.RawMessage {
	if depth == 0 || !jsonrpc.IsObject(value) && !jsonrpc.IsArray(value) {
		return value
	}
	expanded := slices.Collect(r.doc.Expand(schemas, "allOf", "anyOf", "oneOf"))
	var conditional []json.RawMessage
	for _, s := range expanded {
		conditional = append(conditional, s.Get("then"), s.Get("else"))
		for _, dependent := range jsonrpc.Members(s.Get("dependentSchemas")) {
			conditional = append(conditional, dependent)
		}
	}
	expanded = slices.AppendSeq(expanded, r.doc.Expand(conditional, "allOf", "anyOf", "oneOf"))
	switch {
	case len(expanded) == 0:
		return value
	case jsonrpc.IsArray(value):
		return r.array(value, expanded, depth-1)
	}
	return r.object(value, expanded, depth-1)
}

func (r restorer) array(value json.RawMessage, schemas []jsonrpc.Object, depth int) json.RawMessage {
	var items schemaSet
	for _, s := range schemas {
		for _, key := range []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"} {
			items.add(s.Get(key))
			for item := range jsonrpc.Elements(s.Get(key)) {
				items.add(item)
			}
		}
	}
	var elements []json.RawMessage
	for element := range jsonrpc.Elements(value) {
		elements = append(elements, r.value(element, items.list, depth))
	}
	return jsonrpc.Array(elements...)
}

func (r restorer) object(value json.RawMessage, schemas []jsonrpc.Object, depth int) json.RawMessage {
	declared := map[string]*schemaSet{}
	var others schemaSet
	for _, s := range schemas {
		for name, property := range jsonrpc.Members(s.Get("properties")) {
			if declared[name] == nil {
				declared[name] = new(schemaSet)
			}
			declared[name].add(property)
		}
		for _, property := range jsonrpc.Members(s.Get("patternProperties")) {
			others.add(property)
		}
		others.add(s.Get("additionalProperties"))
		others.add(s.Get("unevaluatedProperties"))
	}

	members := jsonrpc.ParseObject(value)
	given := members.Keys()
	for i := range members {
		m := &members[i]
		if original, ok := r.keys.toOriginal[m.Key]; ok && declared[original] != nil && !given[original] {
			m.Key = original
		}
		m.Value = r.value(m.Value, cmp.Or(declared[m.Key], &others).list, depth)
	}
	return members.Encode()
}

// A schemaSet holds each schema once. Otherwise a recursive union would double
// their number at each level of the arguments.
type schemaSet struct {
	list []json.RawMessage
	seen map[string]bool
}

func (s *schemaSet) add(raw json.RawMessage) {
	if !jsonrpc.IsObject(raw) || s.seen[string(raw)] {
		return
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[string(raw)] = true
	s.list = append(s.list, raw)
}
