package launcher

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

// Name returns what a person would call the server that a command runs: its package, script or program.
func Name(command string, args []string) string {
	if pkg, ok := Parse(proc.Command{Path: command, Args: args}); ok {
		return path.Base(pkg.Name)
	}
	name := program(command)
	if inWordList(strings.TrimRight(name, "0123456789."), "node bun deno python ruby php java dotnet sh bash uv") {
		if i := slices.IndexFunc(args, func(arg string) bool { return arg != "run" && !strings.HasPrefix(arg, "-") }); i >= 0 && !strings.ContainsAny(args[i], " \n=") {
			script := filepath.Base(args[i])
			return cmp.Or(strings.TrimSuffix(script, filepath.Ext(script)), name)
		}
	}
	return cmp.Or(name, "server")
}
