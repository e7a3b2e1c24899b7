package search

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

func tool(server, name, description, schema string) messages.Tool {
	return messages.Tool{
		Name: server + "__" + name, Server: server, Original: name, Description: description,
		InputSchema: []byte(schema), Raw: fmt.Appendf(nil, `{"name":"%s__%s","n":9007199254740993}`, server, name),
	}
}

func sample() *Index {
	return New([]messages.Tool{
		tool("git", "listBranches", "Lists branches. Also shows their commits.", `{"properties":{"repo":{},"remote":{}},"required":["repo"]}`),
		tool("git", "commit", "Records staged changes.", `{"properties":{"message":{"description":"what was done"}}}`),
		tool("db", "drop-table", "", `{"properties":{"mode":{"enum":["cascade"]}}}`),
		tool("db", "tenki", "天気を調べる", `{}`),
	})
}

func TestRank(t *testing.T) {
	for query, want := range map[string][]string{
		"commits":         {"git__commit", "git__listBranches"}, // a name outweighs a description
		"listing BRANCH":  {"git__listBranches"},
		"remove a table":  {"db__drop-table"},
		"erase":           {"db__drop-table"},
		"cascade":         {"db__drop-table"},
		"天気":              {"db__tenki"},
		"the of and":      nil,
		"db__tenki":       {"db__tenki", "db__drop-table"},
		"nothing similar": nil,
	} {
		if got := names(sample().Rank(query)); !slices.Equal(got, want) {
			t.Errorf("%q finds %v, want %v", query, got, want)
		}
	}
}

func TestFormsOfAWordMeet(t *testing.T) {
	for _, forms := range []string{"create creates creating created", "entity entities", "run running runs", "add added adds", "copy copied copies", "address addresses"} {
		if stems := slices.Compact(terms(forms)); len(stems) != 1 {
			t.Errorf("%s: %v", forms, stems)
		}
	}
}

func TestAnswers(t *testing.T) {
	x := sample()
	for _, c := range []struct {
		answer          func(json.RawMessage) (string, error)
		arguments, want string
	}{
		{x.Search, `{"query":"branches"}`, "git__listBranches(repo, remote?): Lists branches."},
		{x.Search, `{"query":"commit","limit":1}`, "git__commit(message?): Records staged changes.\n(1 more)"},
		{x.Search, `{}`, "Servers, and how many tools each has: db (2), git (2)"},
		{x.Search, `{"server":"db","limit":1e300}`, "db__drop-table(mode?)\ndb__tenki(): 天気を調べる"},
		{x.Search, `{"query":"commit","server":"db"}`, "No tool matches."},
		{x.Search, `{"server":"x"}`, `error: no server named "x"`},
		{x.Search, `{"query":7}`, "error: query and server must be strings"},
		{New(nil).Search, `{"query":"a"}`, "No tool matches."},
		{x.Describe, `{"name":"git__commit"}`, `{"name":"git__commit","n":9007199254740993}`},
		{x.Describe, `{"name":"git__comit"}`, `error: there is no tool "git__comit"; did you mean git__commit?`},
		{x.Describe, `{}`, `error: "name" must be`},
	} {
		got, err := c.answer([]byte(c.arguments))
		if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.arguments, got, c.want)
		}
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("readFile", "Reads a file. Fast.", `{"properties":{"path":{"enum":["a",1]}},"required":7}`, `{"query":"file","limit":0.5}`)
	f.Add("\xff", "", `[]`, `{"name":"s__a","arguments":null}`)
	f.Fuzz(func(t *testing.T, name, description, schema, arguments string) {
		if !json.Valid([]byte(schema)) || !json.Valid([]byte(arguments)) {
			return
		}
		x := New([]messages.Tool{{Name: "s__" + name, Original: name, Description: description, InputSchema: []byte(schema)}})
		if len(x.Rank("s__"+name)) != 1 {
			t.Errorf("%q is not found by its name", name)
		}
		if text, err := x.Search([]byte(arguments)); text == "" && err == nil {
			t.Errorf("%s has no answer", arguments)
		}
		if _, inner, err := Unwrap([]byte(arguments)); err == nil && !strings.Contains(arguments, string(inner)) {
			t.Errorf("%s is not a part of %s", inner, arguments)
		}
	})
}
