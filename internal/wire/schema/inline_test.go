package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestInline(t *testing.T) {
	for given, want := range map[string]string{
		`{"$defs": {}, "maximum": 1e999}`: `{"$defs": {}, "maximum": 1e999}`,
		`{"properties":{"a b":{"$ref":"#/$defs/a","title":"own"},"$ref":true},"$defs":{"a":{"$ref":"#/definitions/b"}},"definitions":{"b":{"title":"b","type":["string","null"]}}}`: `{"properties":{"a b":{"title":"own","type":["string","null"]},"$ref":true}}`,
		`{"type":"object","properties":{"next":{"$ref":"#"}},"default":{"$ref":"data"}}`:                                                                                            `{"type":"object","properties":{"next":{"type":"object"}},"default":{"$ref":"data"}}`,
		`{"$ref":"#/$defs/list","$defs":{"list":{"type":"array","items":{"$ref":"#/$defs/list"}}}}`:                                                                                 `{"type":"array","items":{"type":"array","items":{}}}`,
		`{"anyOf":[{"$ref":"https://elsewhere.test/a"},{"$ref":7}]}`:                                                                                                                `{"anyOf":[{},{}]}`,
	} {
		if got := Inline([]byte(given)); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", given, got, want)
		}
	}
}

func TestInlineIsBounded(t *testing.T) {
	var doubling []string
	for i := range 200 {
		doubling = append(doubling, fmt.Sprintf(`"%d":{"anyOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1))
	}
	got := Inline([]byte(`{"$ref":"#/$defs/0","$defs":{` + strings.Join(doubling, ",") + `}}`))
	if len(got) > MaxInlinedBytes || !json.Valid(got) || strings.Contains(string(got), "$ref") {
		t.Errorf("got %d bytes: %.200s", len(got), got)
	}
}
