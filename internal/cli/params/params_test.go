package params_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
)

const schema = `{"type":"object","required":["s"],"properties":{
	"s":{"type":"string"},
	"i":{"type":"integer","default":3},
	"n":{"type":"number"},
	"b":{"type":"boolean"},
	"o":{"type":"object"},
	"list":{"type":"array","items":{"type":"string"}},
	"maybe":{"anyOf":[{"type":"integer"},{"type":"null"}],"default":null},
	"either":{"type":["string","integer","null"]},
	"ref":{"$ref":"#/$defs/level"},
	"levels":{"items":{"$ref":"#/$defs/level"}},
	"hinted":{"anyOf":[{"const":"auto"},{"type":"integer"}]},
	"loop":{"$ref":"#/properties/loop"},
	"tree":{"items":{"$ref":"#/properties/tree"}},
	"any":true},
	"$defs":{"level":{"enum":[1,2]}}}`

func object(base []byte, words ...string) (string, error) {
	args, err := params.ParseArguments(base, words)
	if err != nil {
		return "", err
	}
	raw, err := args.Object(params.Of(json.RawMessage(schema)))
	return string(raw), err
}

func TestSignature(t *testing.T) {
	want := `(s: string, i?: integer = 3, n?: number, b?: boolean, o?: object, list?: string[], maybe?: integer|null, ` +
		`either?: string|integer|null, ref?: 1|2, levels?: (1|2)[], hinted?: string|integer, loop?: any, tree?: any[][][][], any?: any)`
	if got := params.Signature(params.Of(json.RawMessage(schema))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWordsAreTypedByTheSchema(t *testing.T) {
	for words, want := range map[string]string{
		``:                            `{}`,
		`s=42`:                        `{"s":"42"}`,
		`s=`:                          `{"s":""}`,
		`s=a:=b`:                      `{"s":"a:=b"}`,
		`s="q"`:                       `{"s":"\"q\""}`,
		`s:=42`:                       `{"s":42}`,
		`i=123456789012345678901234`:  `{"i":123456789012345678901234}`,
		`i=+007`:                      `{"i":7}`,
		`n=1.10`:                      `{"n":1.10}`,
		`n=.5`:                        `{"n":0.5}`,
		`b=No`:                        `{"b":false}`,
		`o={"z":1,"a":2}`:             `{"o":{"z":1,"a":2}}`,
		`list=a,b`:                    `{"list":["a,b"]}`,
		`list=1 list=["x"] list:="y"`: `{"list":["1","x","y"]}`,
		`maybe=null`:                  `{"maybe":null}`,
		`either=5`:                    `{"either":5}`,
		`either=05`:                   `{"either":"05"}`,
		`either=null`:                 `{"either":"null"}`,
		`ref=2 levels=1`:              `{"ref":2,"levels":[1]}`,
		`any=1 loop=2 other=true`:     `{"any":"1","loop":"2","other":"true"}`,
	} {
		if got, err := object(nil, strings.Fields(words)...); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", words, got, err, want)
		}
	}
}

func TestBadWordsAreRefused(t *testing.T) {
	for words, want := range map[string]string{
		`secret`:        "argument 1 must have the form",
		`=secret`:       "argument 1 must have the form",
		`s:=secret`:     "is not JSON",
		`i=1.5`:         "of type integer",
		`n=NaN`:         "of type number",
		`b=secret`:      "of type boolean",
		`o=secret`:      "JSON of type object",
		`list=[secret]`: "JSON of type array",
		`s=a s=b`:       "given twice",
		"s=\xff":        "not UTF-8",
	} {
		_, err := object(nil, strings.Fields(words)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", words, err, want)
		}
	}
}

func TestWordsAreLaidOverAnObject(t *testing.T) {
	got, err := object([]byte("\ufeff"+` {"z":1e400,"list":["old"]}`+"\n"), "list=new")
	if want := `{"z":1e400,"list":["new"]}`; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, bad := range []string{"", "null", "[]", "{} {}"} {
		if got, err := object([]byte(bad)); err == nil {
			t.Errorf("%q gave %s", bad, got)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(schema, "list=a", "list:=[1]")
	f.Add(schema, "n=1e9", `o={"a":1}`)
	f.Add(`{"properties":{"a":{"items":{"$ref":"#/properties/a"}}}}`, "a=1", "a=[]")
	f.Fuzz(func(t *testing.T, schema, first, second string) {
		args, err := params.ParseArguments(nil, []string{first, second})
		if err != nil || !json.Valid([]byte(schema)) {
			return
		}
		list := params.Of(json.RawMessage(schema))
		params.Signature(list)
		if raw, err := args.Object(list); err == nil && !json.Valid(raw) {
			t.Errorf("not JSON: %s", raw)
		}
	})
}
