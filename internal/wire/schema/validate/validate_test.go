package validate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for schema, want := range map[string]string{
		`{"properties":{"a":{"type":"str"}}}`:           `/properties/a/type is "str"`,
		`{"properties":{"a":{"required":true}}}`:        "/properties/a/required",
		`{"items":{"minimum":"1"}}`:                     "/items/minimum",
		`{"anyOf":[{"pattern":"(a"}]}`:                  "/anyOf/0/pattern",
		`{"properties":{"a":{"$ref":"#/$defs/b"}}}`:     "$ref",
		`{"items":"string"}`:                            "must be a schema",
		`{"items":{"properties":{"a":"string"}}}`:       "values are schemas",
		`{"enum":"a"}`:                                  "a list",
		`{"oneOf":[]}`:                                  "at least one",
		`{"maxLength":-1}`:                              "whole number",
		`{"exclusiveMinimum":true}`:                     "a number",
		`{"description":null}`:                          "a string",
		`{"required":["a","a"]}`:                        "different",
		`{"$schema":"x/2020-12/schema","items":[{}]}`:   "must be a schema",
		`{"items":[{}],"x-mine":{"type":7}}`:            "",
		`{"default":{"type":7},"const":{"enum":1}}`:     "",
		`{"properties":{"type":{},"required":true}}`:    "",
		`{"pattern":"^(?=.*\\d)(?<x>a)\\1\\u0041[^]$"}`: "",
		`{"pattern":"[^]"}`:                             "",
		`{"maxLength":10.0,"maximum":1e999}`:            "",
		`{"$ref":"#/$defs/a%20b","$defs":{"a b":{}}}`:   "",
		`{"$schema":"http://json-schema.org/draft-04/schema#","minimum":1,"exclusiveMinimum":true}`: "",
	} {
		if got := strings.Join(Check([]byte(schema)), "; "); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", schema, got, want)
		}
	}
}

func TestValidate(t *testing.T) {
	const tree = `{"type":"object","properties":{"next":{"$ref":"#"},"n":{"type":"integer"}}}`
	for _, tc := range []struct{ schema, value, want string }{
		{tree, `{"next":{"n":1.0}}`, ""},
		{tree, `{"next":{"n":null}}`, `/properties/n: type: null has type "null"`},
		{`{"required":["a"]}`, `{}`, "missing properties"},
		{`{"multipleOf":0.01}`, `0.07`, ""},
		{`{"type":"string","nullable":true}`, `null`, ""},
		{`{"type":"string","pattern":"(?!a)"}`, `1`, "want"},
		{`{"items":[{"type":"string"}]}`, `[1]`, "want"},
		{`{"$schema":"http://json-schema.org/draft-07/schema","type":"string"}`, `"a"`, ""},
		{`{"$schema":"https://json-schema.org/draft/2019-09/schema","type":"string"}`, `"a"`, ""},
	} {
		s, err := Compile([]byte(tc.schema))
		if err != nil {
			t.Errorf("%s: %v", tc.schema, err)
		} else if err := s.Validate([]byte(tc.value)); (err == nil) != (tc.want == "") || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s and %s: got %v, want %q", tc.schema, tc.value, err, tc.want)
		}
	}
}

func unusable() []string {
	return []string{
		`{"$ref":"#"}`,
		`{"properties":{"x":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/b"}]},"b":{"not":{"$ref":"#/$defs/a"}}}}`,
		`{"$ref":"https://schemas.invalid/a.json"}`,
		`{"not":{"pattern":"(?!a)"}}`,
		`{"type":"str"}`,
	}
}

func TestWhatCannotBeAppliedIsRefused(t *testing.T) {
	for _, schema := range unusable() {
		if _, err := Compile([]byte(schema)); err == nil {
			t.Error(schema)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, schema := range unusable() {
		f.Add(schema, `{"x":1}`)
	}
	f.Fuzz(func(t *testing.T, schema, value string) {
		if !json.Valid([]byte(schema)) || strings.TrimSpace(schema) != schema {
			return
		}
		if s, err := Compile([]byte(schema)); err == nil {
			if err := s.Validate([]byte(value)); err != nil && !json.Valid([]byte(value)) {
				t.Errorf("%q is no value, and got %v", value, err)
			}
		}
	})
}
