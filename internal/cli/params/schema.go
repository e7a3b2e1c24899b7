// Package params reads an input schema as a list of parameters, to show them as
// a signature and to type what a person writes for them. Judging the arguments is
// left to the server.
package params

import (
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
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
func Of(root json.RawMessage) []Param {
	required := map[string]bool{}
	for name := range jsonrpc.Elements(jsonrpc.Get(root, "required")) {
		required[text(name)] = true
	}
	r := reader{root: &schema.Node{Raw: root}}
	var list []Param
	for name, property := range jsonrpc.Members(jsonrpc.Get(root, "properties")) {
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
	root *schema.Node
	left int
}

// read adds what a schema allows to t.
func (r *reader) read(t *Type, raw json.RawMessage) {
	for s := range r.root.Expand([]json.RawMessage{raw}, "anyOf", "oneOf", "allOf") {
		r.left--
		if r.left < 0 {
			return
		}
		listed := t.readChoices(s)
		for _, kind := range append(slices.Collect(jsonrpc.Elements(s.Get("type"))), s.Get("type")) {
			if name := text(kind); name != "" {
				t.allow(name)
				t.open = t.open || !listed && name != "null" && !s.Has("oneOf") && !s.Has("anyOf")
			}
		}
		if s.Has("items") && t.Items == nil && t.nesting < maxNesting {
			t.allow("array")
			t.Items = &Type{nesting: t.nesting + 1}
			r.read(t.Items, s.Get("items"))
		}
	}
}

// readChoices reports whether the schema lists its values.
func (t *Type) readChoices(s jsonrpc.Object) bool {
	before := len(t.Choices)
	if value := s.Get("const"); value != nil {
		t.Choices = append(t.Choices, Choice{value, s.GetString("title")})
	}
	titles := slices.Collect(jsonrpc.Elements(s.Get("enumNames")))
	for i, value := range slices.Collect(jsonrpc.Elements(s.Get("enum"))) {
		choice := Choice{Value: value}
		if i < len(titles) {
			choice.Title = text(titles[i])
		}
		t.Choices = append(t.Choices, choice)
	}
	for _, choice := range t.Choices[before:] {
		t.allow(schema.TypeOf(choice.Value))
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

func text(raw json.RawMessage) string {
	s, _ := jsonrpc.String(raw)
	return s
}
