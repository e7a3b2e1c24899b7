// Package schema reads JSON Schema as raw bytes, which must be valid JSON but need
// not be a valid schema. It knows which keywords hold subschemas, and offers three
// ways through them: [Walk] visits what is written, [Rewrite] replaces the subschemas
// of one keyword, and [Node.Expand] finds the schemas that apply to one value.
// It never fetches another document.
package schema

import (
	"encoding/json"
	"strconv"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A shape is how a keyword's value holds subschemas.
type shape uint8

const (
	none shape = iota
	single
	list
	singleOrList
	byName
)

func shapeOf(keyword string) shape {
	switch keyword {
	case "not", "if", "then", "else", "contains", "propertyNames", "contentSchema",
		"additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems":
		return single
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return list
	case "items":
		return singleOrList
	case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
		return byName
	}
	return none
}

// A Keyword is one member of a schema.
type Keyword struct {
	Name  string
	Value json.RawMessage
	// Schema has the keyword, and Path holds the keys and indexes that lead to it from
	// the root. Path is valid only during the visit.
	Schema json.RawMessage
	Path   []string
}

// Walk visits the keywords of a schema in order, and after each, if visit returns
// true, those of the subschemas in its value. It follows no reference, and no path
// longer than maxPath. A list that stands in place of a schema is entered too.
func Walk(root json.RawMessage, maxPath int, visit func(Keyword) (descend bool)) {
	var walk func(schema json.RawMessage, path []string)
	walk = func(schema json.RawMessage, path []string) {
		if len(path) > maxPath {
			return
		}
		i := 0
		for element := range jsonrpc.Elements(schema) {
			walk(element, append(path, strconv.Itoa(i)))
			i++
		}
		for name, value := range jsonrpc.Members(schema) {
			switch descend, shape := visit(Keyword{name, value, schema, path}), shapeOf(name); {
			case !descend || shape == none:
			case shape == byName:
				for key, subschema := range jsonrpc.Members(value) {
					walk(subschema, append(path, name, key))
				}
			default:
				walk(value, append(path, name))
			}
		}
	}
	walk(root, nil)
}

// Rewrite returns a keyword's value with each subschema replaced by what edit returns.
// Data, such as a default or an enum, is returned as it is. The result is nil if the
// keyword takes a map or a list of subschemas, and the value is not a valid one.
func Rewrite(keyword string, value json.RawMessage, edit func(subschema json.RawMessage) json.RawMessage) json.RawMessage {
	switch shape := shapeOf(keyword); {
	case shape == none:
		return value
	case shape == byName && !jsonrpc.IsObject(value), shape == list && jsonrpc.IsEmpty(value):
		return nil
	case shape == byName:
		members := jsonrpc.ParseObject(value)
		for i, m := range members {
			members[i].Value = edit(m.Value)
		}
		return members.Encode()
	case shape == list, shape == singleOrList && jsonrpc.IsArray(value):
		return jsonrpc.MapElements(value, edit)
	}
	return edit(value)
}
