// Package jsontest lets tests pick values out of JSON by a path.
package jsontest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A Value is a JSON value. The zero value is one that is absent.
type Value struct {
	// Raw is the value as it was written, and Str its text if it is a string.
	Raw, Str string
}

// Parse returns the first value in data.
func Parse[T ~string | ~[]byte](data T) Value {
	raw, _ := jsonrpc.Cut([]byte(data))
	text, _ := jsonrpc.String(raw)
	return Value{Raw: string(raw), Str: text}
}

// Get is [Parse] and then [Value.Get].
func Get[T ~string | ~[]byte](data T, path string) Value { return Parse(data).Get(path) }

// Get follows keys and indexes that are joined by dots. A negative index counts from
// the end. "#" is an array's length, "#.a" the array of each element's "a", and
// "#(a=1)" the first element whose "a" is 1.
func (v Value) Get(path string) Value {
	step, rest, more := strings.Cut(path, ".")
	next := Parse(jsonrpc.Get([]byte(v.Raw), step))
	elements := v.Array()
	switch i, err := strconv.Atoi(step); {
	case !jsonrpc.IsArray([]byte(v.Raw)):
	case step == "#" && more:
		var found [][]byte
		for _, element := range elements {
			found = append(found, []byte(element.Get(rest).Raw))
		}
		return Parse(jsonrpc.Array(slices.DeleteFunc(found, func(raw []byte) bool { return len(raw) == 0 })...))
	case step == "#":
		return Value{Raw: strconv.Itoa(len(elements))}
	case strings.HasPrefix(step, "#("):
		key, want, _ := strings.Cut(strings.Trim(step, "#()"), "=")
		if i := slices.IndexFunc(elements, func(e Value) bool { return e.Get(key).Raw == want }); i >= 0 {
			next = elements[i]
		}
	case err == nil && -len(elements) <= i && i < len(elements):
		next = elements[(i+len(elements))%len(elements)]
	}
	if more {
		return next.Get(rest)
	}
	return next
}

// String returns a string's text, or any other value as it was written.
func (v Value) String() string { return cmp.Or(v.Str, v.Raw) }

// Exists reports whether the value is present, even as null.
func (v Value) Exists() bool { return v.Raw != "" }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return jsonrpc.IsObject([]byte(v.Raw)) }

// Bool reports whether the value is true.
func (v Value) Bool() bool { return v.Raw == "true" }

// Int returns an integer, or zero for anything else.
func (v Value) Int() int64 {
	n, _ := strconv.ParseInt(v.Raw, 10, 64)
	return n
}

// Array returns the elements of an array.
func (v Value) Array() (elements []Value) {
	for element := range jsonrpc.Elements([]byte(v.Raw)) {
		elements = append(elements, Parse(element))
	}
	return elements
}

// Map returns the members of an object.
func (v Value) Map() map[string]Value {
	members := map[string]Value{}
	for key, value := range jsonrpc.Members([]byte(v.Raw)) {
		members[key] = Parse(value)
	}
	return members
}
