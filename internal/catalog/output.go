package catalog

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

// repairOutputSchema removes a schema rather than guess its meaning, since clients
// validate results against it.
func repairOutputSchema(root json.RawMessage, modern bool) json.RawMessage {
	// Only modern results may be of any type.
	if !jsonrpc.IsObject(root) || !modern && jsonrpc.GetString(root, "type") != "object" {
		return nil
	}
	if jsonrpc.GetString(root, "type") == "object" {
		root = jsonrpc.MapMembers(root, repairRootKeyword)
	}
	return keepIf(root, compiles(root))
}

// compiles looks for the usual faults on which the TypeScript SDK throws when it
// compiles the output schemas of a list. In doubt it reports true.
func compiles(root json.RawMessage) bool {
	document := &schema.Node{Raw: root}
	hasIDs := bytes.Contains(root, []byte(`"$id"`)) // an $id changes what references mean
	// Each schema is searched for its type once, however often it repeats "nullable".
	searched := map[*byte]bool{}
	ok := true
	schema.Walk(root, 2*maxScanDepth, func(k schema.Keyword) (descend bool) {
		switch v := k.Value; k.Name {
		case "$ref":
			ref, _ := jsonrpc.String(v)
			ok = ok && (hasIDs || !strings.HasPrefix(ref, "#/") || ref == "#/" || document.Resolve(ref) != nil)
		case "type":
			ok = ok && (jsonrpc.IsArray(v) || schema.IsTypeName(v))
			for name := range jsonrpc.Elements(v) {
				ok = ok && schema.IsTypeName(name)
			}
		case "nullable":
			ok = ok && (searched[&k.Schema[0]] || jsonrpc.Get(k.Schema, "type") != nil)
			searched[&k.Schema[0]] = true
		case "required":
			ok = ok && jsonrpc.IsArray(v)
		case "enum":
			ok = ok && jsonrpc.IsArray(v) && !jsonrpc.IsEmpty(v)
		case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems":
			ok = ok && (schema.TypeOf(v) == "integer" || schema.TypeOf(v) == "number")
		case "properties", "patternProperties", "$defs", "definitions",
			"items", "additionalProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains":
			return ok
		}
		return false
	})
	return ok
}
