package editors

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Place is where a host keeps a config.
type Place struct {
	Host Host
	Path string
}

// projectPlaces are patterns below a project's directory.
func projectPlaces() []Place {
	return []Place{
		{ClaudeCode, ".mcp.json"}, {Cursor, ".cursor/mcp.json"}, {VSCode, ".vscode/mcp.json"}, {VSCode, ".vscode/settings.json"},
		{Codex, ".codex/config.toml"}, {Gemini, ".gemini/settings.json"}, {Zed, ".zed/settings.json"}, {Roo, ".roo/mcp.json"},
		{OpenCode, "opencode.json"}, {OpenCode, "opencode.jsonc"},
		{Continue, ".continue/mcpServers/*.yaml"}, {Continue, ".continue/mcpServers/*.yml"}, {Continue, ".continue/mcpServers/*.json"},
	}
}

// Find returns the files that exist: the user's own, then those of the project
// that workDir is in. Hermes's are left to the caller, who knows its profile.
func Find(userHome, workDir string, getenv func(string) string) []Place {
	var found []Place
	look := func(dir string, places ...Place) {
		for _, place := range places {
			// The directory's own name must not be taken for a pattern.
			matches, _ := fs.Glob(os.DirFS(dir), place.Path)
			for _, match := range matches {
				path := filepath.Join(dir, filepath.FromSlash(match))
				if isFile(path) && !slices.ContainsFunc(found, func(p Place) bool { return followed(p.Path) == followed(path) }) {
					found = append(found, Place{place.Host, path})
				}
			}
		}
	}
	if userHome != "" {
		// Each system's directory is tried on all, since dotfiles travel.
		settings := func(places ...Place) {
			for _, dir := range []string{
				getenv("XDG_CONFIG_HOME"), filepath.Join(userHome, ".config"), filepath.Join(userHome, "Library", "Application Support"),
				cmp.Or(getenv("APPDATA"), filepath.Join(userHome, "AppData", "Roaming")),
			} {
				look(dir, places...)
			}
		}
		look(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), userHome), Place{ClaudeCode, ".claude.json"})
		settings(Place{ClaudeDesktop, "Claude/claude_desktop_config.json"})
		look(userHome, Place{Cursor, ".cursor/mcp.json"})
		for _, editor := range []string{"Code", "Code - Insiders", "VSCodium"} {
			settings(Place{VSCode, editor + "/User/mcp.json"}, Place{VSCode, editor + "/User/profiles/*/mcp.json"}, Place{VSCode, editor + "/User/settings.json"})
		}
		look(cmp.Or(getenv("CODEX_HOME"), filepath.Join(userHome, ".codex")), Place{Codex, "config.toml"})
		look(userHome, Place{Gemini, ".gemini/settings.json"},
			Place{Windsurf, ".codeium/windsurf/mcp_config.json"}, Place{Windsurf, ".codeium/mcp_config.json"},
			Place{Cline, ".cline/data/settings/cline_mcp_settings.json"})
		settings(Place{Zed, "zed/settings.json"},
			Place{Cline, "*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
			Place{Roo, "*/User/globalStorage/rooveterinaryinc.roo-cline/settings/*mcp_settings.json"},
			Place{OpenCode, "opencode/opencode.json"}, Place{OpenCode, "opencode/opencode.jsonc"},
			Place{Goose, "goose/config.yaml"}, Place{Goose, "Block/goose/config/config.yaml"})
		look(userHome, Place{Continue, ".continue/config.yaml"}, Place{Continue, ".continue/mcpServers/*.yaml"}, Place{Continue, ".continue/mcpServers/*.json"})
	}
	look(workDir, projectPlaces()...)
	look(repositoryOf(workDir), projectPlaces()...)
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
