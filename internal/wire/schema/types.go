package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// EmptyObject is the input schema of a tool that takes no arguments.
const EmptyObject = `{"type":"object","properties":{}}`

// IsTypeName reports whether a value is a string that the keyword "type" takes.
func IsTypeName(value json.RawMessage) bool {
	name, _ := jsonrpc.String(value)
	return slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object", "null"}, name)
}

// TypeOf returns the type of a value that has no space before it. A number is an
// integer if it is written as one, and an absent value is null.
func TypeOf(value json.RawMessage) string {
	switch {
	case jsonrpc.IsNull(value):
		return "null"
	case value[0] == '"':
		return "string"
	case value[0] == '{':
		return "object"
	case value[0] == '[':
		return "array"
	case value[0] == 't' || value[0] == 'f':
		return "boolean"
	case bytes.ContainsAny(value, ".eE"):
		return "number"
	}
	return "integer"
}
