package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// summary shows what translating decides about a server.
func summary(s Server) string {
	parts := []string{s.Name, string(s.Kind())}
	add := func(label string, value any, set bool) {
		if set {
			parts = append(parts, fmt.Sprintf("%s%v", label, value))
		}
	}
	add("", s.Command+s.URL, true)
	add("", fmt.Sprintf("%q", s.Args), len(s.Args) > 0)
	add("env=", s.Env, len(s.Env) > 0)
	add("pass=", s.PassEnv, s.PassEnv != nil)
	add("headers=", s.Headers, len(s.Headers) > 0)
	add("timeout=", s.Policy.Timeout, s.Policy.Timeout != 0)
	add("connect=", s.Policy.ConnectTimeout, s.Policy.ConnectTimeout != 0)
	add("include=", s.Tools.Include, s.Tools.Include != nil)
	add("exclude=", s.Tools.Exclude, s.Tools.Exclude != nil)
	add("projects=", s.Projects, s.Projects != nil)
	if s.OAuth != nil {
		add("oauth=", []any{s.OAuth.ClientID, s.OAuth.Scope, s.OAuth.RedirectPort}, true)
	}
	add("", "untrusted", s.Untrusted)
	add("", "off", s.Disabled)
	add("", "invalid", s.Err != nil)
	return filepath.ToSlash(strings.Join(parts, " "))
}

