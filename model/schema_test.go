package model_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

// TestSchema reads "schema [inline]" with a schema, and "arguments" with arguments
// for the last schema.
func TestSchema(t *testing.T) {
	var tool messages.Tool
	datadriven.RunTest(t, "testdata/schema", func(t *testing.T, d *datadriven.TestData) string {
		if d.Cmd == "arguments" {
			return string(model.Arguments(tool, []byte(d.Input)))
		}
		tool.InputSchema = []byte(d.Input)
		var opts []model.Option
		if d.HasArg("inline") {
			opts = append(opts, model.InlineRefs())
		}
		view := model.Schema(tool.InputSchema, opts...)
		if string(tool.InputSchema) != d.Input {
			t.Error("the input was modified")
		}
		return string(view)
	})
}

func TestSchemaIsBounded(t *testing.T) {
	var doubling, chain, wide []string
	for i := range 60 {
		doubling = append(doubling, fmt.Sprintf(`"%d":{"properties":{"a":{"$ref":"#/$defs/%d"},"b":{"$ref":"#/$defs/%[2]d"}}}`, i, i+1))
	}
	for i := range 2000 {
		chain = append(chain, fmt.Sprintf(`"%d":{"$ref":"#/$defs/%d"}`, i, i+1))
		wide = append(wide, fmt.Sprintf(`"p%d":{"type":"string","enum":["%s"]}`, i, strings.Repeat("x", 600)))
	}
	const refs = `{"properties":{"p0":{"$ref":"#/$defs/0"}},"$defs":{%s}}`
	for name, schema := range map[string]string{
		"doubling": fmt.Sprintf(refs, strings.Join(doubling, ",")),
		"chain":    fmt.Sprintf(refs, strings.Join(chain, ",")),
		"wide":     `{"properties":{` + strings.Join(wide, ",") + `}}`,
		"deep":     strings.Repeat(`{"properties":{"p0":`, 400) + "{}" + strings.Repeat("}}", 400),
	} {
		view := string(model.Schema([]byte(schema), model.InlineRefs()))
		if len(view) > 1<<20 || !jsontest.Get(view, "properties.p0").IsObject() || strings.Contains(view, "$ref") ||
			jsontest.Get(view, strings.Repeat("properties.p0.", 33)+"type").Exists() {
			t.Errorf("%s: got %d bytes: %.200s", name, len(view), view)
		}
	}
}

func TestArgumentsOfARecursiveUnion(t *testing.T) {
	const branch = `{"properties":{"a b":{"$ref":"#"}}}`
	tool := messages.Tool{InputSchema: []byte(`{"anyOf":[` + branch + `,` + branch + `]}`)}
	args := strings.Repeat(`{"a_b":`, 100) + "1" + strings.Repeat("}", 100)
	if got := model.Arguments(tool, []byte(args)); string(got) != strings.ReplaceAll(args, "_", " ") {
		t.Errorf("got %s", got)
	}
}

func TestToolFormats(t *testing.T) {
	tools := []messages.Tool{{Name: "a", Description: "d\U000E0041"}, {Name: "b", Server: "s", Original: "o"}}
	const schema, fallback = `{"type":"object","properties":{}}`, `"The tool \"o\" of the MCP server \"s\"."`
	for want, got := range map[string]json.RawMessage{
		`[]`: model.OpenAI(nil),
		`[{"type":"function","function":{"name":"a","description":"d","parameters":` + schema + `}}]`:                                              model.OpenAI(tools[:1]),
		`[{"name":"a","description":"d","input_schema":` + schema + `},{"name":"b","description":` + fallback + `,"input_schema":` + schema + `}]`: model.Anthropic(tools),
	} {
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// FuzzSchema checks that each view is an object schema whose keys providers accept,
// and that each key leads back to a different one.
func FuzzSchema(f *testing.F) {
	f.Add(`{"properties":{"a b":"string","a_b":{"$ref":"#"},"":{"type":["object","null"]}},"required":["a b"]}`, true)
	f.Add(`{"$ref":"#/definitions/a","definitions":{"a":{"oneOf":[{"properties":{"$x":{"anyOf":[{"const":1},{"type":"null"}]}}}]}}}`, false)
	acceptable := regexp.MustCompile(`^[\w.-]{1,64}$`)
	f.Fuzz(func(t *testing.T, schema string, inline bool) {
		var opts []model.Option
		if inline {
			opts = append(opts, model.InlineRefs())
		}
		raw := model.Schema([]byte(schema), opts...)
		var view, properties, restored map[string]json.RawMessage
		if json.Unmarshal(raw, &view) != nil || string(view["type"]) != `"object"` || json.Unmarshal(view["properties"], &properties) != nil {
			t.Fatalf("got %s", raw)
		}
		for key := range properties {
			if !acceptable.MatchString(key) {
				t.Errorf("key %q in %s", key, raw)
			}
		}
		args := model.Arguments(messages.Tool{InputSchema: []byte(schema)}, view["properties"])
		if json.Unmarshal(args, &restored) != nil || len(restored) != len(properties) {
			t.Errorf("%s became %s", view["properties"], args)
		}
	})
}
