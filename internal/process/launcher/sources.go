package launcher

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

const shells = "sh bash dash zsh"

// kind returns a program's name without its version: python for python3.12.
func kind(path string) string { return strings.TrimRight(program(path), "0123456789.") }

// IsRuntime reports whether a program runs code that it is given.
func IsRuntime(path string) bool {
	return inWordList(kind(path), "node nodejs bun deno python pypy ruby php perl java dotnet uv uvx "+shells)
}

// IsSource reports whether a file is named like code.
func IsSource(path string) bool {
	return inWordList(filepath.Ext(path), ".js .mjs .cjs .ts .mts .py .rb .sh .php .pl .jar .dll")
}

// Sources returns the scripts, and the directories of code, that a runtime's command line has it
// run. The arguments after those are the server's own, and may name anything.
func Sources(cmd proc.Command) (paths []string) {
	name := kind(cmd.Path)
	if !IsRuntime(cmd.Path) && !inWordList(name, "env tsx ts-node fastmcp mcp") {
		return nil
	}
	var previous string
	for _, arg := range cmd.Args {
		option, value := previous, arg
		if before, after, joined := strings.Cut(arg, "="); joined && strings.HasPrefix(arg, "--") {
			option, value = before, after
		}
		previous = arg
		path := cmd.Abs(value)
		info, err := os.Stat(path)
		switch {
		case inWordList(name, shells) && strings.HasPrefix(option, "-") && strings.HasSuffix(option, "c"):
			for word := range strings.FieldsSeq(value) {
				if path := cmd.Abs(strings.Trim(word, `"';`)); IsSource(path) && exists(path) {
					return []string{path}
				}
			}
			return nil
		case inWordList(option, "-c -e --eval"):
			return paths
		case option == "-m":
			module, _, _ := strings.Cut(value, ".")
			return append(paths, existing(cmd.Abs(module), cmd.Abs(module+".py"))...)
		case name == "uv" && value == "run" && len(paths) == 0:
			if exists(cmd.Abs("pyproject.toml")) && !strings.Contains(strings.Join(cmd.Args, " "), "--directory") {
				paths = append(paths, cmd.Abs(""))
			}
		case err != nil || value == "":
		case inWordList(option, "--directory --project"):
			paths, cmd.Dir = append(paths, path), path
		case inWordList(option, "-r --require --import --loader"):
			paths = append(paths, path)
		case IsSource(path), info.IsDir() && (exists(filepath.Join(path, "package.json")) || exists(filepath.Join(path, "__main__.py"))):
			return append(paths, path)
		case info.Mode().IsRegular() && !strings.HasPrefix(option, "--") && name != "env" && name != "uv":
			return append(paths, path)
		}
	}
	return paths
}

func existing(paths ...string) (found []string) {
	for _, path := range paths {
		if exists(path) {
			found = append(found, path)
		}
	}
	return found
}

// Origin returns a text that is the same for commands that run the same server, in any version.
func Origin(cmd proc.Command) string {
	if pkg, ok := Parse(cmd); ok {
		return string(pkg.Ecosystem) + " " + pkg.Name
	}
	if sources := Sources(cmd); len(sources) > 0 {
		return strings.Join(sources, " ")
	}
	if IsRuntime(cmd.Path) || program(cmd.Path) == "npx" {
		return strings.Join(append([]string{kind(cmd.Path)}, cmd.Args...), " ")
	}
	if filepath.Base(cmd.Path) == cmd.Path {
		return cmd.Path
	}
	return cmd.Abs(cmd.Path)
}
