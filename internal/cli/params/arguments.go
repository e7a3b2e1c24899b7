package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

// Arguments are what a command line gives a tool, before its schema is known.
// Their errors name keys and never values, which may be secret.
type Arguments struct {
	base  json.RawMessage
	pairs []pair
}

type pair struct {
	key, text string
	isJSON    bool
}

// ParseArguments reads a JSON object, which is nil when none was given, and the
// words key=text and key:=json that are laid over it.
func ParseArguments(object []byte, words []string) (Arguments, error) {
	args := Arguments{base: json.RawMessage("{}")}
	if object != nil {
		text, err := textfile.Decode(object)
		if err == nil {
			args.base, err = parseJSON([]byte(text))
		}
		if err != nil {
			return args, fmt.Errorf("the arguments are not JSON: %w", err)
		}
		if kind := schema.TypeOf(args.base); kind != "object" {
			return args, fmt.Errorf("the arguments must be a JSON object, and are of type %s", kind)
		}
	}
	for i, word := range words {
		key, text, found := strings.Cut(word, "=")
		key, isJSON := strings.CutSuffix(key, ":")
		p := pair{key, text, isJSON}
		if !found || p.key == "" || !utf8.ValidString(p.key) {
			return args, fmt.Errorf("argument %d must have the form key=value or key:=json; a whole JSON object goes in --args", i+1)
		}
		if p.isJSON {
			value, err := parseJSON([]byte(p.text))
			if err != nil {
				return args, fmt.Errorf("argument %q: what follows := is not JSON: %w", p.key, err)
			}
			p.text = string(value)
		}
		args.pairs = append(args.pairs, p)
	}
	return args, nil
}

func parseJSON(data []byte) (json.RawMessage, error) {
	if !utf8.Valid(data) {
		return nil, errNotUTF8
	}
	var value json.RawMessage
	err := json.Unmarshal(data, &value)
	return value, err
}

// Object returns the arguments as JSON, typed by the parameters. A repeated key
// adds to an array.
func (a Arguments) Object(list []Param) (json.RawMessage, error) {
	object, given := a.base, map[string]json.RawMessage{}
	for _, p := range a.pairs {
		var t Type
		if i := index(list, p.key); i >= 0 {
			t = list[i].Type
		}
		value, err := p.value(t, given[p.key])
		if err != nil {
			return nil, fmt.Errorf("argument %q: %w", p.key, err)
		}
		given[p.key] = value
		object = jsonrpc.Set(object, p.key, value)
	}
	return object, nil
}

// value returns the key's value once p has been added to what it had before.
func (p pair) value(t Type, before json.RawMessage) (value json.RawMessage, err error) {
	if p.isJSON {
		value = json.RawMessage(p.text)
	} else if value, err = t.Read(p.text); err != nil {
		return nil, err
	}
	switch {
	case before == nil:
		return value, nil
	case !t.Allows("array"):
		return nil, errors.New("it is given twice, and is not an array")
	default:
		return jsonrpc.Array(append(elements(before), elements(value)...)...), nil
	}
}

func elements(value json.RawMessage) []json.RawMessage {
	if schema.TypeOf(value) != "array" {
		return []json.RawMessage{value}
	}
	return slices.Collect(jsonrpc.Elements(value))
}

// Typos returns a sentence for each key that is no parameter and resembles one.
func (a Arguments) Typos(list []Param) []string {
	names := make([]string, len(list))
	for i, p := range list {
		names[i] = p.Name
	}
	var typos []string
	for _, p := range a.pairs {
		if hint := suggest.DidYouMean(p.key, names); hint != "" && index(list, p.key) < 0 {
			typos = append(typos, fmt.Sprintf("there is no parameter %q.%s", p.key, hint))
		}
	}
	return slices.Compact(typos)
}

func index(list []Param, name string) int {
	return slices.IndexFunc(list, func(p Param) bool { return p.Name == name })
}
