package catalog

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestGlobs(t *testing.T) {
	for _, tc := range []struct{ pattern, match, miss string }{
		{"get-x", "get-x", "get_x"},
		{"get*", "get/a\nb", "Get"},
		{"*.x", "a.x", "a_x"},
		{"a?", "aé", "a"},
		{"[a-c]x", "bx", "-x"},
		{"[!a-c]x", "dx", "bx"},
		{"[^a]", "^", "b"},
		{"[]a]", "]", "b"},
		{"[!]]", "a", "]"},
		{"a[*", "a[b", "ab"},
		{"[!]*", "[!]x", "x"},
		{`a\*`, `a\b`, "a*"},
		{"a[0]", "a[0]", "a1"},
		{"[z-a]", "[z-a]", "z"},
	} {
		if matches := Matcher([]string{tc.pattern}); !matches(tc.match) || matches(tc.miss) {
			t.Errorf("%q must match %q and not %q", tc.pattern, tc.match, tc.miss)
		}
	}
}

func TestFilters(t *testing.T) {
	l := listing("s", "a-b", "a_b", "c")
	all := toolNames(NewSection(Host, "s", "s", config.Tools{}, l, nil).tools)
	for _, tc := range []struct {
		tools config.Tools
		want  []string
	}{
		{config.Tools{Include: []string{}}, nil},
		{config.Tools{Include: []string{"a-b"}, Exclude: []string{"*"}}, all[:1]},
		{config.Tools{Exclude: []string{"a?b"}}, all[2:]},
	} {
		s := NewSection(Host, "s", "s", tc.tools, l, nil)
		if got := toolNames(s.tools); !slices.Equal(got, tc.want) || s.Len() != len(tc.want) || len(s.utilities) != 4 {
			t.Errorf("%+v: got %q and %d utilities, want %q and 4", tc.tools, got, len(s.utilities), tc.want)
		}
		if _, ok := s.Tool("a_b"); ok {
			t.Errorf("%+v: a filtered tool resolves", tc.tools)
		}
		if _, ok := s.Prompt("a_b"); !ok {
			t.Errorf("%+v: a prompt is filtered", tc.tools)
		}
	}
}

func TestUtilities(t *testing.T) {
	for _, tc := range []struct {
		tools config.Tools
		l     *Listing
		want  string
	}{
		{config.Tools{}, listing("s"), "s__list_resources s__read_resource s__list_prompts s__get_prompt"},
		{config.Tools{NoResources: true}, listing("s"), "s__list_prompts s__get_prompt"},
		{config.Tools{NoPrompts: true}, listing("s", "read-resource"), "s__list_resources"},
		{config.Tools{}, Parse("s", Raw{Capabilities: []byte(`{"prompts":{}}`)}), "s__list_prompts s__get_prompt"},
		{config.Tools{}, nil, ""},
	} {
		x := Merge([]Part{{Section: NewSection(Gateway, "s", "s", tc.tools, tc.l, nil)}})
		if got := strings.Join(toolNames(x.Catalog().Utilities), " "); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
		for _, tool := range x.Catalog().Utilities {
			target, _ := x.Tool(tool.Name)
			if reread := Parse("s", Raw{Tools: raws(string(tool.Raw))}); target.Utility.String() != tool.Original || len(reread.Warnings) > 0 {
				t.Errorf("%s is %v, with warnings %q", tool.Name, target.Utility, reread.Warnings)
			}
		}
	}
}

func TestWithheld(t *testing.T) {
	l := Parse("s", Raw{Tools: raws(`{"name":"ok"}`, `{"name":"new"}`, `{"name":"excluded"}`)})
	s := NewSection(Gateway, "s", "s", config.Tools{Exclude: []string{"excluded"}}, l, []messages.Withheld{{Tool: "new", Reason: "not approved"}, {Tool: "excluded"}})
	x := Merge([]Part{{Section: s}})
	if w := s.Withheld(); len(w) != 1 || w[0].Tool != "new" || s.Len() != 1 {
		t.Errorf("%d tools, withheld %+v", s.Len(), w)
	}
	if _, ok := x.Tool("s__new"); ok {
		t.Error("a withheld tool resolves")
	}
	if w, _ := x.Withheld("s__new"); w.Reason != "not approved" {
		t.Errorf("got %+v", w)
	}
}

