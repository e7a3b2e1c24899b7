package gateway_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// However a client spells its params, the tool that was authorised is the tool that
// runs. The server's tool "params" answers with the bytes that it was sent, and its
// tool "effect" is filtered out.
func FuzzNameSplicing(f *testing.F) {
	for i, seed := range []string{
		`{"name":"s__params","arguments":{"name":"effect","n":12345678901234567890}}`,
		`{"name":"s__effect","name":"s__params"}`,
		`{"name":"s__params","name":"s__effect"}`,
		`{"name":"s__params","Name":"effect","NAME":"effect"}`,
		`{"n\u0061me":"s__p\u0061rams","N\u0061me":"effect"}`,
		`{"name":"s__params","n\u0061me":null}`,
		`{"name":"s__params","arguments":{"a":1},"argument\u017f":{"a":2},"Arguments":{"a":3}}`,
		`{"name":"s__params","arguments":{"a":1},"arguments":null}`,
		`{"name":"s__params","x\",\"name":"effect","_meta":{"x\"},\"name":"effect"},"_META":1}`,
		"{\"name\":\"s__params\",\"na\xffme\":\"effect\",\"arguments\":{\"a\":\r\"\xff\"}}",
	} {
		f.Add([]byte(seed), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, params []byte, modernServer bool) {
		var sent map[string]json.RawMessage
		if json.Unmarshal(params, &sent) != nil || bytes.ContainsRune(params, '\n') {
			return
		}
		synctest.Test(t, func(t *testing.T) {
			b := server("s", legacy)
			if modernServer {
				b = server("s", modern)
			}
			b.Script.Tools, b.Server.Tools.Include = []string{"params", "effect"}, []string{"params"}
			r := newRig(t, b)
			reply := r.join(kind{"stream", legacy}).once("tools/call", string(params))

			var name string
			_ = json.Unmarshal(sent["name"], &name) // what is no string names nothing
			calls := r.count("s", faults.Called)
			if calls != r.count("s", faults.Called, "params") || calls > 0 && name != "s__params" {
				t.Fatalf("%q ran %v", params, r.servers["s"].Ledger().Of(faults.Called))
			}
			switch {
			case calls > 0:
				checkSpliced(t, sent["arguments"], []byte(reply.Get("result.content.0.text").Str))
			case name == "s__params" && sent["arguments"] == nil && sent["_meta"] == nil && sent["requestState"] == nil:
				t.Errorf("%q was refused: %s", params, reply.Raw)
			}
		})
	})
}

// checkSpliced requires that any decoder finds the same name and arguments, whether
// it takes the first of a key or the last, and whether or not it folds case.
func checkSpliced(t *testing.T, arguments, written []byte) {
	t.Helper()
	if arguments == nil || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	if !utf8.Valid(written) || !json.Valid(written) {
		t.Fatalf("the server got %q", written)
	}
	want := map[string]string{
		"name":      `"params"`,
		"arguments": strings.ToValidUTF8(strings.ReplaceAll(string(arguments), "\r", " "), "\uFFFD"),
	}
	found := map[string]int{}
	members := json.NewDecoder(bytes.NewReader(written))
	for _, _ = members.Token(); members.More(); {
		token, _ := members.Token()
		key, _ := token.(string)
		var value json.RawMessage
		if err := members.Decode(&value); err != nil {
			t.Fatal(err)
		}
		for reserved, text := range want {
			if strings.EqualFold(key, reserved) {
				found[reserved]++
				equal(t, key+"="+string(value), reserved+"="+text)
			}
		}
	}
	if found["name"] != 1 || found["arguments"] != 1 {
		t.Errorf("the server got %s", written)
	}
}