func TestEveryHostIsReadByItsOwnRules(t *testing.T) {
	t.Setenv("KEY", "k1")
	for _, tc := range []struct {
		path, content  string
		want, warnings []string
		// byPathOnly marks content that shows no sign of its editor.
		byPathOnly bool
	}{
		{
			path: "Claude/claude_desktop_config.json",
			content: `{"globalShortcut": "", "mcpServers": {"a": {"command": "npx", "args": ["mcp-remote", "X:${AUTH}"], "env": {"AUTH": "pa$$"}},
				"b": {"command": "npx -y notes", "args": ["--ro"], "env": {"A": "${KEY}"}}}}`,
			want:     []string{`a stdio npx ["mcp-remote" "X:${AUTH}"] env=map[AUTH:pa$$]`, `b stdio npx ["-y" "notes" "--ro"] env=map[A:${KEY}]`},
			warnings: []string{"fills in no variables"},
		},
		{
			path: ".claude.json",
			content: `{"mcpServers": {"a": {"type": "http", "url": "${UNSET:-https://h}/${KEY}", "timeout": 1500, "headersHelper": "touch ran",
					"oauth": {"clientId": "id", "callbackPort": 8080, "scopes": "r w"}}, "w": {"type": "ws", "url": "wss://h"}},
				"projects": {"/p/one": {"mcpServers": {"db": {"command": "x"}, "same": {"command": "s"}}, "disabledMcpServers": ["db"]},
					"/p/two": {"mcpServers": {"db": {"command": "y"}, "same": {"command": "s"}}}}}`,
			want: []string{
				"a http https://h/k1 timeout=1.5s oauth=[id r w 8080]", "w http wss://h invalid", "db stdio x projects=[/p/one] off",
				"same stdio s projects=[/p/one /p/two]", "db-two stdio y projects=[/p/two]",
			},
			warnings: []string{"headersHelper is not supported", "WebSocket", `named "db-two"`},
		},
		{
			path: ".cursor/mcp.json",
			content: `{"mcpServers": {"a": {"command": "x", "args": ["${OWN}", "${userHome}"], "env": {"OWN": "${env:KEY}"}, "envFile": "/never/read"},
				"b": {"url": "https://h", "auth": {"CLIENT_ID": "id", "scopes": ["r", "w"]}}}}`,
			want: []string{`a stdio x ["${OWN}" "/home/tester"] env=map[OWN:k1]`, "b http https://h oauth=[id r w 0]"},
		},
		{
			path: ".vscode/mcp.json",
			content: `{"inputs": [{"id": "port", "default": "80"}, {"id": "api-key", "password": true}], // asked for
				"servers": {"a": {"type": "stdio", "command": "x", "args": ["${input:port}"], "dev": {"watch": "*"},},
				"b": {"type": "sse", "url": "https://h", "headers": {"K": "${input:api-key}"}}}}`,
			want:     []string{`a stdio x ["80"]`, "b sse https://h invalid"},
			warnings: []string{"dev is not carried over", "INPUT_API_KEY"},
		},
		{path: "Code/User/settings.json", content: `{"editor.fontSize": 12, "mcp": {"servers": {"a": {"command": "x"}}}}`, want: []string{"a stdio x"}},
		{
			path: ".codex/config.toml",
			content: `[mcp_servers."team wiki"]
				url = "https://h"
				bearer_token_env_var = "KEY"
				env_http_headers = {A = "KEY"}
				tool_timeout_sec = 1.5
				startup_timeout_ms = 20_000
				enabled_tools = ["a", "b"]
				disabled_tools = ["b"]
				[mcp_servers.b]
				command = "x"
				args = ["${KEY}"]
				env_vars = ["A", {name = "B"}]
				enabled = false
				tools.find.approval_mode = "approve"`,
			want: []string{
				"team wiki http https://h headers=map[A:k1 Authorization:Bearer k1] timeout=1.5s connect=20s include=[a]", `b stdio x ["${KEY}"] pass=[A B] off`,
			},
			warnings: []string{"approval_mode is not carried over"},
		},
		{
			path: ".gemini/settings.json",
			content: `{"mcp": {"allowed": ["a", "b", "c"], "excluded": ["c"]}, "mcpServers": {
				"a": {"httpUrl": "https://h", "headers": {"K": "$KEY"}, "timeout": 9000, "trust": false, "includeTools": ["t(x)"], "excludeTools": ["t"]},
				"b": {"command": "x", "args": ["$UNSET"], "env": {"A": "$UNSET", "B": "${KEY}"}}, "c": {"command": "x"}, "d": {"command": "x"}}}`,
			want: []string{"a http https://h headers=map[K:k1] timeout=9s include=[]", `b stdio x ["$UNSET"] env=map[A: B:k1]`, "c stdio x off", "d stdio x off"},
		},
		{
			path:    ".codeium/windsurf/mcp_config.json",
			content: `{"mcpServers": {"a": {"serverUrl": "https://h", "headers": {"K": "${file:~/never}"}, "disabledTools": ["t"]}}}`,
			want:    []string{"a http https://h headers=map[K:${file:~/never}] exclude=[t]"},
		},
		{
			path: "zed/settings.json",
			content: `// Zed
				{"context_servers": {"new": {"source": "custom", "command": "x", "timeout": 30, "enabled": false},
				"old": {"command": {"path": "x", "args": ["y"], "env": null}, "settings": {}}, "ext": {"settings": {"k": 1}}}}`,
			want:     []string{"new stdio x timeout=30s off", `old stdio x ["y"]`},
			warnings: []string{"a Zed extension provides it"},
		},
		{
			path: "cline_mcp_settings.json",
			content: `{"mcpServers": {"a": {"type": "streamableHttp", "url": "https://h", "timeout": 60, "autoApprove": ["t"], "disabled": true},
				"b": {"transportType": "sse", "url": "https://h", "autoApprove": []}}}`,
			want:     []string{"a http https://h timeout=1m0s off", "b sse https://h"},
			warnings: []string{"autoApprove is not carried over"},
		},
		{
			path:    ".roo/mcp.json",
			content: `{"mcpServers": {"a": {"command": "x", "env": {"A": "${env:KEY}"}, "alwaysAllow": [], "disabledTools": ["t"], "timeout": 3600}}}`,
			want:    []string{"a stdio x env=map[A:k1] timeout=1h0m0s exclude=[t]"},
		},
		{
			path: "opencode.jsonc",
			content: `{"tools": {"a_drop": false, "b*": false, "b_keep": true}, "mcp": {
				"a": {"type": "local", "command": ["x", "y"], "environment": {"A": "{env:KEY}"}, "timeout": 5000},
				"b": {"type": "remote", "url": "https://h", "oauth": false, "enabled": false}}}`,
			want: []string{`a stdio x ["y"] env=map[A:k1] timeout=5s connect=5s exclude=[drop]`, "b http https://h include=[keep] off"},
		},
		{path: "opencode.json", content: `{"mcp": {"servers": {"a": {"type": "local", "command": ["x"], "disabled": true}}}}`, want: []string{"a stdio x off"}},
		{
			path: "goose/config.yaml",
			content: "GOOSE_MODEL: m\nextensions:\n  developer: {type: builtin, enabled: true}\n" +
				"  a: {type: stdio, name: a, cmd: x, args: [], envs: {}, env_keys: [KEY], timeout: 300, available_tools: [], description: null}\n" +
				"  b: {type: streamable_http, uri: 'https://h', envs: {T: own}, headers: {K: '${T}'}, enabled: false}",
			want:     []string{"a stdio x pass=[KEY] timeout=5m0s", "b http https://h env=map[T:own] headers=map[K:own] off"},
			warnings: []string{"part of Goose", "secret store"},
		},
		{
			path: ".continue/config.yaml",
			content: "name: Mine\nmcpServers:\n  - {name: My notes, command: x, env: {A: '${{ secrets.KEY }}'}, connectionTimeout: 2500}\n" +
				"  - {name: b, type: sse, url: 'https://h', requestOptions: {headers: {K: v}}}\n  - uses: acme/tool",
			want:     []string{"My notes stdio x env=map[A:k1] connect=2.5s", "b sse https://h headers=map[K:v]"},
			warnings: []string{"Continue's hub"},
		},
		{
			path: "pasted.json", content: `{"mcpServers": {"a": {"command": "npx mcp-remote", "args": ["${A}", "${KEY}"], "env": {"A": "1"}}}}`,
			want: []string{`a stdio npx ["mcp-remote" "${A}" "k1"] env=map[A:1]`},
		},
		{
			path: ".copilot/mcp-config.json",
			content: `{"mcpServers": {"a": {"type": "local", "command": "x", "tools": ["*"], "env": {"A": "${KEY}"}, "timeout": 2000},
				"b": {"type": "http", "url": "https://h", "tools": ["read"]}, "c": {"command": "x", "tools": []}}}`,
			want: []string{"a stdio x env=map[A:k1] timeout=2s", "b http https://h include=[read]", "c stdio x include=[]"},
		},
		{
			path:    ".config/amp/settings.json",
			content: `{"amp.mcpServers": {"a": {"command": "x", "env": {"A": "${KEY}"}, "includeTools": ["t*"]}, "b": {"url": "${UNSET}"}}}`,
			want:    []string{"a stdio x env=map[A:k1] include=[t*]", "b http  invalid"},
		},
		{
			path: ".config/crush/crush.json",
			content: `{"mcp": {"a": {"type": "stdio", "command": "x", "env": {"A": "$KEY"}, "timeout": 20, "disabled_tools": ["t"]},
				"b": {"type": "http", "url": "https://h", "headers": {"K": "$(touch ran)"}, "disabled": true}}}`,
			want:     []string{"a stdio x env=map[A:k1] connect=20s exclude=[t]", "b http https://h headers=map[K:$(touch ran)] off"},
			warnings: []string{"$(command)"},
		},
		{
			path:    ".kiro/settings/mcp.json",
			content: `{"mcpServers": {"a": {"command": "x", "disabledTools": ["t"]}}, "powers": {"mcpServers": {"b": {"command": "y"}}}}`,
			want:    []string{"a stdio x exclude=[t]", "b stdio y"},
		},
		{
			path: "supervised/.gemini/settings.json",
			content: `{"mcp": {"excluded": ["B"]}, "mcpServers": {"b": {"command": "cmd", "args": ["/c", "hermes-mcp.exe", "run", "--", "y"]},
				"a": {"command": "/bin/hermes-mcp", "env": {"A": "1"}, "timeout": 9000,
				"args": ["run", "--name", "a", "--set", "timeout=30", "--set=env.B=$KEY", "--set", "tools.include=[t]", "--", "x", "--", "$KEY"]}}}`,
			want: []string{"b stdio y off", `a stdio x ["--" "k1"] env=map[A:1 B:k1] timeout=30s include=[t]`},
		},
		{path: "config.yaml", content: "mcp_servers: {a: {command: hermes-mcp, args: [run, --, x, 1]}}", want: []string{`a stdio x ["1"]`}},
		{path: ".mcp.json", content: `{"a": {"command": "x"}}`, want: []string{"a stdio x"}, byPathOnly: true},
		{
			path: "servers.json", content: `{"mcpServers": {"a": {"command": "x", "timeout": 60000, "trust": "untrusted"}}}`,
			want: []string{"a stdio x timeout=16h40m0s untrusted"}, warnings: []string{`write "60000ms"`},
		},
	} {
		saved := map[string]string{tc.path: tc.content, "windows/" + tc.path: "\ufeff" + strings.ReplaceAll(tc.content, "\n", "\r\n")}
		if !tc.byPathOnly {
			saved["copy"+filepath.Ext(tc.path)] = tc.content
		}
		for path, content := range saved {
			t.Run(path, func(t *testing.T) {
				c := files{path: content}.load(t, Files(path))
				var got []string
				for _, s := range c.Servers {
					got = append(got, summary(s))
				}
				equal(t, "servers", strings.Join(got, "\n"), strings.Join(tc.want, "\n"))
				wantWarnings(t, c, tc.warnings...)
			})
		}
	}
}