func TestHiddenAndStarting(t *testing.T) {
	x := Merge([]Part{
		{Section: NewSection(Host, "up", "up", config.Tools{}, listing("up", "t"), nil)},
		{Section: NewSection(Host, "parked", "parked", config.Tools{}, listing("parked", "t"), nil), Hidden: true},
		{Section: NewSection(Host, "new one", "new_one", config.Tools{}, nil, nil), Starting: true},
	})
	var readers sync.WaitGroup
	var catalogs [4]*messages.Catalog
	for i := range catalogs {
		readers.Go(func() { catalogs[i] = x.Catalog() })
	}
	readers.Wait()
	c := catalogs[0]
	if len(slices.Compact(catalogs[:])) != 1 {
		t.Error("the catalog was built more than once")
	}
	if len(c.Tools) != 1 || len(c.Prompts) != 1 || len(c.Resources) != 1 || len(c.Utilities) != 4 {
		t.Errorf("got %+v", c)
	}
	if s := c.Servers; !s[0].Listed || s[1].Listed || s[2].Listed || !s[2].Starting || s[2].Prefix != "new_one" {
		t.Errorf("got %+v", s)
	}
	if target, _ := x.Tool("mcp__parked__t"); target.Server != "parked" {
		t.Error("a hidden tool does not resolve")
	}
	for name, want := range map[string]string{"mcp__new_one__x__y": "new one", "mcp__up_x": "", "": ""} {
		_, known := x.Tool(name)
		if owner, _ := x.Owner(name); owner != want || known {
			t.Errorf("%q: owner %q, known %v", name, owner, known)
		}
	}
}

func TestSuggest(t *testing.T) {
	x := index(Host, []string{"files", "git"}, []string{"search", "delete"})
	for name, want := range map[string]string{
		"mcp__git__serach":   "mcp__git__search",
		"mcp__filez__search": "mcp__files__search",
		"delete":             "mcp__files__delete",
	} {
		if got := x.Suggest(name); len(got) == 0 || got[0] != want {
			t.Errorf("%q: got %q, want %q first", name, got, want)
		}
	}
	if got := x.Suggest("mcp__git__zzz"); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestResolvingDoesNotAllocate(t *testing.T) {
	x := index(Host, []string{"a__b"}, []string{"c"})
	if n := testing.AllocsPerRun(100, func() { x.Tool("mcp__a__b__c") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// BenchmarkScale has 1,000 servers of 100 tools.
func BenchmarkScale(b *testing.B) {
	var raw Raw
	for i := range 100 {
		raw.Tools = append(raw.Tools, fmt.Appendf(nil, `{"name":"tool_%d","description":"Reads a file from the workspace, and returns its text with line numbers.",`+
			`"inputSchema":{"type":"object","properties":{"path":{"type":"string","description":"The file to read."},"limit":{"type":"integer"}},"required":["path"]}}`, i))
	}
	l := Parse("s", raw)
	parts := make([]Part, 1000)
	for i := range parts {
		server := fmt.Sprint("server", i)
		parts[i].Section = NewSection(Host, server, server, config.Tools{}, l, nil)
	}
	x := Merge(parts)
	run := func(name string, f func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				f()
			}
		})
	}
	run("Parse", func() { Parse("s", raw) })
	run("NewSection", func() { NewSection(Host, "s", "s", config.Tools{}, l, nil) })
	run("Merge", func() { Merge(parts) })
	run("Catalog", func() { Merge(parts).Catalog() })
	run("Tool", func() { x.Tool("mcp__server500__tool_50") })
	run("Suggest", func() { x.Suggest("mcp__sever500__tool_50") })
}
