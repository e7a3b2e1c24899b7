package catalog

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// editMembers replaces each value of an object by what edit returns, and removes
// it for nil. It returns the same bytes if nothing changes, and nil for what is
// not an object.
func editMembers(object json.RawMessage, edit func(key string, value json.RawMessage) json.RawMessage) json.RawMessage {
	if !jsonrpc.IsObject(object) {
		return nil
	}
	type member struct {
		key   string
		value json.RawMessage
	}
	kept := make([]member, 0, 8)
	changed := false
	for key, value := range jsonrpc.Members(object) {
		edited := edit(key, value)
		changed = changed || !same(edited, value)
		if edited != nil {
			kept = append(kept, member{key, edited})
		}
	}
	if !changed {
		return object
	}
	parts := make([][]byte, len(kept))
	for i, m := range kept {
		parts[i] = slices.Concat(jsonrpc.Quote(m.key), []byte(":"), m.value)
	}
	return enclose("{", parts, "}")
}

// editElements is editMembers for an array.
func editElements(array json.RawMessage, edit func(json.RawMessage) json.RawMessage) json.RawMessage {
	if !jsonrpc.IsArray(array) {
		return nil
	}
	kept := make([][]byte, 0, 8)
	changed := false
	for value := range jsonrpc.Elements(array) {
		edited := edit(value)
		changed = changed || !same(edited, value)
		if edited != nil {
			kept = append(kept, edited)
		}
	}
	if !changed {
		return array
	}
	return enclose("[", kept, "]")
}

func enclose(left string, parts [][]byte, right string) json.RawMessage {
	return slices.Concat([]byte(left), bytes.Join(parts, []byte(",")), []byte(right))
}

func keepIf(v json.RawMessage, ok bool) json.RawMessage {
	if !ok {
		return nil
	}
	return v
}

func isString(v []byte) bool { return len(v) > 0 && v[0] == '"' }
func isTrue(v []byte) bool   { return string(v) == "true" }
func isBool(v []byte) bool   { return isTrue(v) || string(v) == "false" }

// isEmpty reports whether an object or an array holds nothing.
func isEmpty(v []byte) bool { return len(bytes.TrimSpace(v[1:])) == 1 }

func isTypeName(v json.RawMessage) bool {
	return isOneOf(v, "string", "number", "integer", "boolean", "array", "object", "null")
}

func isOneOf(v json.RawMessage, choices ...string) bool {
	s, ok := jsonrpc.String(v)
	return ok && slices.Contains(choices, s)
}
