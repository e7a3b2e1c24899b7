package catalog

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// listing offers a tool and a prompt of each name, and resources.
func listing(server string, names ...string) *Listing {
	raw := Raw{Capabilities: []byte(`{"tools":{},"resources":{},"prompts":{}}`), Resources: raws(`{"uri":"a:b","name":"r"}`)}
	for _, name := range names {
		raw.Tools = append(raw.Tools, fmt.Appendf(nil, `{"name":%s,%s}`, jsonrpc.Quote(name), fine))
	}
	raw.Prompts = raw.Tools
	return Parse(server, raw)
}

func index(style Style, servers, tools []string) *Index {
	prefixes := Prefixes(style, servers, nil)
	var parts []Part
	for _, server := range servers {
		parts = append(parts, Part{Section: NewSection(style, server, prefixes[server], config.Tools{}, listing(server, tools...), nil)})
	}
	return Merge(parts)
}

func toolNames(tools []messages.Tool) []string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}

func hash(s string) string { return fmt.Sprintf("_%x", sha256.Sum256([]byte(s)))[:9] }

func TestNames(t *testing.T) {
	long := strings.Repeat("t", 60)
	for _, tc := range []struct {
		style       Style
		server      string
		tools, want []string
	}{
		{Host, "my-server", []string{"a.b", "é"}, []string{"mcp__my_server__a_b", "mcp__my_server___"}},
		{Host, "a--b", []string{"c"}, []string{"mcp__a__b__c"}},
		{Host, "s", []string{long[:56], long}, []string{"mcp__s__" + long[:56], "mcp__s__" + long[:47] + hash("mcp__s__"+long)}},
		{Gateway, "s", []string{"t", long}, []string{"s__t", "s__" + long[:36] + hash("s__"+long)}},
		{Gateway, "s", []string{"a-b", "a_b"}, []string{"s__a_b" + hash("s\x00a-b"), "s__a_b" + hash("s\x00a_b")}},
		{Gateway, long, []string{"one"}, []string{long[:16] + hash(long) + "__one"}},
		{
			Gateway, "s", []string{"a-b", "a_b", "a_b" + hash("s\x00a-b")},
			[]string{"s__a_b" + hash("s\x00a-b\x001"), "s__a_b" + hash("s\x00a_b"), "s__a_b" + hash("s\x00a-b")},
		},
	} {
		if got := toolNames(index(tc.style, []string{tc.server}, tc.tools).Catalog().Tools); !slices.Equal(got, tc.want) {
			t.Errorf("%s %q\n got %q\nwant %q", tc.server, tc.tools, got, tc.want)
		}
	}
}

func TestPrefixes(t *testing.T) {
	type m = map[string]string
	for _, tc := range []struct{ previous, want m }{
		{nil, m{"a-b": "a_b" + hash("a-b"), "a_b": "a_b" + hash("a_b"), "a": "a"}},
		{nil, m{"a": "a", "a__b": "a_b" + hash("a__b"), "a_": "a" + hash("a_")}},
		{nil, m{"日本": "server" + hash("日本"), "中国": "server" + hash("中国")}},
		{m{"a-b": "a_b"}, m{"a-b": "a_b", "a_b": "a_b" + hash("a_b")}},
		{m{"a__b": "a__b"}, m{"a__b": "a__b", "a": "a" + hash("a")}},
		{m{"a-b": "a_b"}, m{"a_b": "a_b"}},
	} {
		if got := Prefixes(Host, slices.Collect(maps.Keys(tc.want)), tc.previous); !maps.Equal(got, tc.want) {
			t.Errorf("held %v: got %v, want %v", tc.previous, got, tc.want)
		}
	}
}

func TestNamesAreUniqueAndRoute(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "b", "_", "__", "-", "日", "read_resource", strings.Repeat("x", 17)})
	word := rapid.Map(rapid.SliceOfN(piece, 1, 5), func(pieces []string) string { return strings.Join(pieces, "") })
	words := rapid.SliceOfNDistinct(word, 1, 12, rapid.ID)
	valid := regexp.MustCompile(`^\w+$`)

	for seed := range 200 {
		style, servers, tools := Style(seed%2), words.Example(seed), words.Example(seed+1000)
		x := index(style, servers, tools)
		c := x.Catalog()
		if len(c.Tools) != len(servers)*len(tools) {
			t.Fatalf("%q with %q has %d tools", servers, tools, len(c.Tools))
		}
		slices.Reverse(servers)
		slices.Reverse(tools)
		reversed := index(style, servers, tools)
		for _, tool := range slices.Concat(c.Tools, c.Utilities) {
			if !valid.MatchString(tool.Name) || len(tool.Name) > style.limit() {
				t.Fatalf("bad name %q", tool.Name)
			}
			for _, x := range []*Index{x, reversed} {
				if got, ok := x.Tool(tool.Name); !ok || got.Server != tool.Server || got.Tool.Original != tool.Original {
					t.Fatalf("%q of %q is named %q, which leads to %+v", tool.Original, tool.Server, tool.Name, got)
				}
			}
		}
		for _, prompt := range c.Prompts {
			if got, ok := x.Prompt(prompt.Name); !ok || got.Server != prompt.Server || got.Prompt.Original != prompt.Original {
				t.Fatalf("prompt %q leads to %+v", prompt.Name, got)
			}
		}
	}
}
