package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine makes a home directory with these files, and works in its folder app, for which
// $APP stands in them.
func machine(t *testing.T, files map[string]string) string {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{
		"HERMES_HOME", "HERMES_MCP_CONFIG", "HERMES_SAFE_MODE", "XDG_CONFIG_HOME", "APPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR",
		"LOCALAPPDATA", "GEMINI_CLI_HOME", "COPILOT_HOME",
	} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	must(t, os.MkdirAll(filepath.Join(home, "app", ".git"), 0o700))
	if runtime.GOOS == "windows" { // There ~/.hermes is the home only if it is in use.
		must(t, os.MkdirAll(filepath.Join(home, ".hermes", "profiles"), 0o700))
	}
	t.Chdir(filepath.Join(home, "app"))
	for name, content := range files {
		write(t, filepath.Join(home, name), strings.ReplaceAll(content, "$APP", filepath.ToSlash(filepath.Join(home, "app"))))
	}
	return home
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func importAll(t *testing.T, apply bool) (im *Import, changes []Change) {
	t.Helper()
	must(t, Edit(t.Context(), "", func(h *Home) (err error) {
		im, err = h.Import(nil)
		return err
	}, func(h *Home) (err error) {
		if apply {
			changes, err = h.Apply(im, "/bin/hermes-mcp", false)
		}
		return err
	}))
	return im, changes
}

func outcomes(im *Import) string {
	var lines []string
	for _, f := range im.Servers {
		lines = append(lines, fmt.Sprintf("%s: %s %s", f.Editor, f.Outcome, f.As))
	}
	return strings.Join(lines, ", ")
}

func TestEveryHostsFileIsFound(t *testing.T) {
	const base = `{"mcpServers": {"s": {"command": "x"}}}`
	home := machine(t, map[string]string{
		".hermes/config.yaml": "mcp_servers: {s: {command: x}}",
		".claude.json":        base, "Library/Application Support/Claude/claude_desktop_config.json": base, ".cursor/mcp.json": base,
		".config/Code/User/mcp.json": `{"servers": {"s": {"command": "x"}}}`,
		".codex/config.toml":         `mcp_servers.s.command = "x"`,
		".gemini/settings.json":      base, ".codeium/windsurf/mcp_config.json": base,
		".config/zed/settings.json": `{"context_servers": {"s": {"command": "x"}}}`,
		".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json": base,
		"app/.roo/mcp.json":                base,
		".config/opencode/opencode.json":   `{"mcp": {"s": {"type": "local", "command": ["x"]}}}`,
		".config/goose/config.yaml":        "extensions: {s: {type: stdio, cmd: x}}",
		"app/.continue/mcpServers/my.yaml": "mcpServers: [{name: s, command: x}]",
		"app/sub/file":                     "",
	})
	t.Chdir(filepath.Join(home, "app", "sub"))
	im, _ := importAll(t, false)
	seen := map[editors.Editor]bool{}
	for _, f := range im.Servers {
		seen[f.Editor] = f.As == "s"
	}
	if len(seen) != 14 || len(im.Added) != 1 || strings.Contains(read(t, home, ".hermes", "mcp.toml"), "projects") {
		t.Errorf("got %s", outcomes(im))
	}
}

func TestMerging(t *testing.T) {
	servers := func(entry string) string { return `{"mcpServers": {"s": ` + entry + `}}` }
	for name, tc := range map[string]struct {
		files      map[string]string
		want, toml string
	}{
		"spellings of one server": {
			map[string]string{
				".hermes/.env":     "T=hunter2-1",
				".claude.json":     servers(`{"command": "npx", "args": ["-y", "p"], "env": {"TOKEN": "${T}"}, "disabled": true}`),
				".cursor/mcp.json": servers(`{"command": "npx p", "env": {"TOKEN": "hunter2-1"}}`),
			}, "Claude Code: added s, Cursor: merged s", "\"${T}\" }\nsupports_parallel",
		},
		"a filter takes nothing from another host": {
			map[string]string{".hermes/config.yaml": "mcp_servers: {s: {command: x, tools: {include: []}}}", ".cursor/mcp.json": servers(`{"command": "x"}`)},
			"Hermes: added s, Cursor: conflict s-cursor", "tools = { include = [] }\n",
		},
		"mcp.toml keeps its own": {
			map[string]string{
				".hermes/mcp.toml": `mcp_servers.s.command = "mine"`, ".hermes/config.yaml": "mcp_servers: {s: {command: x}}",
				"app/.mcp.json": servers(`{"command": "y"}`), ".claude.json": approveApp,
			}, "Hermes: skipped , Claude Code: conflict s-app", "share = \"project\"",
		},
		"one more project": {
			map[string]string{".hermes/mcp.toml": `mcp_servers.s = {command = "x", projects = ["/other"]}`, "app/.mcp.json": servers(`{"command": "x"}`), ".claude.json": approveApp},
			"Claude Code: merged s", `projects = ["/other", "`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := machine(t, tc.files)
			im, _ := importAll(t, false)
			origin := read(t, home, ".hermes", "mcp.toml")
			if outcomes(im) != tc.want || !strings.Contains(origin, tc.toml) {
				t.Errorf("got %s and:\n%s", outcomes(im), origin)
			}
			again, _ := importAll(t, false)
			for i, f := range again.Servers {
				if f.As != im.Servers[i].As || read(t, home, ".hermes", "mcp.toml") != origin {
					t.Errorf("a second import gave %s", outcomes(again))
				}
			}
		})
	}
}

