package gateway

import (
	"encoding/json"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestURLInputRequired(t *testing.T) {
	const visit = `{"mode":"url","url":"https://example.com/"}`
	err := &messages.RPCError{Data: []byte(`{"elicitations":[` + visit + `]}`)}
	for capabilities, want := range map[string]string{
		`{"elicitation":{}}`:         "",
		`{"elicitation":{"url":{}}}`: `{"resultType":"input_required","inputRequests":{"1":{"method":"elicitation/create","params":` + visit + `}}}`,
	} {
		if got := urlInputRequired(err, []byte(capabilities)); string(got) != want {
			t.Errorf("%s: got %s, want %s", capabilities, got, want)
		}
	}
}

// Whatever object a server returns, its frame is one line that keeps the members.
func FuzzFrame(f *testing.F) {
	for _, seed := range []string{"{}", " {\r\n} ", `{"a":"\n"}`, "{\n\"resultType\":\"input_required\"}", `{"ttlMs":5}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, result []byte) {
		if jsonrpc.Validate(result, 100) != nil || !jsonrpc.IsObject(result) {
			return
		}
		line := modernReply("resources/read", reply{result: result}).frame(nil, []byte("1")).appendTo(nil)
		flat := append([]byte(nil), line...)
		if jsonrpc.Flatten(flat); !json.Valid(line) || string(flat) != string(line) {
			t.Fatalf("%q is framed as %q", result, line)
		}
		framed := jsonrpc.Get(line, "result")
		for key := range jsonrpc.Members(jsonrpc.Set(result, "resultType", []byte("0"))) {
			if jsonrpc.Get(framed, key) == nil {
				t.Errorf("%q lacks %q", line, key)
			}
		}
	})
}
