package jsonrpc

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
)

// A scanner finds where values end, by quotes and brackets alone. It is safe on
// any input, and right on valid input.
type scanner struct {
	data    []byte
	pos     int
	deepest int // of the values passed so far
}

func (s *scanner) space() {
	for s.pos < len(s.data) && isSpace(s.data[s.pos]) {
		s.pos++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// open passes c, if that comes next.
func (s *scanner) open(c byte) bool {
	s.space()
	if s.pos == len(s.data) || s.data[s.pos] != c {
		return false
	}
	s.pos++
	return true
}

// value passes the next value. It returns nil if there is none, or it does not end.
func (s *scanner) value() []byte {
	s.space()
	start, end := s.pos, s.pos
	if start == len(s.data) {
		return nil
	}
	switch s.data[start] {
	case '"':
		end = stringEnd(s.data, start)
	case '{', '[':
		end = s.nestedEnd(start)
	default:
		for end < len(s.data) && !endsLiteral(s.data[end]) {
			end++
		}
	}
	if end <= start {
		return nil
	}
	s.pos = end
	return s.data[start:end:end]
}

func endsLiteral(c byte) bool { return c == ',' || c == '}' || c == ']' || isSpace(c) }

// stringEnd returns the index after the string that opens at start, or -1.
func stringEnd(data []byte, start int) int {
	// Most strings are short, and end before a call of IndexByte would pay off.
	i := start + 1
	for short := min(len(data), i+16); i < short && data[i] != '\\'; i++ {
		if data[i] == '"' {
			return i + 1
		}
	}
	for ; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		escaped := false
		for j := i - 1; data[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i + 1
		}
	}
}

// nestedEnd returns the index after the object or array that opens at start, or -1.
func (s *scanner) nestedEnd(start int) int {
	data, depth := s.data, 0
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = stringEnd(data, i) - 1
			if i < 0 {
				return -1
			}
		case '{', '[':
			depth++
			s.deepest = max(s.deepest, depth)
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// member passes the next member of an open object, and returns its decoded key.
// The value is nil at the end.
func (s *scanner) member() (key, value []byte) {
	s.open(',')
	start := s.pos
	key, ok := unquote(s.value())
	if ok && s.open(':') {
		value = s.value()
	}
	if value == nil {
		s.pos = start
	}
	return key, value
}

// Cut splits data after its first value, which it does not validate. The value is
// nil if data is blank, or ends before the value does.
func Cut(data []byte) (value, rest []byte) {
	s := scanner{data: data}
	value = s.value()
	return value, data[s.pos:]
}

// Members yields the keys and values of a valid object in order, duplicates
// included. It yields nothing for any other value.
func Members(object []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		s := scanner{data: object}
		if !s.open('{') {
			return
		}
		for {
			if key, value := s.member(); value == nil || !yield(intern(key), value) {
				return
			}
		}
	}
}

// Elements yields the values of a valid array. It yields nothing for any other value.
func Elements(array []byte) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		s := scanner{data: array}
		for more := s.open('['); more; more = s.open(',') {
			if value := s.value(); value == nil || !yield(value) {
				return
			}
		}
	}
}

// VisitMembers calls visit for the members of every object in a valid value, down to
// depth levels, each before what it contains. It reads a value once for each level above it.
func VisitMembers(value []byte, depth int, visit func(key string, value json.RawMessage)) {
	if depth == 0 {
		return
	}
	for element := range Elements(value) {
		VisitMembers(element, depth-1, visit)
	}
	for key, member := range Members(value) {
		visit(key, member)
		VisitMembers(member, depth-1, visit)
	}
}

// Get returns the last value that a valid object has for key, or nil.
func Get(object []byte, key string) json.RawMessage {
	var found []byte
	s := scanner{data: object}
	if !s.open('{') {
		return nil
	}
	for k, value := s.member(); value != nil; k, value = s.member() {
		if string(k) == key {
			found = value
		}
	}
	return found
}

// Lookup follows keys down through valid objects. It returns nil if one is missing.
func Lookup(object []byte, path ...string) json.RawMessage {
	for _, key := range path {
		object = Get(object, key)
	}
	return object
}

// Set returns a copy of a valid object in which key has value, once: where it
// first stood, or else at the end. A nil value deletes the key. Other members
// keep their bytes. What is not an object counts as an empty one.
func Set(object []byte, key string, value json.RawMessage) json.RawMessage {
	s := scanner{data: object}
	if !s.open('{') {
		s = scanner{data: []byte("{}"), pos: 1}
	}
	out := slices.Grow([]byte(nil), len(s.data)+len(key)+len(value)+len(`,"":`))
	out = append(out, s.data[:s.pos]...)
	empty := len(out)
	for {
		start := s.pos
		k, old := s.member()
		if old == nil {
			s.pos = start
			break
		}
		text := s.data[start:s.pos] // with the comma before it
		if len(out) == empty && start != empty {
			_, text, _ = bytes.Cut(text, []byte(","))
		}
		switch {
		case string(k) != key:
			out = append(out, text...)
		case value != nil:
			out = append(append(out, text[:len(text)-len(old)]...), value...)
			value = nil
		}
	}
	if value != nil {
		if len(out) > empty {
			out = append(out, ',')
		}
		out = append(append(AppendQuote(out, key), ':'), value...)
	}
	return append(out, s.data[s.pos:]...)
}
