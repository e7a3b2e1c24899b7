package editors

import (
	"path/filepath"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

// What each editor's entries mean is tested through config.Load.

func TestProjectOf(t *testing.T) {
	home := t.TempDir()
	for path, want := range map[string]string{
		"app/.mcp.json":                  "app",
		"app/.vscode/mcp.json":           "app",
		"app/.continue/mcpServers/a.yml": "app",
		"app/opencode.jsonc":             "app",
		"app/mcp.json":                   "",
		".cursor/mcp.json":               "",
		".config/opencode/opencode.json": "",
	} {
		if want != "" {
			want = filepath.Join(home, want)
		}
		if got := projectOf(filepath.Join(home, path), home); got != want {
			t.Errorf("%s belongs to %q, want %q", path, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{
		`{"mcpServers": {"a": {"command": "x y", "args": ["$A"], "httpUrl": "u", "timeout": 1, "includeTools": ["t"]}}}`,
		`{"projects": {"/p": {"mcpServers": {"a": {"command": "x"}}, "disabledMcpServers": ["a"]}}}`,
		`{"inputs": [{"id": "k"}], "servers": {"a": {"command": "${input:k}", "auth": {}, "oauth": {"enabled": true}}}}`,
		`{"context_servers": {"a": {"command": {"path": "x", "args": []}}, "b": 1}}`,
		`{"tools": {"a*": false}, "mcp": {"a": {"type": "local", "command": ["{file:x}"]}}}`,
		"mcp_servers.a = {env_vars = [{name = 'A'}], command = 'x'}",
		"mcpServers: [{name: a, command: '${{ secrets.A }}'}, ~]",
		"extensions: {a: {type: stdio, cmd: x, headers: {A: $B}}}",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		root, err := document.Parse("config", text)
		if err != nil {
			return
		}
		file, err := Read("config", root, "")
		if err != nil {
			return
		}
		for _, e := range file.Entries {
			if e.Node == nil && len(e.Notes) == 0 {
				t.Errorf("%q is dropped without a word", e.Name)
			}
		}
		if again, _ := document.Parse("config", text); !document.Equal(root, again) {
			t.Error("the tree was changed")
		}
	})
}
