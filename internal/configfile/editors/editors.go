// Package editors knows where the programs that run MCP servers keep their configs,
// and translates their entries into our keys, units and variables.
//
// It works on parsed trees, runs nothing and fills in no variables. Keys that it
// does not know pass through, for the config package to read or to warn of.
package editors

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
)

// An Editor is a program that runs MCP servers from a config of its own. Hermes counts as one.
type Editor string

// The editors.
const (
	Hermes        Editor = "Hermes"
	ClaudeCode    Editor = "Claude Code"
	ClaudeDesktop Editor = "Claude Desktop"
	Cursor        Editor = "Cursor"
	VSCode        Editor = "VS Code"
	Codex         Editor = "Codex"
	Gemini        Editor = "Gemini CLI"
	Windsurf      Editor = "Windsurf"
	Zed           Editor = "Zed"
	Cline         Editor = "Cline"
	Roo           Editor = "Roo"
	OpenCode      Editor = "opencode"
	Goose         Editor = "Goose"
	Continue      Editor = "Continue"
	Copilot       Editor = "Copilot CLI"
	Amp           Editor = "Amp"
	Crush         Editor = "Crush"
	Kiro          Editor = "Kiro"
	// Other wrote an mcpServers that shows no sign of any of them.
	Other Editor = "other"
)

// All returns every editor but Other.
func All() []Editor {
	return []Editor{
		Hermes, ClaudeCode, ClaudeDesktop, Cursor, VSCode, Codex, Gemini, Windsurf, Zed, Cline, Roo, OpenCode, Goose, Continue, Copilot, Amp, Crush, Kiro,
	}
}

// Slug returns the editor's name as part of a server's.
func (e Editor) Slug() string { return strings.ToLower(strings.ReplaceAll(string(e), " ", "-")) }

// Native reports whether the editor's files are in our own format, settings included.
func (e Editor) Native() bool { return e == Hermes || e == Other }

// Recognise returns the editor whose file this is. The key that holds the servers
// decides first, then the path, then the keys that only one editor has.
func Recognise(path string, root *document.Node) Editor {
	byPath := editorByPath(path)
	switch {
	case root.Has("mcp_servers"):
		if filepath.Base(path) != "mcp.toml" && (byPath == Codex || isCodex(path, root)) {
			return Codex
		}
		return Hermes
	case root.At("mcpServers").Kind == document.List && (byPath == Continue || anyHas(root.At("mcpServers").Items, "name")):
		return Continue
	case root.Has("powers", "mcpServers"):
		return Kiro
	case root.Has("mcpServers"):
		if !slices.Contains([]Editor{"", Codex, Zed, Goose, OpenCode, Amp, Crush}, byPath) {
			return byPath
		}
		return editorByEntries(path, root)
	case root.Has("context_servers"):
		return Zed
	case root.At("extensions").Kind == document.Map && (byPath == Goose || anyHas(values(root.At("extensions")), "type", "cmd", "uri")):
		return Goose
	case byPath == Crush, byPath != OpenCode && isCrush(root):
		return Crush
	case byPath == OpenCode, isOpenCode(root.At("mcp")), isOpenCode(root.At("mcp", "servers")):
		return OpenCode
	case vsCodeRoot(root) != nil:
		return VSCode
	case root.Has("amp.mcpServers"), root.Has("amp", "mcpServers"):
		return Amp
	case root.At("projects").Kind == document.Map && anyHas(values(root.At("projects")), "mcpServers"):
		return ClaudeCode
	case byPath != "":
		return byPath
	default:
		return Hermes
	}
}

