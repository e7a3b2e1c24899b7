package model

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

// This file rewrites what older drafts and careless generators write. For any of
// these shapes in one tool, a provider refuses the whole request.

// repairType gives each type its standard name. A schema that names one with no
// such name, as "any" is, takes every type.
func repairType(o *jsonrpc.Object) {
	known := true
	standard := func(raw json.RawMessage) json.RawMessage {
		name, _ := jsonrpc.String(raw)
		if string(raw) == "null" {
			name = "null"
		}
		raw = jsonrpc.Quote(standardType(strings.ToLower(name)))
		known = known && schema.IsTypeName(raw)
		return raw
	}
	switch kind := o.Get("type"); {
	case kind == nil || schema.IsTypeName(kind):
	case jsonrpc.IsArray(kind):
		o.Set("type", jsonrpc.MapElements(kind, standard))
	default:
		known = !jsonrpc.IsNull(kind)
		o.Set("type", standard(kind))
	}
	if !known {
		o.Delete("type")
	}
}

func standardType(name string) string {
	switch name {
	case "str":
		return "string"
	case "int", "long":
		return "integer"
	case "float", "double":
		return "number"
	case "bool":
		return "boolean"
	case "list":
		return "array"
	case "dict":
		return "object"
	}
	return name
}

// repairBounds turns draft 4's exclusive bounds, which are flags on the others, into numbers.
func repairBounds(o *jsonrpc.Object) {
	for _, keys := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		exclusive, bound := o.Get(keys[0]), o.Get(keys[1])
		if kind := schema.TypeOf(bound); string(exclusive) == "true" && (kind == "integer" || kind == "number") {
			o.Set(keys[0], bound)
			o.Delete(keys[1])
		} else if schema.TypeOf(exclusive) == "boolean" {
			o.Delete(keys[0])
		}
	}
}

// repairItems gives an array one schema for its items. A list of them, which is how
// older drafts write a tuple, becomes prefixItems unless they are all the same.
func repairItems(o *jsonrpc.Object) {
	if list := o.Get("items"); jsonrpc.IsArray(list) {
		tuple, rest := slices.Collect(jsonrpc.Elements(list)), o.Get("additionalItems")
		differs := func(item json.RawMessage) bool { return string(item) != string(tuple[0]) }
		o.Delete("items", "additionalItems")
		if len(tuple) > 0 {
			o.Set("prefixItems", list)
		}
		if len(tuple) > 0 && !slices.ContainsFunc(tuple, differs) && (rest == nil || string(rest) == "false") {
			limitItems(o, rest)
			o.Delete("prefixItems")
			rest = tuple[0]
		}
		if rest != nil {
			o.Set("items", rest)
		}
	}
	items := o.Get("items")
	limitItems(o, items)
	if schema.TypeOf(items) == "boolean" || items == nil && o.GetString("type") == "array" {
		o.Set("items", json.RawMessage("{}"))
	}
}

// limitItems says with maxItems that nothing may follow the prefixItems, if rest is false.
func limitItems(o *jsonrpc.Object, rest json.RawMessage) {
	if string(rest) == "false" && !o.Has("maxItems") {
		prefix := slices.Collect(jsonrpc.Elements(o.Get("prefixItems")))
		o.Set("maxItems", strconv.AppendInt(nil, int64(len(prefix)), 10))
	}
}
