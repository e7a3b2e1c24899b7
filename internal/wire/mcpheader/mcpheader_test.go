package mcpheader_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

func FuzzValueSurvivesAHeader(f *testing.F) {
	for _, seed := range []string{"", "a b", " a", "a\r\nX: y", "é", "=?base64?YQ==?=", "=?base64?="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		header := mcpheader.Encode(value)
		got, err := mcpheader.Decode(strings.TrimSpace(header))
		if strings.ContainsAny(header, "\r\n\x00") || utf8.ValidString(value) && (err != nil || got != value) {
			t.Errorf("%q went as %q and came back as %q, %v", value, header, got, err)
		}
	})
}

func TestInvalidAnnotations(t *testing.T) {
	const a = `{"type":"string","x-mcp-header":"A"}`
	for properties, want := range map[string]string{
		`"p":{"type":"string","x-mcp-header":""}`:                "token",
		`"p":{"type":"string","x-mcp-header":"a b"}`:             "token",
		`"p":{"type":"number","x-mcp-header":"A"}`:               "integer",
		`"p":{"items":` + a + `}`:                                "alone",
		`"p":{"anyOf":[{"properties":{"q":` + a + `}}]}`:         "alone",
		`"p":{"$defs":{"q":` + a + `}}`:                          "alone",
		`"p":` + a + `,"q":{"type":"string","x-mcp-header":"a"}`: "twice",
	} {
		if _, err := mcpheader.Bindings([]byte(`{"properties":{` + properties + `}}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", properties, err, want)
		}
	}
}

func TestMirrorAndCheck(t *testing.T) {
	bindings, err := mcpheader.Bindings([]byte(`{"properties":{
		"x-mcp-header":{"default":{"x-mcp-header":"data"}},
		"s":{"type":"string","x-mcp-header":"s"},
		"o":{"properties":{"n":{"type":"integer","x-mcp-header":"N"},"b":{"type":"boolean","x-mcp-header":"B"}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for arguments, want := range map[string]string{
		`{"s":"é","o":{"n":4.0e1,"b":false}}`:   "map[Mcp-Param-B:[false] Mcp-Param-N:[40] Mcp-Param-S:[=?base64?w6k=?=]]",
		`{"s":null,"o":{"n":9007199254740992}}`: "map[]",
	} {
		h := http.Header{}
		mcpheader.Mirror(h, bindings, []byte(arguments))
		if err := mcpheader.Check(h, bindings, []byte(arguments)); err != nil || fmt.Sprint(h) != want {
			t.Errorf("%s gave %v, %v", arguments, h, err)
		}
	}
	for want, h := range map[string]http.Header{
		"missing":     {},
		"match":       {"Mcp-Param-S": {"a", "b"}},
		"base64":      {"Mcp-Param-S": {"=?base64?!?="}},
		"no argument": {"Mcp-Param-S": {"a"}, "Mcp-Param-N": {"1"}},
	} {
		if err := mcpheader.Check(h, bindings, []byte(`{"s":"a"}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", h, err, want)
		}
	}
}

func TestOnlyNumbersAgreeByValue(t *testing.T) {
	bindings := []mcpheader.Binding{{Header: "Mcp-Param-N", Path: []string{"n"}}}
	for _, tt := range []struct {
		argument, header string
		agree            bool
	}{
		{`42`, "42.0", true}, {`4.2e1`, "42", true}, {`42`, "42.5", false}, {`42`, "0x2Ap0", false}, {`"42"`, "42.0", false},
	} {
		err := mcpheader.Check(http.Header{"Mcp-Param-N": {tt.header}}, bindings, []byte(`{"n":`+tt.argument+`}`))
		if (err == nil) != tt.agree {
			t.Errorf("%s against %s: got %v", tt.argument, tt.header, err)
		}
	}
}
