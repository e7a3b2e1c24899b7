package mcpheader

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

const (
	annotation     = "x-mcp-header"
	maxSafeInteger = 1<<53 - 1
)

// A Binding mirrors one argument into a header.
type Binding struct {
	// Header is the whole name, in canonical form.
	Header string
	// Path leads from the arguments object to the value.
	Path []string
}

// Bindings returns what a valid input schema asks to have mirrored, or why an
// annotation in it breaks the rules. A schema without any costs one search.
func Bindings(root json.RawMessage) (found []Binding, err error) {
	if !bytes.Contains(root, []byte(annotation)) && !bytes.Contains(root, []byte(`\u00`)) {
		return nil, nil
	}
	schema.Walk(root, math.MaxInt, func(k schema.Keyword) (descend bool) {
		if k.Name == annotation && err == nil {
			found, err = appendBinding(found, k)
		}
		return err == nil
	})
	return found, err
}

func appendBinding(found []Binding, k schema.Keyword) ([]Binding, error) {
	name, _ := jsonrpc.String(k.Value)
	kind := jsonrpc.GetString(k.Schema, "type")
	b := Binding{Header: http.CanonicalHeaderKey(ParamPrefix + name), Path: propertyPath(k.Path)}
	var fault string
	switch {
	case name == "" || strings.ContainsFunc(name, notToken):
		fault = "is not an HTTP token"
	case b.Path == nil:
		fault = `is not on a property reached through "properties" alone`
	case kind != "string" && kind != "integer" && kind != "boolean":
		fault = "is not on a string, an integer or a boolean"
	case slices.ContainsFunc(found, func(other Binding) bool { return other.Header == b.Header }):
		fault = "is used twice"
	default:
		return append(found, b), nil
	}
	return nil, fmt.Errorf("%s %.64q %s", annotation, name, fault)
}

// propertyPath turns the path to a subschema into that of its argument. It is nil
// unless only "properties" leads there.
func propertyPath(path []string) (names []string) {
	for step := range slices.Chunk(path, 2) {
		if step[0] != "properties" {
			return nil
		}
		names = append(names, step[1])
	}
	return names
}

func notToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// text returns an argument as a header's value, not yet encoded. It reports false for
// one that has no header: absent, null, or not a string, boolean or safe integer.
func text(argument json.RawMessage) (string, bool) {
	if s, ok := jsonrpc.String(argument); ok {
		return s, true
	}
	s := string(argument)
	if s == "true" || s == "false" {
		return s, true
	}
	return integer(s)
}

// integer returns the decimal form of a JSON number that is a safe integer.
func integer(number string) (string, bool) {
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || !json.Valid([]byte(number)) || n != math.Trunc(n) || math.Abs(n) > maxSafeInteger {
		return "", false
	}
	return strconv.FormatInt(int64(n), 10), true
}

// Mirror sets the headers that a client sends with these arguments.
func Mirror(h http.Header, bindings []Binding, arguments json.RawMessage) {
	for _, b := range bindings {
		if value, ok := text(jsonrpc.Lookup(arguments, b.Path...)); ok {
			h.Set(b.Header, Encode(value))
		}
	}
}

// Check reports the first header that a server finds at odds with the arguments.
func Check(h http.Header, bindings []Binding, arguments json.RawMessage) error {
	for _, b := range bindings {
		if err := check(h, b.Header, jsonrpc.Lookup(arguments, b.Path...)); err != nil {
			return err
		}
	}
	return nil
}

func check(h http.Header, header string, argument json.RawMessage) error {
	want, mirrored := text(argument)
	switch stated := h.Values(header); {
	case !mirrored && len(stated) > 0:
		return fmt.Errorf("header %s has no argument to match", header)
	case !mirrored, len(stated) == 1 && sameInteger(stated[0], string(argument)):
		return nil
	default:
		return Match(h, header, want)
	}
}

// sameInteger compares numbers by their value: 42.0 is 42.
func sameInteger(a, b string) bool {
	x, ok := integer(a)
	y, _ := integer(b)
	return ok && x == y
}

// Match reports an error unless h has the header once, and it decodes to want.
func Match(h http.Header, header, want string) error {
	values := h.Values(header)
	if len(values) == 0 {
		return fmt.Errorf("header %s is missing", header)
	}
	got, err := Decode(values[0])
	if err != nil {
		return fmt.Errorf("header %s: %w", header, err)
	}
	if got != want || len(values) > 1 {
		return fmt.Errorf("header %s does not match the body", header)
	}
	return nil
}
