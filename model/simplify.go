package model

import (
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

func setNullable(o *jsonrpc.Object) { o.Set("nullable", json.RawMessage("true")) }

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
func collapseNullable(o jsonrpc.Object) (jsonrpc.Object, bool) {
	for _, key := range []string{"anyOf", "oneOf"} {
		if others, nulls := branches(o.Get(key)); nulls > 0 && len(others) == 1 && jsonrpc.IsObject(others[0]) {
			branch := jsonrpc.ParseObject(others[0])
			setNullable(&branch)
			o.Delete(key)
			branch.Fill(o)
			return branch, true
		}
	}
	return nil, false
}

// collapseConstants turns a union of constants of one type into an enum.
func collapseConstants(o *jsonrpc.Object) {
	for _, key := range []string{"anyOf", "oneOf"} {
		others, nulls := branches(o.Get(key))
		kind, values := constants(others)
		if kind == "" || nulls > 1 {
			continue
		}
		o.Delete(key)
		o.Set("type", jsonrpc.Quote(kind))
		o.Set("enum", jsonrpc.Array(values...))
		if nulls == 1 {
			setNullable(o)
		}
	}
}

// constants returns no kind unless each branch is a constant of the same type and
// says nothing more, since an enum has no room for a description.
func constants(branches []json.RawMessage) (kind string, values []json.RawMessage) {
	for _, raw := range branches {
		branch := jsonrpc.ParseObject(raw)
		value, declared := branch.Get("const"), branch.GetString("type")
		actual := schema.TypeOf(value)
		if declared == "number" && actual == "integer" {
			actual = declared
		}
		branch.Delete("const", "type")
		if len(branch) > 0 || !isScalar(actual) || declared != "" && declared != actual || kind != "" && kind != actual {
			return "", nil
		}
		kind, values = actual, append(values, value)
	}
	return kind, values
}

func isScalar(kind string) bool { return kind != "null" && kind != "object" && kind != "array" }

// splitTypes turns a list of types into one type or a union, and reports whether
// several are allowed.
func splitTypes(o *jsonrpc.Object) (many bool) {
	if !jsonrpc.IsArray(o.Get("type")) {
		return false
	}
	var names []string
	for element := range jsonrpc.Elements(o.Get("type")) {
		if name, _ := jsonrpc.String(element); schema.IsTypeName(element) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if i := slices.Index(names, "null"); i >= 0 && len(names) > 1 {
		names = slices.Delete(names, i, i+1)
		setNullable(o)
	}
	if len(names) == 1 {
		o.Set("type", jsonrpc.Quote(names[0]))
		return false
	}
	o.Delete("type")
	if len(names) > 1 && !o.Has("anyOf") {
		var union []json.RawMessage
		for _, name := range names {
			branch := jsonrpc.Object{{Key: "type", Value: jsonrpc.Quote(name)}}
			if items := o.Get("items"); name == "array" && items != nil {
				// Some providers refuse an array whose items are not beside it.
				branch.Set("items", items)
				o.Delete("items")
			}
			union = append(union, branch.Encode())
		}
		o.Set("anyOf", jsonrpc.Array(union...))
	}
	return len(names) > 1
}

// completeObject gives an object schema its type and properties, and requires only
// what it declares.
func completeObject(o *jsonrpc.Object) {
	if !o.Has("type") && o.Has("properties") {
		o.Set("type", jsonrpc.Quote("object"))
	}
	if o.GetString("type") != "object" {
		return
	}
	if !o.Has("properties") {
		o.Set("properties", json.RawMessage("{}"))
	}
	declared := jsonrpc.ParseObject(o.Get("properties")).Keys()
	required := slices.DeleteFunc(slices.Collect(jsonrpc.Elements(o.Get("required"))), func(element json.RawMessage) bool {
		name, _ := jsonrpc.String(element)
		return !declared[name]
	})
	o.Set("required", jsonrpc.Array(required...))
}

// summary returns what stands for a schema that is not shown in full.
func summary(o jsonrpc.Object) jsonrpc.Object {
	var short jsonrpc.Object
	for _, key := range []string{"type", "description"} {
		if o.GetString(key) != "" {
			short.Set(key, o.Get(key))
		}
	}
	switch short.GetString("type") {
	case "object":
		short.Set("properties", json.RawMessage("{}"))
	case "array":
		short.Set("items", json.RawMessage("{}"))
	}
	return short
}
