package editors

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Location is where an editor keeps a config.
type Location struct {
	Editor Editor
	Path   string
}

// projectLocations are patterns below a project's directory.
func projectLocations() []Location {
	return []Location{
		{ClaudeCode, ".mcp.json"}, {Cursor, ".cursor/mcp.json"}, {VSCode, ".vscode/mcp.json"}, {VSCode, ".vscode/settings.json"},
		{Codex, ".codex/config.toml"}, {Gemini, ".gemini/settings.json"}, {Zed, ".zed/settings.json"}, {Roo, ".roo/mcp.json"},
		{OpenCode, "opencode.json"}, {OpenCode, "opencode.jsonc"},
		{Continue, ".continue/mcpServers/*.yaml"}, {Continue, ".continue/mcpServers/*.yml"}, {Continue, ".continue/mcpServers/*.json"},
		{Amp, ".amp/settings.json"}, {Crush, "crush.json"}, {Crush, ".crush.json"}, {Kiro, ".kiro/settings/mcp.json"},
	}
}

// settingsDirs has each system's directory, on all of them, since dotfiles travel.
func settingsDirs(userHome string) []string {
	return []string{
		os.Getenv("XDG_CONFIG_HOME"), under(userHome, ".config"), under(userHome, "Library", "Application Support"),
		cmp.Or(os.Getenv("APPDATA"), under(userHome, "AppData", "Roaming")), localAppData(userHome),
	}
}

func localAppData(userHome string) string {
	return cmp.Or(os.Getenv("LOCALAPPDATA"), under(userHome, "AppData", "Local"))
}

func codexDir(userHome string) string {
	return cmp.Or(os.Getenv("CODEX_HOME"), under(userHome, ".codex"))
}

func geminiDir(userHome string) string {
	return under(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), userHome), ".gemini")
}

// Find returns the files that exist: the user's own, then those of the project
// that workDir is in. Hermes's are left to the caller, who knows its profile.
func Find(userHome, workDir string) []Location {
	var found []Location
	look := func(dir string, locations ...Location) {
		for _, location := range locations {
			// The directory's own name must not be taken for a pattern.
			matches, _ := fs.Glob(os.DirFS(dir), location.Path)
			for _, match := range matches {
				path := filepath.Join(dir, filepath.FromSlash(match))
				if isFile(path) && !slices.ContainsFunc(found, func(p Location) bool { return resolveLinks(p.Path) == resolveLinks(path) }) {
					found = append(found, Location{location.Editor, path})
				}
			}
		}
	}
	if userHome != "" {
		settings := func(locations ...Location) {
			for _, dir := range settingsDirs(userHome) {
				look(dir, locations...)
			}
		}
		look(claudeStateDir(userHome), Location{ClaudeCode, ".claude.json"})
		// On Windows it is an MSIX package, which has an AppData of its own.
		look(localAppData(userHome), Location{ClaudeDesktop, "Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"})
		settings(Location{ClaudeDesktop, "Claude/claude_desktop_config.json"})
		look(userHome, Location{Cursor, ".cursor/mcp.json"})
		for _, edition := range []string{"Code", "Code - Insiders", "VSCodium"} {
			settings(Location{VSCode, edition + "/User/mcp.json"}, Location{VSCode, edition + "/User/profiles/*/mcp.json"}, Location{VSCode, edition + "/User/settings.json"})
		}
		look(codexDir(userHome), Location{Codex, "config.toml"})
		look(geminiDir(userHome), Location{Gemini, "settings.json"})
		look(userHome,
			Location{Windsurf, ".codeium/windsurf/mcp_config.json"}, Location{Windsurf, ".codeium/mcp_config.json"},
			Location{Cline, ".cline/data/settings/cline_mcp_settings.json"})
		settings(Location{Zed, "zed/settings.json"},
			Location{Cline, "*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
			Location{Roo, "*/User/globalStorage/rooveterinaryinc.roo-cline/settings/*mcp_settings.json"},
			Location{OpenCode, "opencode/opencode.json"}, Location{OpenCode, "opencode/opencode.jsonc"},
			Location{Goose, "goose/config.yaml"}, Location{Goose, "Block/goose/config/config.yaml"})
		look(userHome, Location{Continue, ".continue/config.yaml"}, Location{Continue, ".continue/mcpServers/*.yaml"}, Location{Continue, ".continue/mcpServers/*.json"})
		look(cmp.Or(os.Getenv("COPILOT_HOME"), under(userHome, ".copilot")), Location{Copilot, "mcp-config.json"})
		settings(Location{Amp, "amp/settings.json"}, Location{Amp, "amp/settings.jsonc"}, Location{Crush, "crush/crush.json"})
		look(userHome, Location{Kiro, ".kiro/settings/mcp.json"})
	}
	look(workDir, projectLocations()...)
	look(RepositoryOf(workDir), projectLocations()...)
	return found
}

// RepositoryOf returns the top of the Git repository that dir is in, or "".
func RepositoryOf(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return ""
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
