package jsonpointer

import "testing"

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
