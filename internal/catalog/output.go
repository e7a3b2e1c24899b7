package catalog

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonpointer"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// mendOutputSchema removes a schema rather than guess its meaning, since clients
// hold results to it.
func mendOutputSchema(schema json.RawMessage, modern bool) json.RawMessage {
	// Only modern results may be of any type.
	if !jsonrpc.IsObject(schema) || !modern && jsonrpc.GetString(schema, "type") != "object" {
		return nil
	}
	if jsonrpc.GetString(schema, "type") == "object" {
		schema = editMembers(schema, mendRootKeyword)
	}
	c := compiler{root: &jsonpointer.Node{Raw: schema}, hasIDs: bytes.Contains(schema, []byte(`"$id"`))}
	return keepIf(schema, c.accepts(schema, maxScanDepth))
}

// A compiler finds the usual faults on which the TypeScript SDK throws when it
// compiles the output schemas of a list. In doubt it accepts.
type compiler struct {
	root   *jsonpointer.Node
	hasIDs bool // an $id changes what references mean
}

func (c compiler) accepts(schema json.RawMessage, depth int) bool {
	if depth == 0 {
		return true
	}
	for element := range jsonrpc.Elements(schema) {
		if !c.accepts(element, depth-1) {
			return false
		}
	}
	typed, nullable := false, false
	for key, v := range jsonrpc.Members(schema) {
		typed, nullable = typed || key == "type", nullable || key == "nullable"
		if !c.acceptsKeyword(key, v, depth-1) {
			return false
		}
	}
	return typed || !nullable
}

func (c compiler) acceptsKeyword(key string, v json.RawMessage, depth int) bool {
	switch key {
	case "$ref":
		ref, _ := jsonrpc.String(v)
		return c.hasIDs || !strings.HasPrefix(ref, "#/") || ref == "#/" || c.root.Resolve(ref) != nil
	case "type":
		for name := range jsonrpc.Elements(v) {
			if !isTypeName(name) {
				return false
			}
		}
		return jsonrpc.IsArray(v) || isTypeName(v)
	case "required":
		return jsonrpc.IsArray(v)
	case "enum":
		return jsonrpc.IsArray(v) && !isEmpty(v)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems":
		return v[0] == '-' || '0' <= v[0] && v[0] <= '9'
	case "properties", "patternProperties", "$defs", "definitions":
		for _, schema := range jsonrpc.Members(v) {
			if !c.accepts(schema, depth) {
				return false
			}
		}
	case "items", "additionalProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains":
		return c.accepts(v, depth)
	}
	return true
}
