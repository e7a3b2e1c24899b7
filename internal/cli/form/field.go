package form

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A field decides what one answer means.
type field struct{ params.Param }

// several reports whether the field takes any number of its choices.
func (f field) several() bool { return f.Type.Items != nil && len(f.Type.Items.Choices) > 0 }

func (f field) choices() []params.Choice {
	if f.several() {
		return f.Type.Items.Choices
	}
	return f.Type.Choices
}

// hint says what to type, and what Enter alone does.
func (f field) hint() string {
	kind := f.Type.String()
	switch format := jsonrpc.GetString(f.Schema, "format"); {
	case f.several():
		kind = "choose any, with commas between"
	case len(f.choices()) > 0:
		kind = "choose one"
	case f.Type.Allows("boolean"):
		kind = "y or n"
	case format != "":
		kind = format
	}
	switch {
	case f.Default != nil:
		return fmt.Sprintf("%s; default %s", kind, plain(f.Default))
	case f.Required:
		return kind
	default:
		return kind + "; optional"
	}
}

// read returns the value of an answer, or nil for a field that is left out.
func (f field) read(line string) (value json.RawMessage, err error) {
	switch {
	case strings.TrimSpace(line) == "" && f.Required && f.Default == nil:
		return nil, errors.New("an answer is required")
	case strings.TrimSpace(line) == "":
		return f.Default, nil
	case f.several():
		value, err = f.chooseSeveral(line)
	case len(f.choices()) > 0:
		value, err = f.choose(line)
	default:
		value, err = f.Type.Read(line)
	}
	if err != nil {
		return nil, err
	}
	return value, f.check(value)
}

// choose takes a choice as it is shown, its value, or else its number.
func (f field) choose(word string) (json.RawMessage, error) {
	word = strings.TrimSpace(word)
	choices := f.choices()
	for _, choice := range choices {
		if word == plain(choice.Value) || word != "" && word == choice.Title {
			return choice.Value, nil
		}
	}
	if n, err := strconv.Atoi(word); err == nil && n >= 1 && n <= len(choices) {
		return choices[n-1].Value, nil
	}
	return nil, fmt.Errorf("choose from 1 to %d", len(choices))
}

func (f field) chooseSeveral(line string) (json.RawMessage, error) {
	var values []json.RawMessage
	for word := range strings.SplitSeq(line, ",") {
		value, err := f.choose(word)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return json.Marshal(values)
}

// check holds a value to the field's bounds. A schema that cannot be understood
// leaves that to the server.
func (f field) check(value json.RawMessage) error {
	var schema jsonschema.Schema
	var instance any
	if json.Unmarshal(f.Schema, &schema) != nil || json.Unmarshal(value, &instance) != nil {
		return nil
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil
	}
	if err := resolved.Validate(instance); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return nil
}

// plain returns a value as a person would write it.
func plain(value json.RawMessage) string {
	if s, ok := jsonrpc.String(value); ok {
		return s
	}
	return string(value)
}
