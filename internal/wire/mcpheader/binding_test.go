package mcpheader_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"net/textproto"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

// Whatever the schema and the arguments, the headers that a client mirrors cross the
// wire, pass the server's check, and hold what encoding/json finds in the arguments.
func FuzzBindings(f *testing.F) {
	const schema = `{"properties":{"a":{"type":"string","x-mcp-header":"A"},
		"o":{"properties":{"n":{"type":"integer","x-mcp-he\u0061der":"n"}}}}}`
	for _, arguments := range []string{
		`{"a":"x","o":{"n":1e3}}`, `{"a":" \r\nX: y"}`, `{"a":"","\u0061":"=?base64?YQ==?="}`,
		`{"a":null,"o":{"n":9007199254740993}}`, `{"a":"\ud800","o":[]}`, "{\"a\":\"\xff\"}",
	} {
		f.Add([]byte(schema), []byte(arguments))
	}
	f.Add([]byte(`{"items":[{"type":"string","x-mcp-header":"a:\r\n"}]}`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, schema, arguments []byte) {
		if !json.Valid(schema) || !json.Valid(arguments) {
			return
		}
		bindings, err := mcpheader.Bindings(schema)
		if err != nil {
			return
		}
		sent, wire := http.Header{}, &bytes.Buffer{}
		mcpheader.Mirror(sent, bindings, arguments)
		_ = sent.Write(wire) // a Buffer takes everything
		wire.WriteString("\r\n")
		read, err := textproto.NewReader(bufio.NewReader(wire)).ReadMIMEHeader()
		if err != nil || len(read) != len(sent) {
			t.Fatalf("%q arrived as %q (%v)", sent, read, err)
		}
		received := http.Header(read)
		if err := mcpheader.Check(received, bindings, arguments); err != nil {
			t.Fatalf("%q: %v", received, err)
		}
		for _, b := range bindings {
			value := json.RawMessage(arguments)
			for _, key := range b.Path {
				var members map[string]json.RawMessage
				_ = json.Unmarshal(value, &members) // what is no object has none
				value = members[key]
			}
			var text *string
			if json.Unmarshal(value, &text) == nil && text != nil && mcpheader.Match(received, b.Header, *text) != nil {
				t.Errorf("%s is %q, and the argument %q", b.Header, received[b.Header], *text)
			}
			forged := received.Clone()
			forged.Set(b.Header, "x"+received.Get(b.Header))
			if !strings.HasPrefix(b.Header, mcpheader.ParamPrefix) || mcpheader.Check(forged, bindings, arguments) == nil {
				t.Errorf("%q passes for %s", forged, arguments)
			}
		}
	})
}
