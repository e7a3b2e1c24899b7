package model

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

func isTypeName(s string) bool {
	return slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object", "null"}, s)
}

func setNullable(o *object) { o.set("nullable", json.RawMessage("true")) }

// branches returns the alternatives of a union that are not null, and how many are.
func branches(union json.RawMessage) (others []json.RawMessage, nulls int) {
	for branch := range jsonrpc.Elements(union) {
		if string(jsonrpc.Get(branch, "type")) == `"null"` {
			nulls++
		} else {
			others = append(others, branch)
		}
	}
	return others, nulls
}

// collapseNullable turns a union of null and one branch into that branch.
func collapseNullable(o object) (object, bool) {
	for _, key := range []string{"anyOf", "oneOf"} {
		if others, nulls := branches(o.get(key)); nulls > 0 && len(others) == 1 && jsonrpc.IsObject(others[0]) {
			branch := parseObject(others[0])
			setNullable(&branch)
			o.remove(key)
			branch.fill(o)
			return branch, true
		}
	}
	return nil, false
}

// collapseConstants turns a union of constants of one type into an enum.
func collapseConstants(o *object) {
	for _, key := range []string{"anyOf", "oneOf"} {
		others, nulls := branches(o.get(key))
		kind, values := constants(others)
		if kind == "" || nulls > 1 {
			continue
		}
		o.remove(key)
		o.set("type", jsonrpc.Quote(kind))
		o.set("enum", jsonrpc.Array(values...))
		if nulls == 1 {
			setNullable(o)
		}
	}
}

// constants returns no kind unless each branch is a constant of the same type and
// says nothing more, since an enum has no room for a description.
func constants(branches []json.RawMessage) (kind string, values []json.RawMessage) {
	for _, raw := range branches {
		branch := parseObject(raw)
		value, declared := branch.get("const"), branch.text("type")
		actual := scalarType(value)
		if declared == "number" && actual == "integer" {
			actual = declared
		}
		branch.remove("const", "type")
		if len(branch) > 0 || actual == "" || declared != "" && declared != actual || kind != "" && kind != actual {
			return "", nil
		}
		kind, values = actual, append(values, value)
	}
	return kind, values
}

func scalarType(value json.RawMessage) string {
	switch {
	case jsonrpc.IsNull(value) || jsonrpc.IsObject(value) || jsonrpc.IsArray(value):
		return ""
	case value[0] == '"':
		return "string"
	case value[0] == 't' || value[0] == 'f':
		return "boolean"
	case bytes.ContainsAny(value, ".eE"):
		return "number"
	}
	return "integer"
}

// splitTypes turns a list of types into one type or a union, and reports whether
// several are allowed.
func splitTypes(o *object) (many bool) {
	if !jsonrpc.IsArray(o.get("type")) {
		return false
	}
	var names []string
	for element := range jsonrpc.Elements(o.get("type")) {
		if name, _ := jsonrpc.String(element); isTypeName(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if i := slices.Index(names, "null"); i >= 0 && len(names) > 1 {
		names = slices.Delete(names, i, i+1)
		setNullable(o)
	}
	if len(names) == 1 {
		o.set("type", jsonrpc.Quote(names[0]))
		return false
	}
	o.remove("type")
	if len(names) > 1 && !o.has("anyOf") {
		var union []json.RawMessage
		for _, name := range names {
			branch := object{{"type", jsonrpc.Quote(name)}}
			if items := o.get("items"); name == "array" && items != nil {
				// Some providers refuse an array whose items are not beside it.
				branch.set("items", items)
				o.remove("items")
			}
			union = append(union, branch.encode())
		}
		o.set("anyOf", jsonrpc.Array(union...))
	}
	return len(names) > 1
}

// completeObject gives an object schema its type and properties, and requires only
// what it declares.
func completeObject(o *object) {
	if !o.has("type") && o.has("properties") {
		o.set("type", jsonrpc.Quote("object"))
	}
	if o.text("type") != "object" {
		return
	}
	if !o.has("properties") {
		o.set("properties", json.RawMessage("{}"))
	}
	declared := parseObject(o.get("properties")).keys()
	o.set("required", mapElements(o.get("required"), func(element json.RawMessage) json.RawMessage {
		if name, _ := jsonrpc.String(element); !declared[name] {
			return nil
		}
		return element
	}))
}

// outline returns what stands for a schema that is not shown in full.
func outline(o object) object {
	var short object
	for _, key := range []string{"type", "description"} {
		if o.text(key) != "" {
			short.set(key, o.get(key))
		}
	}
	switch short.text("type") {
	case "object":
		short.set("properties", json.RawMessage("{}"))
	case "array":
		short.set("items", json.RawMessage("{}"))
	}
	return short
}
