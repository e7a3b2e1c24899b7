package search

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// realTools returns what the npm reference servers offer through a gateway.
func realTools(t *testing.T) []messages.Tool {
	cfg := &config.Config{Servers: []config.Server{
		{Name: "everything", Command: testenv.NPMBin(t, "mcp-server-everything")},
		{Name: "filesystem", Command: testenv.NPMBin(t, "mcp-server-filesystem"), Args: []string{t.TempDir()}},
		{Name: "memory", Command: testenv.NPMBin(t, "mcp-server-memory")},
	}}
	sys, err := actors.Start(t.Context(), cfg, actors.Options{Gateway: true})
	if err != nil {
		t.Fatal(err)
	}
	defer sys.Close()
	// server-everything adds its last tools after the handshake.
	awaitTool(t, sys, "everything__trigger_elicitation_request")
	awaitTool(t, sys, "filesystem__read_text_file")
	awaitTool(t, sys, "memory__read_graph")
	return sys.Tools()
}

func awaitTool(t *testing.T, sys *actors.System, name string) {
	for deadline := time.After(2 * time.Minute); ; {
		changed := sys.Changed()
		if slices.ContainsFunc(sys.Tools(), func(tool messages.Tool) bool { return tool.Name == name }) {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("%s was never offered: %+v", name, sys.Status())
		}
	}
}

// TestRecall names no held-out query that it misses, so that none is tuned for.
func TestRecall(t *testing.T) {
	tools := realTools(t)
	index := New(tools)
	data, err := os.ReadFile("testdata/queries.tsv")
	if err != nil {
		t.Fatal(err)
	}
	asked, hits := map[string]int{}, map[string]int{}
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.Split(line, "\t")
		set, query, right := columns[0], columns[1], strings.Fields(columns[2])
		for _, name := range right {
			if _, ok := index.byName[name]; !ok {
				t.Errorf("the label %s is not a tool", name)
			}
		}
		top := names(index.Rank(query))
		top = top[:min(3, len(top))]
		asked[set]++
		asked["all"]++
		if slices.ContainsFunc(top, func(name string) bool { return slices.Contains(right, name) }) {
			hits[set]++
			hits["all"]++
		} else if set == "tuning" {
			t.Logf("%q finds %v, not %v", query, top, right)
		}
	}
	size := 0
	for _, tool := range tools {
		size += len(tool.Raw)
	}
	t.Logf("%d bytes stand for %d tools of %d bytes", len(List), len(tools), size)
	for _, set := range []string{"tuning", "held-out", "all"} {
		t.Logf("top-3 recall, %s: %d of %d", set, hits[set], asked[set])
	}
	if asked["all"] < 50 || hits["all"]*100 < asked["all"]*90 {
		t.Error("want a recall of 90% on at least 50 queries")
	}
}

func names(tools []*messages.Tool) []string {
	var all []string
	for _, t := range tools {
		all = append(all, t.Name)
	}
	return all
}
