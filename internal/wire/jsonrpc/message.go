// Package jsonrpc reads and writes JSON-RPC messages without decoding what they
// carry, so that a relay keeps big integers, key order and unknown fields.
//
// What it returns are slices of its input, unless a function says otherwise.
// Keys are read as encoding/json reads them into a map: escapes are decoded,
// case matters, and the last duplicate wins.
package jsonrpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	fastjson "github.com/segmentio/encoding/json"
)

// The error codes of JSON-RPC and of MCP.
const (
	CodeParseError     = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternalError  = -32603

	CodeResourceNotFound       = -32002
	CodeHeaderMismatch         = -32020
	CodeUnsupportedVersion     = -32022
	CodeURLElicitationRequired = -32042
)

// The ways in which [Parse] and [Validate] fail.
var (
	ErrSyntax     = errors.New("not valid JSON")
	ErrTooDeep    = errors.New("JSON is nested too deeply")
	ErrNotMessage = errors.New("not a JSON-RPC message")
)

// hardDepth is the depth that encoding/json refuses. It protects the stack of
// the validator, which recurses.
const hardDepth = 10000

// A Message is a request, a notification or a response. An absent member is nil,
// and so is an Error that is null.
type Message struct {
	// Raw is all of the message.
	Raw []byte
	// Version is the "jsonrpc" member.
	Version                   json.RawMessage
	ID, Params, Result, Error json.RawMessage
	Method                    string
}

// Parse validates one message and finds its members. With an error, it still
// returns the ID and Method that could be made out, and nothing else. A maxDepth
// of zero or less means 10,000, which is also the most.
func Parse(data []byte, maxDepth int) (Message, error) {
	s := scanner{data: data}
	if !s.open('{') {
		if err := Validate(data, maxDepth); err != nil {
			return Message{}, err
		}
		return Message{}, fmt.Errorf("%w: it is not an object", ErrNotMessage)
	}
	m, named := s.message()
	err := ErrSyntax
	if s.open('}') {
		err = check(data, s.deepest+1, maxDepth)
	}
	if err == nil && !named {
		err = fmt.Errorf("%w: its method is not a string", ErrNotMessage)
	}
	if err != nil {
		if Validate(m.ID, 1) != nil {
			m.ID = nil
		}
		return Message{ID: m.ID, Method: m.Method}, err
	}
	return m, nil
}

// Scan finds the members of a message that is only to be passed on. It reports false unless
// data has the outline of one object, and leaves the rest for its reader to judge.
func Scan(data []byte) (Message, bool) {
	s := scanner{data: bytes.TrimSpace(data)}
	if !s.open('{') {
		return Message{}, false
	}
	m, _ := s.message()
	return m, s.open('}') && s.pos == len(s.data)
}

// message passes the members of an open object. It reports false if the method is no string.
func (s *scanner) message() (Message, bool) {
	m := Message{Raw: s.data}
	var method []byte
	for key, value := s.member(); value != nil; key, value = s.member() {
		switch string(key) {
		case "jsonrpc":
			m.Version = value
		case "id":
			m.ID = value
		case "method":
			method = value
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			m.Error = value
		}
	}
	if IsNull(m.Error) {
		m.Error = nil
	}
	name, named := unquote(method)
	m.Method = intern(name)
	return m, named || IsNull(method)
}

// IDKey is the same for every spelling of an id or a token. That takes in a number which a
// peer has rounded, or has made a string of.
func IDKey(id json.RawMessage) string {
	if text, ok := unquote(id); ok {
		return string(text)
	}
	if len(id) > 15 || bytes.ContainsAny(id, ".eE") {
		if n, err := strconv.ParseFloat(string(id), 64); err == nil {
			return strconv.FormatFloat(n, 'f', -1, 64)
		}
	}
	return string(id)
}

// SameID reports whether two ids have one [IDKey].
func SameID(a, b json.RawMessage) bool { return bytes.Equal(a, b) || IDKey(a) == IDKey(b) }

// Validate reports whether data is one JSON value, nested at most maxDepth deep.
// Like encoding/json, it lets invalid UTF-8 pass inside strings.
func Validate(data []byte, maxDepth int) error {
	s := scanner{data: data}
	if s.value() == nil {
		return ErrSyntax
	}
	return check(data, s.deepest, maxDepth)
}

func check(data []byte, depth, maxDepth int) error {
	if maxDepth <= 0 || maxDepth > hardDepth {
		maxDepth = hardDepth
	}
	if depth > maxDepth {
		return fmt.Errorf("%w: the limit is %d levels", ErrTooDeep, maxDepth)
	}
	if !fastjson.Valid(data) {
		return ErrSyntax
	}
	return nil
}

// IsNull reports whether a value is absent or null.
func IsNull(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

// IsObject reports whether a valid value is an object.
func IsObject(raw json.RawMessage) bool {
	s := scanner{data: raw}
	return s.open('{')
}

// IsArray reports whether a valid value is an array.
func IsArray(raw json.RawMessage) bool {
	s := scanner{data: raw}
	return s.open('[')
}

// IsEmpty reports whether a valid value is an object or an array that holds nothing.
func IsEmpty(raw json.RawMessage) bool {
	s := scanner{data: raw}
	return (s.open('{') || s.open('[')) && (s.open('}') || s.open(']'))
}

// ValidObject returns data without outer space, or nil unless it is a valid object.
func ValidObject(data []byte) json.RawMessage {
	data = bytes.TrimSpace(data)
	if !IsObject(data) || Validate(data, 0) != nil {
		return nil
	}
	return data
}
