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
	}
}

// Find returns the files that exist: the user's own, then those of the project
// that workDir is in. Hermes's are left to the caller, who knows its profile.
func Find(userHome, workDir string, getenv func(string) string) []Location {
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
		// Each system's directory is tried on all, since dotfiles travel.
		settings := func(locations ...Location) {
			for _, dir := range []string{
				getenv("XDG_CONFIG_HOME"), filepath.Join(userHome, ".config"), filepath.Join(userHome, "Library", "Application Support"),
				cmp.Or(getenv("APPDATA"), filepath.Join(userHome, "AppData", "Roaming")),
			} {
				look(dir, locations...)
			}
		}
		look(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), userHome), Location{ClaudeCode, ".claude.json"})
		settings(Location{ClaudeDesktop, "Claude/claude_desktop_config.json"})
		look(userHome, Location{Cursor, ".cursor/mcp.json"})
		for _, edition := range []string{"Code", "Code - Insiders", "VSCodium"} {
			settings(Location{VSCode, edition + "/User/mcp.json"}, Location{VSCode, edition + "/User/profiles/*/mcp.json"}, Location{VSCode, edition + "/User/settings.json"})
		}
		look(cmp.Or(getenv("CODEX_HOME"), filepath.Join(userHome, ".codex")), Location{Codex, "config.toml"})
		look(userHome, Location{Gemini, ".gemini/settings.json"},
			Location{Windsurf, ".codeium/windsurf/mcp_config.json"}, Location{Windsurf, ".codeium/mcp_config.json"},
			Location{Cline, ".cline/data/settings/cline_mcp_settings.json"})
		settings(Location{Zed, "zed/settings.json"},
			Location{Cline, "*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
			Location{Roo, "*/User/globalStorage/rooveterinaryinc.roo-cline/settings/*mcp_settings.json"},
			Location{OpenCode, "opencode/opencode.json"}, Location{OpenCode, "opencode/opencode.jsonc"},
			Location{Goose, "goose/config.yaml"}, Location{Goose, "Block/goose/config/config.yaml"})
		look(userHome, Location{Continue, ".continue/config.yaml"}, Location{Continue, ".continue/mcpServers/*.yaml"}, Location{Continue, ".continue/mcpServers/*.json"})
	}
	look(workDir, projectLocations()...)
	look(repositoryOf(workDir), projectLocations()...)
	return found
}

// repositoryOf returns the top of the Git repository that dir is in, or dir.
func repositoryOf(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
