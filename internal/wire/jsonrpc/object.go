package jsonrpc

import (
	"bytes"
	"encoding/json"
	"slices"
)

// An Object is a JSON object being edited. It keeps its order, and its values stay
// encoded, which keeps numbers exact. To change one key of a message and keep every
// other byte, use [Set].
type Object []Member

// A Member is a key with its encoded value.
type Member struct {
	Key   string
	Value json.RawMessage
}

// ParseObject reads a valid value, and is empty unless that is an object. A
// duplicate key keeps its first position and its last value.
func ParseObject(raw json.RawMessage) Object {
	var o Object
	position := map[string]int{}
	for key, value := range Members(raw) {
		if i, ok := position[key]; ok {
			o[i].Value = value
			continue
		}
		position[key] = len(o)
		o = append(o, Member{key, value})
	}
	return o
}

// Index returns the position of key, or -1.
func (o Object) Index(key string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Key == key })
}

// Has reports whether key is present, even as null.
func (o Object) Has(key string) bool { return o.Index(key) >= 0 }

// Get returns the value of key, or nil.
func (o Object) Get(key string) json.RawMessage {
	if i := o.Index(key); i >= 0 {
		return o[i].Value
	}
	return nil
}

// GetString returns the value of key if it is a string, or "".
func (o Object) GetString(key string) string {
	s, _ := String(o.Get(key))
	return s
}

// Keys returns the set of keys.
func (o Object) Keys() map[string]bool {
	keys := make(map[string]bool, len(o))
	for _, m := range o {
		keys[m.Key] = true
	}
	return keys
}

// Set replaces the value of key, or adds it at the end.
func (o *Object) Set(key string, value json.RawMessage) {
	if i := o.Index(key); i >= 0 {
		(*o)[i].Value = value
		return
	}
	*o = append(*o, Member{key, value})
}

// Delete removes the keys.
func (o *Object) Delete(keys ...string) {
	*o = slices.DeleteFunc(*o, func(m Member) bool { return slices.Contains(keys, m.Key) })
}

// Fill adds the members of other that o lacks.
func (o *Object) Fill(other Object) {
	present := o.Keys()
	for _, m := range other {
		if !present[m.Key] {
			*o = append(*o, m)
		}
	}
}

// Encode returns the object as JSON, without the members whose value is nil.
func (o Object) Encode() json.RawMessage {
	out := json.RawMessage("{")
	for _, m := range o {
		if m.Value == nil {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(AppendQuote(out, m.Key), ':'), m.Value...)
	}
	return append(out, '}')
}

// MapMembers replaces each value of a valid object, duplicates included, by what
// edit returns, and removes it for nil. It returns the same bytes if nothing
// changes, and nil for what is not an object.
func MapMembers(object json.RawMessage, edit func(key string, value json.RawMessage) json.RawMessage) json.RawMessage {
	if !IsObject(object) {
		return nil
	}
	members, changed := make(Object, 0, 8), false
	for key, value := range Members(object) {
		edited := edit(key, value)
		changed = changed || !bytes.Equal(edited, value)
		members = append(members, Member{key, edited})
	}
	if !changed {
		return object
	}
	return members.Encode()
}

// MapElements is [MapMembers] for an array.
func MapElements(array json.RawMessage, edit func(json.RawMessage) json.RawMessage) json.RawMessage {
	if !IsArray(array) {
		return nil
	}
	kept, changed := make([]json.RawMessage, 0, 8), false
	for value := range Elements(array) {
		edited := edit(value)
		changed = changed || !bytes.Equal(edited, value)
		if edited != nil {
			kept = append(kept, edited)
		}
	}
	if !changed {
		return array
	}
	return Array(kept...)
}
