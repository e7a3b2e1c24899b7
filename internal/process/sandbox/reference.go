package sandbox

import (
	"path/filepath"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

// referenceVariables returns the variables without which a reference server would work only unconfined.
// cmd still has the user's own HOME, and home is the private one.
func referenceVariables(cmd proc.Command, home string) []string {
	for _, path := range append(launcher.Sources(cmd), cmd.Path) {
		dir := filepath.Dir(realPath(path))
		switch {
		case strings.HasSuffix(dir, "/@modelcontextprotocol/server-memory/dist"):
			// By default its file lies among its code. One that is there already is left in use, since
			// the server would seem to have forgotten everything.
			const variable, name = "MEMORY_FILE_PATH", "memory.jsonl"
			if cmd.Getenv(variable) == "" && !existsIn(dir)(name) {
				return []string{variable + "=" + filepath.Join(home, name)}
			}
		case strings.HasSuffix(dir, "/@modelcontextprotocol/server-filesystem/dist") && cmd.Getenv("HOME") != "":
			// It compares ~/notes with its own allowed directories before it follows a link, and
			// so refuses the one in the private home. It keeps nothing in a home.
			return []string{"HOME=" + cmd.Getenv("HOME")}
		}
	}
	return nil
}
