package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// toolName matches the name at the start of a requirement, or of a wheel's file.
var toolName = lazy.Regexp(`^[A-Za-z0-9][\w.-]*`)

// planUVX has uv build the tool's environment in a private cache, and say where that is. uv
// writes its cache whenever it runs, so the tool is then started without it.
func (p *Plan) planUVX(args []string, packages string) {
	options, operands := splitOptions(args, uvOptions)
	if len(operands) == 0 {
		return
	}
	cmd, tool := p.Command, operands[0]
	words := slices.Clone(cmd.Args[:len(cmd.Args)-len(operands)])
	words = slices.DeleteFunc(words, func(word string) bool { return inWordList(word, "-- --no-cache -n") })
	// The interpreter runs no code of the packages with these options.
	ask := []string{"python", "-I", "-S", "-c", "import sys; print(sys.executable)"}
	switch {
	case slices.ContainsFunc(options, func(o option) bool { return o.name == "from" }):
	case pythonRequest().MatchString(tool):
		ask[0], tool = tool, "python"
	default:
		words = append(words, "--from", tool)
		tool = toolName().FindString(filepath.Base(tool))
		if pythonFile().MatchString(tool) || strings.HasSuffix(operands[0], ".whl") {
			tool, _, _ = strings.Cut(tool, "-")
		}
	}
	named := []string{operands[0]}
	for _, o := range options {
		named = append(named, o.value)
	}
	p.install = func(ctx context.Context, run Runner) (proc.Command, error) {
		out, err := run(ctx, uvStep(cmd, append(words, ask...), named, packages))
		if err != nil {
			return cmd, err
		}
		bin := filepath.Dir(strings.TrimSpace(string(out)))
		path := cmp.Or(cmd.Find(filepath.Join(bin, tool)), cmd.Find(filepath.Join(bin, separators().ReplaceAllString(strings.ToLower(tool), "-"))))
		if path == "" {
			return cmd, &failure.Error{
				Class: failure.Permanent, Err: fmt.Errorf("the package has no program named %q", tool), Next: "Name the package with --from in args, and then its program.",
			}
		}
		cmd.Args = operands[1:]
		return cmd.WithProgram(path), nil
	}
}

func uvStep(server proc.Command, args, named []string, packages string) Step {
	cmd := stepCommand(server, func(name, value string) bool {
		if !strings.HasPrefix(name, "UV_") || inWordList(name, "UV_CACHE_DIR UV_TOOL_DIR UV_NO_CACHE") {
			return false
		}
		named = append(named, value)
		return true
	}, server.Path, args...)

	home := server.Getenv("HOME")
	settings := filepath.Join(cmp.Or(server.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "uv")
	data := filepath.Join(cmp.Or(server.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "uv")
	text, _ := os.ReadFile(cmp.Or(server.Getenv("UV_CONFIG_FILE"), filepath.Join(settings, "uv.toml"))) // Most users have none.
	step := Step{Read: append(pathsIn(server, append(named, string(text))...), settings), Write: []string{packages}, Fetches: true}

	// The Pythons that uv has installed for the user serve as they are. Any other goes beside the cache.
	pythons, _ := filepath.Glob(filepath.Join(cmp.Or(server.Getenv("UV_PYTHON_INSTALL_DIR"), filepath.Join(data, "python")), "*", "bin", "python3"))
	slices.SortFunc(pythons, func(a, b string) int { return slices.Compare(pythonVersion(a), pythonVersion(b)) })
	for _, python := range pythons {
		cmd = cmd.WithProgram(python)
		step.Read = append(step.Read, filepath.Dir(filepath.Dir(python)))
	}
	cmd.Path = server.Path
	step.Command = cmd.WithEnv("UV_CACHE_DIR="+filepath.Join(packages, "uv-cache"), "UV_PYTHON_INSTALL_DIR="+filepath.Join(packages, "uv-python"))
	return step
}

// pythonVersion reads a path such as cpython-3.12.1-linux/bin/python3.
func pythonVersion(path string) []int {
	_, version, _ := strings.Cut(filepath.Base(filepath.Dir(filepath.Dir(path))), "-")
	return numbers(version)
}
