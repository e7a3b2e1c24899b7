package page

import (
	"cmp"
	"hash/fnv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// maxFound is the most tools that a search returns.
const maxFound = 100

func (l *Local) tools(s server) Tools {
	all := Tools{List: []Tool{}}
	for _, t := range l.recent(s, 0).Tools {
		all.List = append(all.List, l.describe(s, &t))
	}
	return all
}

// search looks through every server's tools, and those that only an instance has.
func (l *Local) search(words []string) Tools {
	type match struct {
		server server
		tool   *messages.Tool
		rank   int
	}
	var matches []match
	for _, profile := range l.System.Profiles() {
		seen := map[string]bool{}
		for _, s := range l.servers(profile) {
			tools := l.recent(s, 0).Tools
			for i := range tools {
				if t := &tools[i]; !seen[t.Name] && hasAll(words, t) {
					seen[t.Name], matches = true, append(matches, match{s, t, countIn(t.Name+" "+t.Original, words)})
				}
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.rank, a.rank) })
	found := Tools{List: []Tool{}, More: max(len(matches)-maxFound, 0)}
	for _, m := range matches[:len(matches)-found.More] {
		t := l.describe(m.server, m.tool)
		t.Rank = m.rank
		found.List = append(found.List, t)
	}
	return found
}

// Add adds what a search has found in another gateway, and keeps the best.
func (t *Tools) Add(other Tools) {
	t.List = append(t.List, other.List...)
	slices.SortStableFunc(t.List, func(a, b Tool) int { return cmp.Compare(b.Rank, a.Rank) })
	kept := min(len(t.List), maxFound)
	t.List, t.More = t.List[:kept], t.More+other.More+len(t.List)-kept
}

func hasAll(words []string, t *messages.Tool) bool {
	if len(words) == 0 {
		return true
	}
	texts := []string{t.Server, t.Name, t.Original, t.Description}
	for _, p := range params.Of(t.InputSchema) {
		texts = append(texts, p.Name, p.Description)
	}
	return countIn(strings.Join(texts, " "), words) == len(words)
}

// countIn counts the words that a text has.
func countIn(text string, words []string) (n int) {
	text = strings.ToLower(text)
	for _, word := range words {
		if strings.Contains(text, word) {
			n++
		}
	}
	return n
}

func (l *Local) describe(s server, t *messages.Tool) Tool {
	shown := Tool{
		Name: t.Name, Original: printable.Line(t.Original), Of: Subject{Profile: s.profile, Server: s.Server, Instance: s.Instance},
		Description: printable.Text(t.Description), ReadOnly: t.ReadOnly,
	}
	if l.Alone {
		shown.Name = shown.Original
	}
	for _, p := range params.Of(t.InputSchema) {
		shown.Parameters = append(shown.Parameters, Parameter{
			Name: printable.Line(p.Name), Type: printable.Line(p.Type.String()), Required: p.Required,
			Default: printable.Line(string(p.Default)), Description: printable.Text(cmp.Or(p.Description, p.Title)),
		})
	}
	return shown
}

func digest(tools []messages.Tool) string {
	h := fnv.New64a()
	for i := range tools {
		_, _ = io.WriteString(h, tools[i].Name) // A hash takes every write.
		_, _ = h.Write(tools[i].Raw)
	}
	return strconv.FormatUint(h.Sum64(), 16)
}
