package editors

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A Gateway is what tells one hermes-mcp from another on the same machine.
type Gateway struct {
	// Root is the home of the default profile, and Home that of Profile.
	Root, Home, Profile string
	// Files are the configs that it reads.
	Files []string
}

var ourName = lazy.Regexp(`(?i)(^|[/\\])hermes-mcp(\.exe)?$`)

// IsRunBy reports whether a command connects to this gateway or serves it again,
// which as an entry of its own config would never end. A command that does not
// say which gateway it means is taken to mean this one.
func (g Gateway) IsRunBy(command string, args []string, env map[string]string) bool {
	if !isOurs(command) {
		return false
	}
	var verb, profile string
	files := filepath.SplitList(env["HERMES_MCP_CONFIG"])
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		isFile, isProfile := flag == "--config" || flag == "-c", flag == "--profile" || flag == "-p"
		if !joined && i+1 < len(args) && (isFile || isProfile || strings.HasPrefix(flag, "--log-")) {
			i++
			value = args[i]
		}
		switch {
		case isFile:
			files = append(files, value)
		case isProfile:
			profile = value
		case verb == "" && !strings.HasPrefix(flag, "-"):
			verb = flag
		}
	}
	switch home := env["HERMES_HOME"]; {
	case verb != "connect" && verb != "serve":
		return false
	case len(files) > 0:
		return slices.ContainsFunc(files, func(file string) bool {
			return slices.ContainsFunc(g.Files, func(own string) bool { return SamePath(absolute(file), own) })
		})
	case profile != "" && profile != g.Profile:
		return false
	default:
		return home == "" || SamePath(absolute(home), g.Root) || SamePath(absolute(home), g.Home)
	}
}

// isOurs knows the program by its name, or under any name if it is running now.
func isOurs(command string) bool {
	if ourName().MatchString(command) {
		return true
	}
	self, err := os.Executable()
	return err == nil && filepath.IsAbs(command) && SamePath(command, self)
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}
