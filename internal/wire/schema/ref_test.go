package schema

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	const document = `{"a/b":[1,{"~1":2}],"$c":3,"%":4}`
	root := &Node{Raw: []byte(document)}
	for ref, want := range map[string]string{
		"#": document, "#/a~1b/0": "1", "#/a~1b/1/~01": "2", "#/%24c": "3", "#/%": "4",
		"": "", "#anchor": "", "other.json#/$c": "", "#/a~1b/2": "", "#/$c/x": "",
	} {
		got := ""
		if node := root.Resolve(ref); node != nil {
			got = string(node.Raw)
		}
		if got != want {
			t.Errorf("Resolve(%q) = %q, want %q", ref, got, want)
		}
	}
}

// FuzzResolve finds each value of a document where encoding/json finds it.
func FuzzResolve(f *testing.F) {
	f.Add([]byte(`{"a/b":[1,{"~1":2}],"":{"":3},"%41":4,"\u0025":5,"%":6}`), "#/a~1b/1")
	f.Add([]byte(` [[], {"0": null}] `), "#/%zz/~")
	f.Fuzz(func(t *testing.T, document []byte, anyRef string) {
		if !json.Valid(document) {
			return
		}
		root := &Node{Raw: document}
		if n := root.Resolve(anyRef); n != nil && (!json.Valid(n.Raw) || n != root.Resolve(anyRef)) {
			t.Errorf("%q leads to %q, or not always", anyRef, n.Raw)
		}
		escape := strings.NewReplacer("~", "~0", "/", "~1")
		var visit func(ref string, want json.RawMessage)
		visit = func(ref string, want json.RawMessage) {
			if strings.Count(ref, "/") > maxTokens {
				return
			}
			if n := root.Resolve(ref); n == nil || !bytes.Equal(n.Raw, want) {
				t.Fatalf("%q leads to %v, want %s", ref, n, want)
			}
			var members map[string]json.RawMessage
			var elements []json.RawMessage
			_, _ = json.Unmarshal(want, &members), json.Unmarshal(want, &elements) // it is at most one of them
			for key, value := range members {
				visit(ref+"/"+url.PathEscape(escape.Replace(key)), value)
			}
			for i, value := range elements {
				visit(ref+"/"+strconv.Itoa(i), value)
			}
		}
		visit("#", document)
	})
}
