package exercise

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

func TestCheckResult(t *testing.T) {
	block := func(text string) string { return `{"content":[{"type":"text","text":""},` + text + `]}` }
	for result, want := range map[string]string{
		`{"content":[],"isError":null,"structuredContent":{}}`:        "",
		block(`{"type":"audio","data":"YQ==","mimeType":"audio/x"}`):  "",
		block(`{"type":"resource","resource":{"uri":"a","blob":""}}`): "",
		`{"structuredContent":{}}`:                                    "content is not a list",
		`{"content":"hi"}`:                                            "content is not a list",
		`{"content":[],"isError":"true"}`:                             "isError is not a JSON boolean",
		`{"content":[],"structuredContent":[]}`:                       "structuredContent is not a JSON object",
		block(`{"type":"text","text":5}`):                             "content[1] has no string for text",
		block(`{"type":"json"}`):                                      `content[1] has the unknown type "json"`,
		block(`{"type":"resource","resource":{"uri":"a"}}`):           "content[1] has no string for resource.text",
		block(`{"type":"image","data":"data:,a","mimeType":"a/b"}`):   "content[1] has data that is not base64",
	} {
		if got := checkResult([]byte(result), false); got != want {
			t.Errorf("%s: got %q, want %q", result, got, want)
		}
	}
}

func TestCheckEnvelope(t *testing.T) {
	for message, want := range map[string]bool{
		`{"jsonrpc":"2.0","id":1,"result":{}}`:                         false,
		`{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":""}}`:    false,
		`{"id":1,"result":{}}`:                                         true,
		`{"jsonrpc":"2.0","id":1,"error":{"code":"E","message":"no"}}`: true,
		`{"jsonrpc":"2.0","id":1,"error":"no"}`:                        true,
	} {
		m, _ := jsonrpc.Scan([]byte(message))
		if _, got := checkEnvelope(m); got != want {
			t.Errorf("%s: got %v", message, got)
		}
	}
}

func TestIsolate(t *testing.T) {
	var history []step
	for name := range strings.SplitSeq("abcdefghij", "") {
		history = append(history, step{args: []json.RawMessage{[]byte(name)}})
	}
	names := func(steps []step) (text string) {
		for _, s := range steps {
			text += string(s.args[0])
		}
		return text
	}
	needs := func(letters ...string) func(string) bool {
		return func(text string) bool {
			return !slices.ContainsFunc(letters, func(letter string) bool { return !strings.Contains(text, letter) })
		}
	}
	for want, fails := range map[string]func(string) bool{
		"j": needs("j"), "a": needs("a"), "d": needs("d"), "cj": needs("c", "j"), "bf": needs("b", "f"),
		"abcd": func(text string) bool { return len(text) >= 4 },
	} {
		s := newSearch(0, time.Hour, func(steps []step) bool { return fails(names(steps)) })
		if got, repeats := s.isolate(history); names(got) != want || !repeats {
			t.Errorf("got %s and %v, want %s", names(got), repeats, want)
		}
	}
	if _, repeats := newSearch(0, time.Hour, func([]step) bool { return false }).isolate(history); repeats {
		t.Error("what never fails repeats")
	}
}

func TestBlockedFor(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct{ sent, took, want time.Duration }{
		"no ping":                 {0, 0, 0},
		"answered at once":        {100 * ms, ms, 0},
		"answered late":           {100 * ms, 700 * ms, 0},
		"answered with the call":  {100 * ms, 901 * ms, 900 * ms},
		"sent late":               {300 * ms, 701 * ms, 700 * ms},
		"sent after the call end": {1200 * ms, 800 * ms, 0},
	} {
		if got := blockedFor(tc.sent, tc.took, time.Second); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestTooFewRepeats(t *testing.T) {
	tools := []*tool{{fewRepeats: 18}, {}, {fewRepeats: 9}}
	for i, name := range []string{"a", "b", "c"} {
		tools[i].Original = name
	}
	if got, want := tooFewRepeats(tools), "a leak of memory in a, c: there was time for at most 18 repeated calls"; got != want {
		t.Errorf("got %q", got)
	}
	if got := tooFewRepeats(tools[1:2]); got != "" {
		t.Errorf("got %q of a tool that had enough", got)
	}
}
