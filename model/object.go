package model

import (
	"encoding/json"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// An object is a JSON object that keeps its order. Its values stay encoded, which
// keeps numbers exact.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject reads a valid value, and is empty unless that is an object. Of
// duplicate keys the last value wins.
func parseObject(raw json.RawMessage) object {
	var o object
	position := map[string]int{}
	for key, value := range jsonrpc.Members(raw) {
		if i, ok := position[key]; ok {
			o[i].value = value
			continue
		}
		position[key] = len(o)
		o = append(o, member{key, value})
	}
	return o
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) has(key string) bool { return o.index(key) >= 0 }

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].value
	}
	return nil
}

// text returns a member, or nothing unless it is a string.
func (o object) text(key string) string {
	s, _ := jsonrpc.String(o.get(key))
	return s
}

func (o *object) set(key string, value json.RawMessage) {
	if i := o.index(key); i >= 0 {
		(*o)[i].value = value
		return
	}
	*o = append(*o, member{key, value})
}

func (o *object) remove(keys ...string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return slices.Contains(keys, m.key) })
}

// fill adds the members of other that o lacks.
func (o *object) fill(other object) {
	present := o.keys()
	for _, m := range other {
		if !present[m.key] {
			*o = append(*o, m)
		}
	}
}

func (o object) keys() map[string]bool {
	keys := make(map[string]bool, len(o))
	for _, m := range o {
		keys[m.key] = true
	}
	return keys
}

func (o object) encode() json.RawMessage {
	out := json.RawMessage("{")
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(jsonrpc.AppendQuote(out, m.key), ':')
		out = append(out, m.value...)
	}
	return append(out, '}')
}

func mapElements(list json.RawMessage, f func(json.RawMessage) json.RawMessage) json.RawMessage {
	var elements []json.RawMessage
	for element := range jsonrpc.Elements(list) {
		if element = f(element); element != nil {
			elements = append(elements, element)
		}
	}
	return jsonrpc.Array(elements...)
}
