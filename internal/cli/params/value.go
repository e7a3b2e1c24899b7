package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

var errNotUTF8 = errors.New("it is not UTF-8")

// Read returns the JSON value that text stands for. Digits are kept as they are
// written. What the type says nothing about is a string, and an array takes JSON
// or its one element.
func (t Type) Read(text string) (json.RawMessage, error) {
	if !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	word := strings.TrimSpace(text)
	if value := t.literal(word); value != nil {
		return value, nil
	}
	switch {
	case len(t.Kinds) == 0 || t.Allows("string"):
		return jsonrpc.Quote(text), nil
	case t.Allows("null") && word == "null":
		return json.RawMessage(word), nil
	case t.Allows("array") && !strings.HasPrefix(word, "["):
		element, err := t.element().Read(text)
		if err != nil {
			return nil, err
		}
		return jsonrpc.Array(element), nil
	case t.Allows("array") || t.Allows("object"):
		return nil, fmt.Errorf("it must be JSON of type %s", strings.Join(t.Kinds, " or "))
	}
	if value := t.loosely(word); value != nil {
		return value, nil
	}
	return nil, fmt.Errorf("it must be of type %s", t)
}

// literal returns word if it is JSON of an allowed kind, other than a string or null.
func (t Type) literal(word string) json.RawMessage {
	value := json.RawMessage(word)
	if !json.Valid(value) {
		return nil
	}
	kind := schema.TypeOf(value)
	if kind != "string" && kind != "null" && t.Allows(kind) || kind == "integer" && t.Allows("number") {
		return value
	}
	return nil
}

// loosely reads the booleans and numbers that people write and JSON does not.
func (t Type) loosely(word string) json.RawMessage {
	if t.Allows("boolean") {
		switch strings.ToLower(word) {
		case "true", "yes", "y", "on", "1":
			return json.RawMessage("true")
		case "false", "no", "n", "off", "0":
			return json.RawMessage("false")
		}
	}
	if n, ok := new(big.Int).SetString(word, 10); ok {
		return t.literal(n.String())
	}
	if f, err := strconv.ParseFloat(word, 64); err == nil && t.Allows("number") {
		return t.literal(strconv.FormatFloat(f, 'g', -1, 64))
	}
	return nil
}

func (t Type) element() Type {
	if t.Items == nil {
		return Type{}
	}
	return *t.Items
}
