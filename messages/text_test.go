package messages_test

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestText(t *testing.T) {
	for raw, want := range map[string]string{
		``:   "",
		`{}`: "",
		`{"content":[{"text":"a"},{"type":"image"},"b",{"resource":{"text":"c"}},{"text":1},null]}`: "a\nb\nc",
		`{"content":{"text":"lone"}}`:                                          "lone",
		`{"content":"bare"}`:                                                   "bare",
		`{"contents":[{"text":""},{"blob":"AA"},{"text":"b"}]}`:                "\nb",
		`{"messages":[{"content":{"text":"a"}},{},{"content":"b"}]}`:           "a\nb",
		`{"content":[{"text":"first","text":"second"}]}`:                       "first",
		"{\"content\":[{\"text\":\"caf\xe9\\n\\ud83d\\ude00\\\\u0041\\\"\"}]}": "caf\xe9\n😀\\u0041\"",
	} {
		if got := (messages.Result{Raw: []byte(raw)}).Text(); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}
