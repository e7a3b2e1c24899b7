package schema

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestWalkVisitsSubschemasAndNoData(t *testing.T) {
	const root = `{"properties":{"const":{"items":[{"title":1}]}},"const":{"title":2},"not":{"title":3},"if":{"title":4}}`
	for maxPath, want := range map[int]string{
		4: "properties properties/const/items properties/const/items/0/title const not if if/title",
		3: "properties properties/const/items const not if if/title",
		0: "properties const not if",
	} {
		var got []string
		Walk([]byte(root), maxPath, func(k Keyword) bool {
			got = append(got, strings.Join(slices.Concat(k.Path, []string{k.Name}), "/"))
			return k.Name != "not"
		})
		if strings.Join(got, " ") != want {
			t.Errorf("up to %d: visited %q, want %q", maxPath, got, want)
		}
	}
}

func TestRewrite(t *testing.T) {
	for _, c := range []struct{ keyword, value, want string }{
		{"not", `{}`, `0`},
		{"items", `{}`, `0`},
		{"items", `[{},{}]`, `[0,0]`},
		{"anyOf", `[{}]`, `[0]`},
		{"anyOf", `[ ]`, ``},
		{"anyOf", `{"a":{}}`, ``},
		{"$defs", `{"b":{},"a":{}}`, `{"b":0,"a":0}`},
		{"$defs", `[{}]`, ``},
		{"default", `{"not":{}}`, `{"not":{}}`},
	} {
		got := Rewrite(c.keyword, []byte(c.value), func(json.RawMessage) json.RawMessage { return []byte("0") })
		if string(got) != c.want {
			t.Errorf("%s of %s: got %s, want %s", c.keyword, c.value, got, c.want)
		}
	}
}

func TestExpandFollowsEachReferenceOnce(t *testing.T) {
	root := &Node{Raw: []byte(`{"title":"root","anyOf":[{"title":"branch","$ref":"#/$defs/a"},true],"allOf":[{"title":"other"}],` +
		`"$ref":"#/$defs/a","$defs":{"a":{"title":"a","$ref":"#/$defs/a"}}}`)}
	var got []string
	for s := range root.Expand([]json.RawMessage{root.Raw}, "anyOf") {
		got = append(got, s.GetString("title"))
	}
	if want := []string{"root", "a", "branch"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
