package arguments

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

const maxChoices = 8

// A shape is one of the things that a schema allows, with its references followed.
type shape struct {
	// Object has the keywords of all the parts.
	jsonrpc.Object
	parts []jsonrpc.Object
	// name is that of the nearest property, and kind one of JSON Schema's types.
	name, kind string
}

// shapes returns at least one shape for a value that must fit all the schemas. Null comes last.
func (m *Maker) shapes(name string, schemas ...json.RawMessage) (all []shape) {
	parts := slices.Collect(m.document.Expand(schemas, "allOf"))
	all = m.branch(name, parts, parts, 0)
	slices.SortStableFunc(all, func(a, b shape) int { return isNull(a) - isNull(b) })
	return all[:min(len(all), maxChoices)]
}

func isNull(s shape) int {
	if s.kind == "null" {
		return 1
	}
	return 0
}

// branch returns a shape for each alternative that the latest of the parts offer.
func (m *Maker) branch(name string, parts, latest []jsonrpc.Object, depth int) (all []shape) {
	for _, part := range latest {
		for _, keyword := range []string{"anyOf", "oneOf"} {
			for alternative := range jsonrpc.Elements(part.Get(keyword)) {
				if depth < 3 && len(all) < maxChoices {
					more := slices.Collect(m.document.Expand([]json.RawMessage{alternative}, "allOf"))
					all = append(all, m.branch(name, slices.Concat(more, parts), more, depth+1)...)
				}
			}
		}
	}
	if len(all) > 0 {
		return all
	}
	s := shape{parts: parts, name: name}
	for _, part := range parts {
		s.Fill(part)
	}
	for _, kind := range s.kinds() {
		s.kind = kind
		all = append(all, s)
	}
	return all
}

func (s shape) kinds() (kinds []string) {
	for _, name := range append(slices.Collect(jsonrpc.Elements(s.Get("type"))), s.Get("type")) {
		if kind, ok := jsonrpc.String(name); ok && schema.IsTypeName(name) {
			kinds = append(kinds, kind)
		}
	}
	switch {
	case len(kinds) > 0:
		return kinds
	case s.Has("properties"):
		return []string{"object"}
	case s.Has("items"):
		return []string{"array"}
	case s.Has("minimum") || s.Has("maximum"):
		return []string{"number"}
	default:
		return []string{"string"}
	}
}

func (s shape) numeric() bool { return s.kind == "integer" || s.kind == "number" }

// listed returns the only values that are allowed, if there are such.
func (s shape) listed() []json.RawMessage {
	if s.Has("const") {
		return []json.RawMessage{s.Get("const")}
	}
	return slices.Collect(jsonrpc.Elements(s.Get("enum")))
}

func (s shape) number(keyword string) (float64, bool) {
	n, err := strconv.ParseFloat(string(s.Get(keyword)), 64)
	if err != nil {
		return 0, false
	}
	return n, true
}

// bounds returns the least and the greatest number that is allowed, which may be infinite.
func (s shape) bounds() (lo, hi float64) {
	lo, hi = math.Inf(-1), math.Inf(1)
	const hair = 0.001
	if n, ok := s.number("minimum"); ok {
		lo = n
	}
	if n, ok := s.number("exclusiveMinimum"); ok {
		lo = max(lo, n+hair)
	}
	if n, ok := s.number("maximum"); ok {
		hi = n
	}
	if n, ok := s.number("exclusiveMaximum"); ok {
		hi = min(hi, n-hair)
	}
	if s.kind == "integer" {
		return math.Ceil(lo), math.Floor(hi)
	}
	return lo, hi
}

// unlimited is a length that nothing here reaches.
const unlimited = 1 << 21

func (s shape) lengths(least, most string) (lo, hi int) {
	clamp := func(n float64) int { return int(max(min(n, unlimited), 0)) }
	n, _ := s.number(least)
	if limit, ok := s.number(most); ok {
		return clamp(n), clamp(limit)
	}
	return clamp(n), unlimited
}

type property struct {
	name     string
	shapes   []shape
	required bool
}

func (m *Maker) properties(s shape) (all []property) {
	var names, required []string
	schemas := map[string][]json.RawMessage{}
	for _, part := range s.parts {
		for name, sub := range jsonrpc.Members(part.Get("properties")) {
			names, schemas[name] = append(names, name), append(schemas[name], sub)
		}
		for element := range jsonrpc.Elements(part.Get("required")) {
			name, _ := jsonrpc.String(element)
			required = append(required, name)
		}
	}
	seen := map[string]bool{}
	for _, name := range slices.Concat(names, required) {
		if !seen[name] {
			seen[name], all = true, append(all, property{name, m.shapes(name, schemas[name]...), slices.Contains(required, name)})
		}
	}
	return all
}

func (s shape) tuple() []json.RawMessage {
	return slices.AppendSeq(slices.Collect(jsonrpc.Elements(s.Get("prefixItems"))), jsonrpc.Elements(s.Get("items")))
}

// item returns the shapes of an array's element, which its description is about too.
func (m *Maker) item(s shape, i int) []shape {
	item := s.Get("items")
	if tuple := s.tuple(); i < len(tuple) {
		item = tuple[i]
	}
	return m.shapes(s.name, item, jsonrpc.Set([]byte("{}"), "description", s.Get("description")))
}
