// Package validate checks that a schema is valid, and that a value fits one. The library
// that does the second knows no meta-schema, and refuses some schemas that are valid, so
// the first is done here. Neither fetches another document.
package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

const maxDepth = 128

// Check returns what makes a schema invalid in the draft that it names, or else in both
// draft 7 and 2020-12. In doubt it returns nothing.
func Check(root json.RawMessage) (problems []string) {
	c := checker{
		document: &schema.Node{Raw: root},
		hasIDs:   bytes.Contains(root, []byte(`"$id"`)),
		dialect:  jsonrpc.GetString(root, "$schema"),
	}
	schema.Walk(root, maxDepth, func(k schema.Keyword) bool {
		if problem := c.keyword(k); problem != "" {
			problems = append(problems, fmt.Sprintf("/%s is %.60s, %s", strings.Join(append(k.Path, k.Name), "/"), k.Value, problem))
		}
		return true
	})
	return problems
}

type checker struct {
	document *schema.Node
	// hasIDs says that references may not mean what they seem to.
	hasIDs  bool
	dialect string
}

func (c checker) keyword(k schema.Keyword) (problem string) {
	v := k.Value
	want := func(ok bool, what string) string {
		if ok {
			return ""
		}
		return "and must be " + what
	}
	number, notNumber := strconv.ParseFloat(string(v), 64)
	isNumber := notNumber == nil || errors.Is(notNumber, strconv.ErrRange)
	switch k.Name {
	case "type":
		return want(schema.IsTypeName(v) || !jsonrpc.IsEmpty(v) && isSetOf(v, schema.IsTypeName),
			"one of string, number, integer, boolean, object, array and null, or a list of them")
	case "required":
		return want(isSetOf(v, isString) || strings.Contains(c.dialect, "draft-03"), "a list of different names, beside the properties")
	case "enum":
		return want(jsonrpc.IsArray(v) && !jsonrpc.IsEmpty(v), "a list of at least one value")
	case "examples":
		return want(jsonrpc.IsArray(v), "a list")
	case "minimum", "maximum":
		return want(isNumber, "a number")
	case "exclusiveMinimum", "exclusiveMaximum":
		return want(isNumber || isBool(v) && strings.Contains(c.dialect, "draft-04"), "a number")
	case "multipleOf":
		return want(isNumber && number > 0, "a number above 0")
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		return want(isNumber && number >= 0 && (number > 1<<53 || number == float64(int64(number))), "a whole number from 0")
	case "uniqueItems", "readOnly", "writeOnly", "deprecated":
		return want(isBool(v), "true or false")
	case "title", "description", "format", "$schema", "$id", "$comment":
		return want(isString(v), "a string")
	case "pattern":
		pattern, ok := jsonrpc.String(v)
		return want(ok && mayBeRegexp(pattern), "a regular expression")
	case "$ref":
		ref, ok := jsonrpc.String(v)
		return want(ok && (c.hasIDs || !strings.HasPrefix(ref, "#/") || ref == "#/" || c.document.Resolve(ref) != nil), "a reference to something in the schema")
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		ok := jsonrpc.IsObject(v)
		for _, member := range jsonrpc.Members(v) {
			ok = ok && isSchema(member)
		}
		return want(ok, "an object whose values are schemas")
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return want(isSchemas(v) && !jsonrpc.IsEmpty(v), "a list of at least one schema")
	case "items":
		return want(isSchema(v) || isSchemas(v) && !strings.Contains(c.dialect, "2020-12"), "a schema")
	case "not", "if", "then", "else", "contains", "propertyNames", "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems":
		return want(isSchema(v), "a schema")
	}
	return ""
}

// mayBeRegexp is false only for mistakes that ECMAScript shares with Go, which lacks
// lookarounds, backreferences and some escapes.
func mayBeRegexp(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	bad, ok := errors.AsType[*syntax.Error](err)
	shared := []syntax.ErrorCode{
		syntax.ErrMissingBracket, syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingRepeatArgument, syntax.ErrTrailingBackslash,
	}
	// ECMAScript reads these two as whole classes.
	return !ok || !slices.Contains(shared, bad.Code) || strings.Contains(pattern, "[]") || strings.Contains(pattern, "[^]")
}

func isString(v json.RawMessage) bool { return schema.TypeOf(v) == "string" }
func isBool(v json.RawMessage) bool   { return schema.TypeOf(v) == "boolean" }
func isSchema(v json.RawMessage) bool { return jsonrpc.IsObject(v) || isBool(v) }

func isSchemas(v json.RawMessage) bool {
	return jsonrpc.IsArray(v) && !slices.ContainsFunc(slices.Collect(jsonrpc.Elements(v)), func(e json.RawMessage) bool { return !isSchema(e) })
}

func isSetOf(v json.RawMessage, fits func(json.RawMessage) bool) bool {
	seen := map[string]bool{}
	for e := range jsonrpc.Elements(v) {
		if !fits(e) || seen[string(e)] {
			return false
		}
		seen[string(e)] = true
	}
	return jsonrpc.IsArray(v)
}
