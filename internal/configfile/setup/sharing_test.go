package setup

import (
	"path/filepath"
	"strings"
	"testing"
)

const approveApp = `{"projects": {"$APP": {"hasTrustDialogAccepted": true, "enabledMcpjsonServers": ["s"]}}}`

func TestOnlyApprovedServersOfAProjectAreImported(t *testing.T) {
	const (
		servers  = `{"mcpServers": {"s": {"command": "x"}}}`
		trusted  = `{"projects": {"$APP": {"hasTrustDialogAccepted": true}}}`
		allowAll = `{"enableAllProjectMcpServers": true}`
		codex    = `mcp_servers.s.command = "x"`
	)
	for name, tc := range map[string]struct {
		files map[string]string
		want  string
	}{
		"a fresh clone":         {map[string]string{"app/.mcp.json": servers}, "skipped"},
		"approved by name":      {map[string]string{"app/.mcp.json": servers, ".claude.json": approveApp}, "on"},
		"only trusted":          {map[string]string{"app/.mcp.json": servers, ".claude.json": trusted}, "skipped"},
		"all approved":          {map[string]string{"app/.mcp.json": servers, ".claude.json": trusted, ".claude/settings.json": allowAll}, "on"},
		"approved by itself":    {map[string]string{"app/.mcp.json": servers, "app/.claude/settings.json": allowAll}, "skipped"},
		"refused":               {map[string]string{"app/.mcp.json": servers, ".claude.json": approveApp, ".claude/settings.json": `{"disabledMcpjsonServers": ["s"]}`}, "skipped"},
		"CLAUDE_CONFIG_DIR":     {map[string]string{"app/.mcp.json": servers, "moved/.claude.json": trusted, "moved/settings.json": allowAll}, "on"},
		"Codex":                 {map[string]string{"app/.codex/config.toml": codex}, "skipped"},
		"Codex trusts it":       {map[string]string{"app/.codex/config.toml": codex, ".codex/config.toml": `projects."$APP".trust_level = "trusted"`}, "on"},
		"Gemini":                {map[string]string{"app/.gemini/settings.json": servers}, "skipped"},
		"Gemini trusts above":   {map[string]string{"app/.gemini/settings.json": servers, ".gemini/trustedFolders.json": `{"$APP/a": "TRUST_PARENT"}`}, "on"},
		"Gemini distrusts":      {map[string]string{"app/.gemini/settings.json": servers, ".gemini/trustedFolders.json": `{"$APP/..": "DO_NOT_TRUST"}`}, "skipped"},
		"Gemini turns it off":   {map[string]string{".gemini/settings.json": servers, ".gemini/mcp-server-enablement.json": `{"S": {"enabled": false}}`}, "off"},
		"approvals out of view": {map[string]string{"app/.cursor/mcp.json": servers}, "skipped"},
	} {
		t.Run(name, func(t *testing.T) {
			home := machine(t, tc.files)
			if name == "CLAUDE_CONFIG_DIR" {
				t.Setenv(name, filepath.Join(home, "moved"))
			}
			im, _ := importAll(t, false)
			got := string(im.Servers[0].Outcome)
			if got == "added" {
				got = map[bool]string{true: "off", false: "on"}[strings.Contains(im.Tables[0], "enabled = false")]
			}
			if got != tc.want {
				t.Errorf("got %s: %q", got, im.Servers[0].Notes)
			}
		})
	}
}