func TestMovingSecretsChangesNoServer(t *testing.T) {
	for _, entry := range []string{
		`{"command": "x", "env": {"API_KEY": "hunter2 'a' \"b\" \\ # $${c}\nd", "OTHER_KEY": "hunter2\rb", "PORT": 80, "EMPTY": null}}`,
		`{"command": "x", "args": ["--token", "hunter2-a", "--password=hunter2-b", "postgres://me:hunter2%40c@db/app", "$hunter2-a"]}`,
		`{"command": "x", "args": "--token hunter2-a --ro", "env": {"TOKEN": "${UNSET:-hunter2-b}", "DIR": "${userHome}/x"}}`,
		`{"url": "https://h/mcp?api_key=hunter2-a", "headers": {"Authorization": "Bearer hunter2-b", "Cookie": "a=hunter2-c; b=hunter2-d"}}`,
		`{"url": "https://h", "oauth": {"client_id": "id", "client_secret": "hunter2-a"}, "client_cert": ["/c", "/k", "hunter2-b"]}`,
	} {
		home := machine(t, map[string]string{"s.json": `{"mcpServers": {"s": ` + entry + `}}`, ".hermes/.env": "MCP_S_API_KEY=taken"})
		want, err := config.Load(config.Files(filepath.Join(home, "s.json")))
		must(t, err)
		must(t, Edit(t.Context(), "", func(h *Home) error {
			_, err := h.Import([]string{filepath.Join(home, "s.json")})
			return err
		}, nil))
		got, err := config.Load()
		must(t, err)
		a, b := got.Servers[0], want.Servers[0]
		a.Source, a.Secrets, a.Parallel = b.Source, b.Secrets, false
		if own := read(t, home, ".hermes", "mcp.toml"); !reflect.DeepEqual(a, b) || b.Err != nil || strings.Contains(own, "hunter2") {
			t.Errorf("%s\n got %+v\nwant %+v\nfrom %s", entry, a, b, own)
		}
		wantPrivate(t, filepath.Join(home, ".hermes", ".env"))
	}
}

func wantPrivate(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("%s has mode %v", path, info.Mode())
	}
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	const before = `{"numStartups": 1, "mcpServers": {
		"a": {"type": "http", "url": "https://h", "oauth": {"callbackPort": 8080}},
		"b": {"command": "b"}}}`
	home := machine(t, map[string]string{".claude.json": before})
	path := filepath.Join(home, ".claude.json")
	_, changes := importAll(t, true)
	wantPrivate(t, changes[0].Backup)
	applied := read(t, path)
	if read(t, changes[0].Backup) != before || strings.Contains(applied, "HERMES_HOME") || !strings.Contains(applied, `"type": "stdio"`) {
		t.Errorf("applied: %s", applied)
	}

	write(t, path, "{broken")
	changes, err := Undo(t.Context(), "", false)
	must(t, err)
	if changes[0].Error == "" || read(t, path) != "{broken" {
		t.Errorf("a broken file gave %+v", changes)
	}

	write(t, path, strings.NewReplacer(`"numStartups": 1`, `"numStartups": 2`, `["connect", "b"]`, `["mine"]`).Replace(applied))
	changes, err = Undo(t.Context(), "", false)
	must(t, err)
	got, err := document.Parse(path, read(t, path))
	must(t, err)
	original, err := document.Parse(path, before)
	must(t, err)
	if !document.Equal(got.At("mcpServers", "a"), original.At("mcpServers", "a")) || !got.At("mcpServers", "a", "oauth", "callbackPort").Bare ||
		got.At("numStartups").Text != "2" || got.At("mcpServers", "b", "args").Strings()[0] != "mine" || len(changes[0].Notes) != 1 {
		t.Errorf("undo gave %+v and %s", changes, read(t, path))
	}
}
