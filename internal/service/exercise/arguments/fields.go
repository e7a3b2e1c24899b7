package arguments

import (
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const (
	maxFields = 48
	// first stands in a path for the first element of an array.
	first = "[0]"
)

// A path leads to a value in arguments.
type path []string

func (p path) get(value json.RawMessage) json.RawMessage {
	for _, key := range p {
		if key != first {
			value = jsonrpc.Get(value, key)
		} else if elements := slices.Collect(jsonrpc.Elements(value)); len(elements) > 0 {
			value = elements[0]
		} else {
			return nil
		}
	}
	return value
}

// set returns a copy of within that has a value at the path, or none for nil.
func (p path) set(within, value json.RawMessage) json.RawMessage {
	if len(p) == 0 {
		return value
	}
	inner := p[1:].set(p[:1].get(within), value)
	switch {
	case p[0] == first && inner == nil:
		return json.RawMessage("[]")
	case p[0] == first:
		rest := slices.Collect(jsonrpc.Elements(within))
		return jsonrpc.Array(append([]json.RawMessage{inner}, rest[min(len(rest), 1):]...)...)
	case jsonrpc.IsObject(within):
		return jsonrpc.Set(within, p[0], inner)
	default:
		return jsonrpc.Set([]byte("{}"), p[0], inner)
	}
}

// A field is a place in the arguments, and one of the shapes that it may have.
type field struct {
	shape
	path path
}

// fields returns the outermost fields first.
func (m *Maker) fields() []field {
	if m.known != nil {
		return m.known
	}
	var queue []field
	add := func(at path, shapes []shape) {
		for _, s := range shapes {
			if s.kind != "null" {
				queue = append(queue, field{s, slices.Clone(at)})
			}
		}
	}
	add(nil, m.shapes("", m.document.Raw))
	for i := 0; i < len(queue) && len(m.known) < maxFields; i++ {
		f := queue[i]
		if len(f.path) > 0 {
			m.known = append(m.known, f)
		}
		switch {
		case len(f.path) > optionalDepth:
		case f.kind == "array":
			add(append(f.path, first), m.item(f.shape, 0))
		case f.kind == "object":
			for _, p := range m.properties(f.shape) {
				add(append(f.path, p.name), p.shapes)
			}
		}
	}
	return m.known
}

// holder returns base, with what surrounds a nested field taken from full.
func (f field) holder(base, full json.RawMessage) json.RawMessage {
	if len(f.path) == 1 || f.path[:len(f.path)-1].get(base) != nil {
		return base
	}
	return f.path[:1].set(base, f.path[:1].get(full))
}
