package utility

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestRequest(t *testing.T) {
	r, err := Request(catalog.ReadResource, []byte(` {"uri":"a:b"}`))
	if err != nil || r.Method != messages.ReadResource || r.Name != "a:b" || r.Arguments != nil {
		t.Errorf("got %+v, %v", r, err)
	}
	r, err = Request(catalog.GetPrompt, []byte(`{"name":"p","arguments":{"z":"x","n":18446744073709551615,"gone":null,"l":["a"]}}`))
	if err != nil || r.Method != messages.GetPrompt || r.Name != "p" || string(r.Arguments) != `{"z":"x","n":"18446744073709551615","l":"[\"a\"]"}` {
		t.Errorf("got %+v with %s, %v", r, r.Arguments, err)
	}
}

func TestRequestSaysWhatIsWrong(t *testing.T) {
	for _, tc := range []struct {
		u          catalog.Utility
		args, want string
	}{
		{catalog.ReadResource, ``, `"uri"`},
		{catalog.ReadResource, `{"uri":1}`, `"uri"`},
		{catalog.ReadResource, `{"uri":`, "not a JSON object"},
		{catalog.GetPrompt, `null`, `"name"`},
		{catalog.GetPrompt, `{"name":"p","arguments":[]}`, "must be an object"},
		{catalog.ListPrompts, `{}`, "needs no request"},
	} {
		if _, err := Request(tc.u, []byte(tc.args)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%v(%s): got %v, want %s", tc.u, tc.args, err, tc.want)
		}
	}
}

func TestResults(t *testing.T) {
	l := catalog.Parse("s", catalog.Raw{
		Resources: []json.RawMessage{[]byte(`{"uri":"a:b?c&d","name":"r\udb40\udc41","mimeType":"text/plain","size":1}`)},
		Prompts:   []json.RawMessage{[]byte(`{"name":"p","description":"d","arguments":[{"name":"a","required":true},{"name":"b"}]}`), []byte(`{"name":"q"}`)},
	})
	prompt := []byte(`{"description":"d","messages":[{"role":"user","content":{"type":"text","text":"hi"}}]}`)
	for want, raw := range map[string]json.RawMessage{
		`{"resources":[]}`:  List(catalog.ListResources, nil),
		`{"prompts":[]}`:    List(catalog.ListPrompts, nil),
		`{"messages":[]}`:   Result(catalog.GetPrompt, []byte(`{}`), ""),
		`{"result":"a\nb"}`: Result(catalog.ReadResource, []byte(`{"contents":[{"text":"a"},{"text":"b"}]}`), ""),

		`{"resources":[{"uri":"a:b?c&d","name":"r","mimeType":"text/plain"}]}`: List(catalog.ListResources, l),
		`{"messages":[{"role":"user","content":"hi"}],"description":"d"}`:      Result(catalog.GetPrompt, prompt, ""),

		`{"prompts":[{"name":"p","description":"d","arguments":[{"name":"a","required":true},{"name":"b","required":false}]},{"name":"q"}]}`: List(catalog.ListPrompts, l),
	} {
		if got := (messages.Result{Raw: raw}).Text(); got != want || !json.Valid(raw) {
			t.Errorf("got %s, want %s", raw, want)
		}
	}
}

func TestBlobIsSaved(t *testing.T) {
	dir := t.TempDir()
	raw := Result(catalog.ReadResource, []byte(`{"contents":[{"uri":"file:///a/b.pdf","blob":"aGk="}]}`), dir)
	files, _ := filepath.Glob(filepath.Join(dir, "*_b.pdf"))
	if len(files) != 1 || !strings.Contains(string(raw), filepath.Base(files[0])) {
		t.Fatalf("got %s and files %q", raw, files)
	}
	if data, _ := os.ReadFile(files[0]); string(data) != "hi" {
		t.Errorf("the file holds %q", data)
	}
}
