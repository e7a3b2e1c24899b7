package jsonrpc_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

var seeds = []string{
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a\\","b":"\"}"}}`,
	` { "id" : "x" , "result" : [ 1 , { } ] , "\u0069d" : 2 } `,
	`{"id":1,"id":null,"error":null,"ID":3}`, "{\"\xff\":1}",
	`{}`, `[1,"]",[]]`, `[]`, `"s"`, `-1e5`, ``, `{"id":1,}`, `{,"id":1}`, `{"id":01}`, `{"id":1}}`, `{"a":"\ud800"}`, `{"a":"\u12"}`,
}

// FuzzAgreesWithEncodingJSON holds every reader to the standard library's view.
func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, parseErr := jsonrpc.Parse(data, 0)
		members, elements := maps.Collect(jsonrpc.Members(data)), slices.Collect(jsonrpc.Elements(data))
		valid := json.Valid(data)
		if err := jsonrpc.Validate(data, 0); valid != (err == nil) || !valid && parseErr == nil {
			t.Fatalf("valid = %t, but Validate = %v and Parse = %v", valid, err, parseErr)
		}
		var array []json.RawMessage
		if json.Unmarshal(data, &array) == nil && len(array)+len(elements) > 0 && !reflect.DeepEqual(elements, array) {
			t.Errorf("Elements = %q, want %q", elements, array)
		}
		var object map[string]json.RawMessage
		if json.Unmarshal(data, &object) != nil || object == nil {
			return
		}
		if !reflect.DeepEqual(members, object) || !bytes.Equal(m.ID, object["id"]) || !bytes.Equal(jsonrpc.Get(data, "id"), m.ID) {
			t.Errorf("Members = %q and ID = %s, want %q", members, m.ID, object)
		}
		for _, value := range []json.RawMessage{[]byte("7"), nil} {
			object["id"] = value
			if value == nil {
				delete(object, "id")
			}
			var got map[string]json.RawMessage
			if set := jsonrpc.Set(data, "id", value); json.Unmarshal(set, &got) != nil || !reflect.DeepEqual(got, object) {
				t.Errorf("Set(%s) = %s", value, set)
			}
		}
	})
}

func TestParseKeepsWhatItCanOfABadMessage(t *testing.T) {
	for text, want := range map[string]struct {
		err error
		id  string
	}{
		`{"id":4,"result":{"a":`:   {jsonrpc.ErrSyntax, "4"},
		`{"id":x,"result":{}}`:     {jsonrpc.ErrSyntax, ""},
		`{"id":4,"result":[[[]]]}`: {jsonrpc.ErrTooDeep, "4"},
		`{"id":4,"result":[[]]}`:   {nil, "4"},
		`{"id":4,"method":1}`:      {jsonrpc.ErrNotMessage, "4"},
		`[]`:                       {jsonrpc.ErrNotMessage, ""},
	} {
		if m, err := jsonrpc.Parse([]byte(text), 3); !errors.Is(err, want.err) || string(m.ID) != want.id {
			t.Errorf("Parse(%s) = id %s, %v; want %v", text, m.ID, err, want)
		}
	}
	deep := strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20)
	if err := jsonrpc.Validate([]byte(deep), 0); !errors.Is(err, jsonrpc.ErrTooDeep) {
		t.Errorf("without a limit: %v", err)
	}
}

func TestSetKeepsOtherBytes(t *testing.T) {
	for _, tt := range [][3]string{
		{`{ "k" : 1.0 , "b":1e999 }`, `2`, `{ "k" : 2 , "b":1e999 }`},
		{`{"k":1,"b":2,"\u006b":3}`, `4`, `{"k":4,"b":2}`},
		{`{"k":1,"k":2,"b":3}`, ``, `{"b":3}`},
		{`{"b":1}`, `2`, `{"b":1,"k":2}`},
		{``, `2`, `{"k":2}`},
	} {
		var value json.RawMessage
		if tt[1] != "" {
			value = []byte(tt[1])
		}
		if got := jsonrpc.Set([]byte(tt[0]), "k", value); string(got) != tt[2] {
			t.Errorf("Set(%s, %s) = %s, want %s", tt[0], tt[1], got, tt[2])
		}
	}
}

func TestAppend(t *testing.T) {
	id, flat := []byte(`"a"`), []byte("{\r\n}")
	jsonrpc.Flatten(flat)
	for want, got := range map[string][]byte{
		`"id":"a","method":"m","params":{  }}`:                      jsonrpc.AppendRequest(nil, id, "m", flat),
		`"method":"m"}`:                                             jsonrpc.AppendNotification(nil, "m", nil),
		`"id":"a","result":{}}`:                                     jsonrpc.AppendResult(nil, id, nil),
		`"id":"a","result":"a"}`:                                    jsonrpc.AppendResult(nil, id, id),
		`"id":null,"error":{"code":-1,"message":"<\n","data":"a"}}`: jsonrpc.AppendError(nil, nil, -1, "<\n", id),
	} {
		if string(got) != `{"jsonrpc":"2.0",`+want {
			t.Errorf("got %s, want ...%s", got, want)
		}
	}
}

func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"", "plain", "\"\\\x00é\u2028", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		quoted := jsonrpc.Quote(s)
		if got, ok := jsonrpc.String(quoted); !ok || !json.Valid(quoted) || got != string([]rune(s)) {
			t.Errorf("%q came back from %s as %q", s, quoted, got)
		}
	})
}

func TestReadingACallDoesNotAllocate(t *testing.T) {
	call := []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{}}}`)
	if n := testing.AllocsPerRun(10, func() {
		if m, err := jsonrpc.Parse(call, 10); err != nil || jsonrpc.Get(m.Params, "name") == nil {
			t.Error("no name: ", err)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkParse(b *testing.B) {
	for name, body := range map[string]string{
		"text":  `"` + strings.Repeat("x", 1<<20) + `"`,
		"lines": `"` + strings.Repeat(strings.Repeat("x", 62)+`\n`, 1<<14) + `"`,
		"dense": `[` + strings.Repeat(`{"key":"value","n":12},`, 45000) + `1]`,
	} {
		data := []byte(`{"result":{"a":` + body + `},"id":1}`)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := jsonrpc.Parse(data, 10); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
