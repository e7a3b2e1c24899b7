// Package params reads an input schema as a list of parameters, to show them as
// a signature and to type what a person writes for them. Judging the arguments is
// left to the server.
package params

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonpointer"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// References can recur and multiply, so one parameter has only so many schemas
// read, and so many arrays within each other.
const (
	maxNodes   = 256
	maxNesting = 4
)

// A Param is one property of an object schema.
type Param struct {
	Name, Title, Description string
	Required                 bool
	// Default is nil when there is none.
	Default json.RawMessage
	Type    Type
	// Schema is the property's own.
	Schema json.RawMessage
}

// A Type is what a schema allows. The zero value allows anything.
type Type struct {
	// Kinds are JSON Schema's names, such as "string".
	Kinds []string
	// Choices are the values that it lists.
	Choices []Choice
	// Items is the type of an array's elements, or nil.
	Items *Type
	// open says that values other than the Choices are allowed too.
	open bool
	// nesting counts the arrays around this type.
	nesting int
}

// A Choice is one value of an enumeration.
type Choice struct {
	Value json.RawMessage
	Title string
}

// Of returns the parameters of an object schema, in its order. The schema must
// be valid JSON, or empty.
func Of(schema json.RawMessage) []Param {
	required := map[string]bool{}
	for name := range jsonrpc.Elements(jsonrpc.Get(schema, "required")) {
		required[text(name)] = true
	}
	r := reader{root: &jsonpointer.Node{Raw: schema}}
	var list []Param
	for name, property := range jsonrpc.Members(jsonrpc.Get(schema, "properties")) {
		p := Param{
			Name: name, Required: required[name], Schema: property, Default: jsonrpc.Get(property, "default"),
			Title: text(jsonrpc.Get(property, "title")), Description: text(jsonrpc.Get(property, "description")),
		}
		r.left = maxNodes
		r.read(&p.Type, property)
		list = append(list, p)
	}
	return list
}

// OfPrompt returns the parameters in a prompt's definition, which are all strings.
func OfPrompt(definition json.RawMessage) []Param {
	var list []Param
	for argument := range jsonrpc.Elements(jsonrpc.Get(definition, "arguments")) {
		list = append(list, Param{
			Name:     text(jsonrpc.Get(argument, "name")),
			Required: string(jsonrpc.Get(argument, "required")) == "true",
			Type:     Type{Kinds: []string{"string"}},
		})
	}
	return list
}

type reader struct {
	root *jsonpointer.Node
	left int
}

// read adds what a schema allows to t.
func (r *reader) read(t *Type, schema json.RawMessage) {
	if r.left--; r.left < 0 {
		return
	}
	listed := t.readChoices(schema)
	kinds := jsonrpc.Get(schema, "type")
	for _, kind := range append(slices.Collect(jsonrpc.Elements(kinds)), kinds) {
		if name := text(kind); name != "" {
			t.allow(name)
			t.open = t.open || !listed && name != "null" && !hasBranches(schema)
		}
	}
	if items := jsonrpc.Get(schema, "items"); items != nil && t.Items == nil && t.nesting < maxNesting {
		t.allow("array")
		t.Items = &Type{nesting: t.nesting + 1}
		r.read(t.Items, items)
	}
	if ref := text(jsonrpc.Get(schema, "$ref")); ref != "" {
		if target := r.root.Resolve(ref); target != nil {
			r.read(t, target.Raw)
		}
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		for branch := range jsonrpc.Elements(jsonrpc.Get(schema, keyword)) {
			r.read(t, branch)
		}
	}
}

func hasBranches(schema json.RawMessage) bool {
	return jsonrpc.Get(schema, "oneOf") != nil || jsonrpc.Get(schema, "anyOf") != nil
}

// readChoices reports whether the schema lists its values.
func (t *Type) readChoices(schema json.RawMessage) bool {
	before := len(t.Choices)
	if value := jsonrpc.Get(schema, "const"); value != nil {
		t.Choices = append(t.Choices, Choice{value, text(jsonrpc.Get(schema, "title"))})
	}
	titles := slices.Collect(jsonrpc.Elements(jsonrpc.Get(schema, "enumNames")))
	for i, value := range slices.Collect(jsonrpc.Elements(jsonrpc.Get(schema, "enum"))) {
		choice := Choice{Value: value}
		if i < len(titles) {
			choice.Title = text(titles[i])
		}
		t.Choices = append(t.Choices, choice)
	}
	for _, choice := range t.Choices[before:] {
		t.allow(kindOf(choice.Value))
	}
	return len(t.Choices) > before
}

func (t *Type) allow(kind string) {
	if !t.Allows(kind) {
		t.Kinds = append(t.Kinds, kind)
	}
}

// Allows reports whether the type names a kind.
func (t Type) Allows(kind string) bool { return slices.Contains(t.Kinds, kind) }

// kindOf returns the kind of a valid JSON value that has no space before it.
func kindOf(value json.RawMessage) string {
	switch value[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	if strings.ContainsAny(string(value), ".eE") {
		return "number"
	}
	return "integer"
}

func text(raw json.RawMessage) string {
	s, _ := jsonrpc.String(raw)
	return s
}
