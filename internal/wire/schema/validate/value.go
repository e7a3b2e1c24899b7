package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

// A Schema checks values.
type Schema struct{ resolved *jsonschema.Resolved }

// Compile fails for a schema that is invalid, and for one that cannot be applied here.
func Compile(root json.RawMessage) (*Schema, error) {
	if problems := Check(root); len(problems) > 0 {
		return nil, errors.New(problems[0])
	}
	if refersToItself(root) {
		return nil, errors.New("it has references that may never end")
	}
	var a adapter
	adapted := a.adapt(root)
	if a.loosened && a.negates {
		return nil, errors.New("it has a pattern or a multipleOf that cannot be checked here")
	}
	// The library knows two drafts, and each by its exact URI.
	var dialect json.RawMessage
	if named := jsonrpc.GetString(root, "$schema"); strings.Contains(named, "draft-0") || a.tuples {
		dialect = jsonrpc.Quote("http://json-schema.org/draft-07/schema#")
	}
	var s jsonschema.Schema
	if err := json.Unmarshal(jsonrpc.Set(adapted, "$schema", dialect), &s); err != nil {
		return nil, err
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		return nil, err
	}
	return &Schema{resolved}, nil
}

// libraryPath matches the steps by which the library's errors lead to their cause.
var libraryPath = lazy.Regexp(`^(validating \S+: )*validating `)

// Validate says where and why a value does not fit. In doubt it returns nil.
func (s *Schema) Validate(value json.RawMessage) (misfit error) {
	_ = task.Try(func() error { // The library panics on what it did not foresee.
		var decoded any
		if err := json.Unmarshal(value, &decoded); err != nil {
			return err
		}
		if err := s.resolved.Validate(decoded); err != nil {
			misfit = errors.New(libraryPath().ReplaceAllString(strings.ReplaceAll(err.Error(), "<invalid reflect.Value>", "null"), ""))
		}
		return nil
	})
	return misfit
}

// An adapter rewrites what the library would refuse, or would judge more harshly than clients do.
type adapter struct {
	// loosened says that a keyword was dropped. That could make a value fail if the schema negates.
	loosened, negates bool
	// tuples says that items is a list, as it was before 2020-12.
	tuples bool
}

func (a *adapter) adapt(s json.RawMessage) json.RawMessage {
	if !jsonrpc.IsObject(s) {
		return s
	}
	adapted := jsonrpc.MapMembers(s, func(keyword string, v json.RawMessage) json.RawMessage {
		switch keyword {
		case "pattern":
			pattern, _ := jsonrpc.String(v)
			if _, err := regexp.Compile(pattern); err != nil {
				a.loosened = true
				return nil
			}
		case "multipleOf":
			if schema.TypeOf(v) != "integer" { // 0.07 / 0.01 is not whole in floating point.
				a.loosened = true
				return nil
			}
		case "items":
			a.tuples = a.tuples || jsonrpc.IsArray(v)
		case "not", "oneOf", "if":
			a.negates = true
		}
		return schema.Rewrite(keyword, v, a.adapt)
	})
	// OpenAPI's keyword, which the TypeScript SDK honours.
	if kind := jsonrpc.Get(s, "type"); string(jsonrpc.Get(s, "nullable")) == "true" && isString(kind) {
		adapted = jsonrpc.Set(adapted, "type", jsonrpc.Array(kind, jsonrpc.Quote("null")))
	}
	return adapted
}

// refersToItself reports whether a schema can come back to itself without going into the
// value. The library would overflow the stack, which nothing can recover from.
func refersToItself(root json.RawMessage) (loops bool) {
	document := &schema.Node{Raw: root}
	// Where these lead depends on more than the text of the reference.
	opaque := bytes.Count(root, []byte(`"$id"`)) > 1 || bytes.Contains(root, []byte(`"$anchor"`))
	const open, done = 1, 2
	state := map[string]int{}
	var follow func(s json.RawMessage)
	follow = func(s json.RawMessage) {
		schema.Walk(s, maxDepth, func(k schema.Keyword) bool {
			switch ref, _ := jsonrpc.String(k.Value); k.Name {
			case "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies":
				return true
			case "$dynamicRef":
				loops = true
			case "$ref":
				target := document.Resolve(ref)
				loops = loops || opaque || target == nil || state[ref] == open
				if !loops && state[ref] != done {
					state[ref] = open
					follow(target.Raw)
					state[ref] = done
				}
			}
			return false
		})
	}
	schema.Walk(root, maxDepth, func(k schema.Keyword) bool {
		if k.Name == "$ref" || k.Name == "$dynamicRef" {
			follow(k.Schema)
		}
		return !loops
	})
	return loops
}