func editorByPath(path string) Editor {
	slashed := strings.ToLower(filepath.ToSlash(path))
	for _, known := range []struct {
		suffix string
		editor Editor
	}{
		{"/claude_desktop_config.json", ClaudeDesktop}, {"/.mcp.json", ClaudeCode}, {"/.claude.json", ClaudeCode},
		{"/.cursor/mcp.json", Cursor}, {"/.vscode/mcp.json", VSCode}, {"/.codex/config.toml", Codex},
		{"/.gemini/settings.json", Gemini}, {"/windsurf/mcp_config.json", Windsurf}, {"/.codeium/mcp_config.json", Windsurf},
		{"zed/settings.json", Zed}, {"/cline_mcp_settings.json", Cline}, {"/mcp_settings.json", Roo}, {"/.roo/mcp.json", Roo},
		{"/opencode.json", OpenCode}, {"/opencode.jsonc", OpenCode}, {"/goose/config.yaml", Goose}, {"/.continue/config.yaml", Continue},
		{"/.copilot/mcp-config.json", Copilot}, {"amp/settings.json", Amp}, {"/crush.json", Crush}, {"/.crush.json", Crush}, {"/.kiro/settings/mcp.json", Kiro},
	} {
		if strings.HasSuffix(slashed, known.suffix) {
			return known.editor
		}
	}
	if strings.Contains(slashed, "/.continue/mcpservers/") {
		return Continue
	}
	return ""
}

// editorByEntries tells apart the editors that share the key mcpServers.
func editorByEntries(path string, root *document.Node) Editor {
	entries := values(root.At("mcpServers"))
	says := func(key, text string) bool {
		return slices.ContainsFunc(entries, func(e *document.Node) bool { return e.At(key).Text == text })
	}
	switch {
	case anyHas(entries, "httpUrl", "includeTools", "excludeTools", "authProviderType"), says("trust", "true"),
		root.Has("mcp", "allowed"), root.Has("mcp", "excluded"), root.Has("selectedAuthType"), root.Has("security", "auth"):
		return Gemini
	case root.Has("projects"), root.Has("numStartups"), anyHas(entries, "headersHelper", "alwaysLoad"):
		return ClaudeCode
	case slices.ContainsFunc(entries, func(e *document.Node) bool { return e.At("tools").Kind == document.List }):
		return Copilot
	case anyHas(entries, "serverUrl"):
		return Windsurf
	case anyHas(entries, "alwaysAllow", "watchPaths"):
		return Roo
	case anyHas(entries, "autoApprove", "transportType"), says("type", "streamableHttp"):
		return Cline
	case root.Has("globalShortcut"), root.Has("preferences"):
		return ClaudeDesktop
	case anyHas(entries, "envFile"):
		return Cursor
	}
	// A copy is often named after its editor.
	words := strings.FieldsFunc(strings.ToLower(filepath.Base(path)), func(r rune) bool { return r < 'a' || r > 'z' })
	for _, editor := range []Editor{Gemini, Windsurf, Cline, Roo, Cursor, Copilot, Kiro} {
		if word, _, _ := strings.Cut(editor.Slug(), "-"); slices.Contains(words, word) {
			return editor
		}
	}
	if filepath.Base(path) == "settings.json" {
		return Gemini
	}
	return Other
}

func isCodex(path string, root *document.Node) bool {
	return anyHas(values(root.At("mcp_servers")), "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec", "env_vars",
		"bearer_token_env_var", "http_headers", "env_http_headers", "enabled_tools", "disabled_tools") ||
		strings.EqualFold(filepath.Ext(path), ".toml") && anyHas([]*document.Node{root}, "model", "model_provider", "approval_policy", "sandbox_mode")
}

func isOpenCode(section *document.Node) bool {
	return slices.ContainsFunc(values(section), func(e *document.Node) bool {
		kind := e.At("type").Text
		return kind == "local" || kind == "remote" || e.At("command").Kind == document.List
	})
}

func isCrush(root *document.Node) bool {
	return slices.ContainsFunc(values(root.At("mcp")), func(e *document.Node) bool {
		return slices.Contains([]string{"stdio", "http", "sse"}, e.At("type").Text)
	})
}

// vsCodeRoot returns the path to the servers in an mcp.json, a settings.json or a
// workspace file, or nil.
func vsCodeRoot(root *document.Node) []string {
	for _, path := range [][]string{{"servers"}, {"mcp", "servers"}, {"mcp.servers"}, {"settings", "mcp", "servers"}} {
		if root.At(path...).Kind == document.Map {
			return path
		}
	}
	return nil
}

func values(n *document.Node) []*document.Node {
	nodes := make([]*document.Node, len(n.Members))
	for i, m := range n.Members {
		nodes[i] = m.Value
	}
	return nodes
}

func anyHas(nodes []*document.Node, keys ...string) bool {
	return slices.ContainsFunc(nodes, func(n *document.Node) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return n.Has(key) })
	})
}
