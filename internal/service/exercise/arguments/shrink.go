package arguments

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A predicate reports whether a value still causes the failure.
type predicate func(json.RawMessage) bool

// Shrink returns the smallest arguments that it finds for which fails is still true.
// They are as harmless as those that it was given.
func (m *Maker) Shrink(args json.RawMessage, fails func(json.RawMessage) bool) json.RawMessage {
	if !jsonrpc.IsObject(args) {
		return args
	}
	known := map[string]bool{string(args): true}
	return m.shrink("", args, func(smaller json.RawMessage) bool {
		if _, tried := known[string(smaller)]; !tried {
			known[string(smaller)] = fails(smaller)
		}
		return known[string(smaller)]
	})
}

func (m *Maker) shrink(name string, value json.RawMessage, fails predicate) json.RawMessage {
	if role := (shape{name: name}).role(); role == process || role == port {
		return value
	}
	if text, ok := jsonrpc.String(value); ok {
		return jsonrpc.Quote(m.shrinkText(text, func(text string) bool { return fails(jsonrpc.Quote(text)) }))
	}
	n, notNumber := strconv.ParseFloat(string(value), 64)
	switch {
	case jsonrpc.IsObject(value):
		for key := range jsonrpc.Members(value) {
			if without := jsonrpc.Set(value, key, nil); fails(without) {
				value = without
			}
		}
		for key, member := range jsonrpc.Members(value) {
			value = jsonrpc.Set(value, key, m.shrink(key, member, func(v json.RawMessage) bool { return fails(jsonrpc.Set(value, key, v)) }))
		}
	case jsonrpc.IsArray(value):
		const mostShrunk = 4
		elements := shortest(slices.Collect(jsonrpc.Elements(value)), func(part []json.RawMessage) bool { return fails(jsonrpc.Array(part...)) })
		for i := 0; i < len(elements) && len(elements) <= mostShrunk; i++ {
			elements[i] = m.shrink(name, elements[i], func(v json.RawMessage) bool {
				return fails(jsonrpc.Array(slices.Replace(slices.Clone(elements), i, i+1, v)...))
			})
		}
		return jsonrpc.Array(elements...)
	case notNumber == nil && n == math.Trunc(n):
		signed := func(size int) json.RawMessage {
			return strconv.AppendInt(nil, int64(math.Copysign(float64(size), n)), 10)
		}
		size := int(min(math.Abs(n), math.MaxInt/2))
		if found := smallest(size, func(size int) bool { return fails(signed(size)) }); found < size {
			return signed(found)
		}
	}
	return value
}

// shrinkText keeps the part of a text that makes it harmless.
func (m *Maker) shrinkText(text string, fails func(string) bool) string {
	var before, after string
	switch at := strings.Index(text, reservedDomain); {
	case strings.HasPrefix(text, m.scratch.prefix()):
		before = m.scratch.prefix()
	case strings.HasSuffix(text, reservedDomain):
		after = reservedDomain
	case at >= 0:
		before = text[:at+len(reservedDomain)+1]
	case strings.ContainsAny(text, "/.") || text == reservedIPv6:
		return text
	}
	middle := []rune(text[len(before) : len(text)-len(after)])
	return before + string(shortest(middle, func(part []rune) bool { return fails(before + string(part) + after) })) + after
}

// shortest cuts a failing sequence at its end, and then at its start.
func shortest[T any](all []T, fails func([]T) bool) []T {
	all = all[:smallest(len(all), func(n int) bool { return fails(all[:n]) })]
	if len(all) < 2 || !fails(all[1:]) {
		return all
	}
	return all[len(all)-smallest(len(all)-1, func(n int) bool { return fails(all[len(all)-n:]) }):]
}

// smallest returns the least size from 0 that fails, given one that does. It works upwards
// and tries round numbers first, since a size that fails costs a restart.
func smallest(failing int, fails func(int) bool) int {
	passing := -1
	try := func(n int) {
		switch {
		case n <= passing || n >= failing:
		case fails(n):
			failing = n
		default:
			passing = n
		}
	}
	try(0)
	for n := 1; n < failing && n < math.MaxInt/10; n *= 10 {
		try(n)
	}
	try(passing + 1)
	for n := 2; n < failing && n < math.MaxInt/2; n *= 2 {
		try(n)
	}
	try(passing + 1)
	try(failing - 1)
	for failing-passing > 1 {
		try(passing + (failing-passing)/2)
	}
	return failing
}