func TestClaudeCodeTurnsOffAProjectsServerFromAnotherFile(t *testing.T) {
	c := files{
		".mcp.json":                   `{"mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}}}`,
		".claude/settings.local.json": `{"disabledMcpjsonServers": ["b"]}`,
	}.load(t, Files(".mcp.json"))
	equal(t, "disabled", []bool{c.Servers[0].Disabled, c.Servers[1].Disabled}, []bool{false, true})
}

func TestAnEntryThatPointsBackIsSkipped(t *testing.T) {
	for entry, skipped := range map[string]bool{
		`{command = "/opt/hermes-mcp", args = ["connect", "s"]}`:                             true,
		`{command = 'C:\bin\hermes-mcp.exe', args = "--log-level debug serve"}`:              true,
		`{command = "hermes-mcp", args = "connect", env.HERMES_HOME = "${workspaceFolder}"}`: true,
		`{command = "hermes-mcp", args = "connect", env.HERMES_HOME = "/elsewhere"}`:         false,
		`{command = "hermes-mcp", args = "connect --profile=work"}`:                          false,
		`{command = "hermes-mcp", args = "-c /other.toml serve"}`:                            false,
		`{command = "hermes-mcp", args = "chaos wrap -- serve"}`:                             false,
		`{command = "other", args = "serve"}`:                                                false,
	} {
		c := files{"config.yaml": "mcp_servers: {s: {command: real}}", "mcp.toml": "mcp_servers.s = " + entry}.load(t)
		equal(t, entry, commands(c) == "s=real", skipped)
	}
}

func TestEditorsKeysForLogins(t *testing.T) {
	for path, tc := range map[string]struct {
		content string
		want    OAuth
	}{
		".mcp.json": {
			`{"mcpServers": {"a": {"type": "http", "url": "https://h", "oauth": {"callbackPort": 3118, "authServerMetadataUrl": "https://i/m"}}}}`,
			OAuth{RedirectHost: "localhost", RedirectPort: 3118, MetadataURL: "https://i/m"},
		},
		".gemini/settings.json": {
			`{"mcpServers": {"a": {"httpUrl": "https://h", "oauth": {"authorizationUrl": "https://i/a", "tokenUrl": "https://i/t", "registrationUrl": "https://i/r", "audiences": ["x", "y"]}}}}`,
			OAuth{AuthorizationURL: "https://i/a", TokenURL: "https://i/t", RegistrationURL: "https://i/r", AuthorizeParams: "audience=x+y"},
		},
		".codex/config.toml": {"[mcp_servers.a]\nurl = 'https://h'\noauth_resource = 'api://notes'", OAuth{Resource: "api://notes"}},
	} {
		c := files{path: tc.content}.load(t, Files(path))
		wantWarnings(t, c)
		equal(t, path, c.Servers[0].OAuth, &tc.want)
	}
}