func TestApplyLeavesAloneWhatItWouldBreak(t *testing.T) {
	cursor := func(entry string) string { return `{"mcpServers": {"s": ` + entry + `}}` }
	for _, tc := range []struct{ path, content, stored, shell, note string }{
		{path: ".cursor/mcp.json", content: cursor(`{"command": "x", "colour": "red"}`), note: "colour"},
		{path: ".codex/config.toml", content: `mcp_servers.s = {url = "https://h", http_headers_helper = "x"}`, note: "http_headers_helper"},
		{path: ".codex/config.toml", content: `mcp_servers.s = {url = "https://h", auth = "chatgpt"}`, note: "auth"},
		{path: ".codex/config.toml", content: `mcp_servers.s = {command = "x", env_vars = ["DB"]}`, shell: "a", note: "lose DB"},
		{path: ".cursor/mcp.json", content: cursor(`{"command": "x", "args": ["${env:DB}"]}`), shell: "a", note: "lose DB"},
		{path: ".claude.json", content: cursor(`{"command": "x", "args": ["${HOME:-${DB:-none}}"]}`), note: "lose DB"},
		{path: ".claude.json", content: cursor(`{"command": "x", "args": ["${DB}"]}`), stored: "a", shell: "b", note: "lose DB"},
		{path: ".claude.json", content: `{"projects": {"/other": ` + cursor(`{"command": "x", "args": ["${DB}"]}`) + `}}`, stored: "a", shell: "a", note: "lose DB"},
		{path: ".claude.json", content: `{"projects": {"$APP": ` + cursor(`{"command": "x", "args": ["${DB}"]}`) + `}}`, stored: "a", shell: "a"},
		{path: ".claude.json", content: cursor(`{"command": "x", "args": ["${DB}", "${HOME}"]}`), stored: "a"},
	} {
		files := map[string]string{tc.path: tc.content}
		if tc.stored != "" {
			files[".hermes/.env"] = "DB=" + tc.stored
		}
		machine(t, files)
		t.Setenv("DB", tc.shell)
		importAll(t, false) // What was imported earlier is checked like what is new.
		_, changes := importAll(t, true)
		if c := changes[0]; len(c.Servers) == 0 != (tc.note != "") || !strings.Contains(strings.Join(c.Notes, ""), tc.note) {
			t.Errorf("%s: got %+v", tc.content, c)
		}
	}
}

func TestProjectsDoNotShareAnEntryThatHasVariables(t *testing.T) {
	const servers = `{"mcpServers": {"db": {"command": "x", "env": {"URL": "${DB}"}}, "s": {"command": "x", "env": {"TOKEN": "hunter2-a"}}}}`
	machine(t, map[string]string{".claude.json": `{"projects": {"/a": ` + servers + `, "/b": ` + servers + `}}`})
	t.Setenv("DB", "a")
	for _, want := range []string{"added db, added s, conflict db-b, merged s", "present db, present s, present db-b, present s"} {
		if im, _ := importAll(t, false); strings.ReplaceAll(outcomes(im), "Claude Code: ", "") != want {
			t.Errorf("got %s, want %s", outcomes(im), want)
		}
	}
}

func TestImportSaysWhatSharingChanges(t *testing.T) {
	home := machine(t, map[string]string{
		".cursor/mcp.json": `{"mcpServers": {"plain": {"command": "x"}, "files": {"command": "mcp-server-filesystem"}, "wiki": {"url": "https://h"},
			"here": {"command": "x", "args": ["${workspaceFolder}"]}}}`,
		".claude.json": approveApp, "app/.mcp.json": `{"mcpServers": {"s": {"command": "x"}}}`,
	})
	t.Setenv("DISPLAY", ":0")
	im, _ := importAll(t, true)
	want := map[string]string{"plain": "directory roots variables", "files": "variables", "wiki": "login", "here": "roots variables", "s": "roots variables file"}
	for _, f := range im.Servers {
		var topics []string
		for _, difference := range f.Sharing {
			topic, text, _ := strings.Cut(difference, ":")
			topics = append(topics, topic)
			if topic == "variables" && !strings.Contains(text, "DISPLAY") {
				t.Errorf("%s: %s", f.Name, difference)
			}
		}
		if got := strings.Join(topics, " "); got != want[f.Name] {
			t.Errorf("%s: got %q", f.Name, f.Sharing)
		}
	}
	if got := read(t, home, ".cursor", "mcp.json"); !strings.Contains(got, `["connect", "--dir", "${workspaceFolder}", "here"]`) || strings.Count(got, "--dir") != 1 {
		t.Errorf("got %s", got)
	}
}
