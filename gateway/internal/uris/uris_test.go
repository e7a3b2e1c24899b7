package uris_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/uris"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func catalog() *messages.Catalog {
	reads := []byte(`{"resources":{}}`)
	return &messages.Catalog{
		Servers: []messages.Offer{{Server: "a", Prefix: "a", Capabilities: reads}, {Server: "b b", Prefix: "b_b", Capabilities: reads}},
		Resources: []messages.Resource{
			{Server: "a", URI: "x://both"}, {Server: "b b", URI: "x://both"},
			{Server: "a", URI: "x://mine"}, {Server: "a", URI: "hermes-mcp://b_b/x://both"},
		},
		Templates: []messages.Resource{
			{Server: "a", URI: "same://{id}"}, {Server: "b b", URI: "same://{key}"},
			{Server: "a", URI: "db://{table}"}, {Server: "b b", URI: "db://{table}/rows"},
			{Server: "b b", URI: "file:///{path}"},
		},
	}
}

func TestRoute(t *testing.T) {
	table := uris.NewTable(catalog(), new(uris.Links))
	for uri, want := range map[string]string{
		"x://mine":                      "x://mine [a]",
		"x://both":                      "x://both [a b b]",
		"hermes-mcp://b_b/x://both?q#f": "x://both?q#f [b b]",
		"hermes-mcp://c/x://both":       "hermes-mcp://c/x://both []",
		"same://1":                      "same://1 [a b b]",
		"db://users":                    "db://users [a]",
		"db://users/rows":               "db://users/rows [b b]",
		"db://{table}/rows":             "db://{table}/rows [b b]",
		"file:///not escaped/at all":    "file:///not escaped/at all [b b]",
		"unknown://":                    "unknown:// []",
	} {
		if own, servers := table.Route(uri); fmt.Sprint(own, " ", servers) != want {
			t.Errorf("%s: got %s %v, want %s", uri, own, servers, want)
		}
	}
}

func TestOnlyWhatIsAmbiguousIsQualified(t *testing.T) {
	table := uris.NewTable(catalog(), new(uris.Links))
	for _, c := range [][2]string{
		{table.Resource("a", "x://mine"), "x://mine"},
		{table.Resource("a", "x://both"), "hermes-mcp://a/x://both"},
		{table.Template("a", "db://{table}"), "db://{table}"},
		{table.Template("b b", "same://{key}"), "hermes-mcp://b_b/same://{key}"},
		{table.Link("a", "https://example.com/"), "https://example.com/"},
		{table.Link("b b", "https://example.com/"), "hermes-mcp://b_b/https://example.com/"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestTheOnlyReaderGetsUnknownURIs(t *testing.T) {
	c := catalog()
	c.Servers[0].Capabilities = nil
	if _, servers := uris.NewTable(c, new(uris.Links)).Route("unknown://"); !slices.Equal(servers, []string{"b b"}) {
		t.Errorf("got %v", servers)
	}
}

func leadsBack(t *testing.T, table *uris.Table, link, server, uri string) {
	t.Helper()
	if own, servers := table.Route(link); own != uri || !slices.Equal(servers, []string{server}) {
		t.Fatalf("%q of %q is linked as %q, which leads to %q of %q", uri, server, link, own, servers)
	}
}

func TestLinksOutliveTablesAndFloods(t *testing.T) {
	links := new(uris.Links)
	table := uris.NewTable(catalog(), links)
	first := table.Link("a", "n://first")
	for i := range 10100 {
		uri := fmt.Sprint("n://", i)
		leadsBack(t, table, table.Link("b b", uri), "b b", uri)
	}
	leadsBack(t, uris.NewTable(catalog(), links), first, "a", "n://first")
}

func FuzzLinksLeadBack(f *testing.F) {
	for _, seed := range []string{"x://both", "x://mine", "same://1", "db://t/rows", "new://", "hermes-mcp://b_b/x://both", "hermes-mcp://a", "{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		table := uris.NewTable(catalog(), new(uris.Links))
		a, b := table.Link("a", uri), table.Link("b b", uri)
		leadsBack(t, table, a, "a", uri)
		leadsBack(t, table, b, "b b", uri)
	})
}
