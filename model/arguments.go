package model

import (
	"cmp"
	"encoding/json"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonpointer"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Arguments gives the properties that [Schema] renamed their names back. A key is
// changed only where the tool's schema declares it, so free-form data is safe.
// Anything but a JSON object is returned as it is, for the call to refuse.
func Arguments(tool messages.Tool, args json.RawMessage) json.RawMessage {
	schema, given := jsonrpc.ValidObject(tool.InputSchema), jsonrpc.ValidObject(args)
	keys := newKeyMap(schema)
	if given == nil || len(keys.toOriginal) == 0 {
		return args
	}
	r := restorer{&jsonpointer.Node{Raw: schema}, keys}
	return r.value(given, []json.RawMessage{schema}, 4*maxSchemaDepth)
}

// A restorer walks arguments, together with every schema that may describe them.
type restorer struct {
	doc  *jsonpointer.Node
	keys keyMap
}

func (r restorer) value(value json.RawMessage, schemas []json.RawMessage, depth int) json.RawMessage {
	if depth == 0 || !jsonrpc.IsObject(value) && !jsonrpc.IsArray(value) {
		return value
	}
	expanded := expand(r.doc, schemas, "allOf", "anyOf", "oneOf")
	var conditional []json.RawMessage
	for _, schema := range expanded {
		conditional = append(conditional, schema.get("then"), schema.get("else"))
		for _, dependent := range jsonrpc.Members(schema.get("dependentSchemas")) {
			conditional = append(conditional, dependent)
		}
	}
	expanded = append(expanded, expand(r.doc, conditional, "allOf", "anyOf", "oneOf")...)
	switch {
	case len(expanded) == 0:
		return value
	case jsonrpc.IsArray(value):
		return r.array(value, expanded, depth-1)
	}
	return r.object(value, expanded, depth-1)
}

func (r restorer) array(value json.RawMessage, schemas []object, depth int) json.RawMessage {
	var items schemaSet
	for _, schema := range schemas {
		for _, key := range []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"} {
			items.add(schema.get(key))
			for item := range jsonrpc.Elements(schema.get(key)) {
				items.add(item)
			}
		}
	}
	return mapElements(value, func(element json.RawMessage) json.RawMessage { return r.value(element, items.list, depth) })
}

func (r restorer) object(value json.RawMessage, schemas []object, depth int) json.RawMessage {
	declared := map[string]*schemaSet{}
	var others schemaSet
	for _, schema := range schemas {
		for name, property := range jsonrpc.Members(schema.get("properties")) {
			if declared[name] == nil {
				declared[name] = new(schemaSet)
			}
			declared[name].add(property)
		}
		for _, property := range jsonrpc.Members(schema.get("patternProperties")) {
			others.add(property)
		}
		others.add(schema.get("additionalProperties"))
		others.add(schema.get("unevaluatedProperties"))
	}

	members := parseObject(value)
	given := members.keys()
	for i := range members {
		m := &members[i]
		if original, ok := r.keys.toOriginal[m.key]; ok && declared[original] != nil && !given[original] {
			m.key = original
		}
		m.value = r.value(m.value, cmp.Or(declared[m.key], &others).list, depth)
	}
	return members.encode()
}

// A schemaSet holds each schema once. Otherwise a recursive union would double
// their number at each level of the arguments.
type schemaSet struct {
	list []json.RawMessage
	seen map[string]bool
}

func (s *schemaSet) add(schema json.RawMessage) {
	if !jsonrpc.IsObject(schema) || s.seen[string(schema)] {
		return
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[string(schema)] = true
	s.list = append(s.list, schema)
}
