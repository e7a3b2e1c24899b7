package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// A Command is a program that is ready to start.
type Command struct {
	// Path is absolute.
	Path string
	// Args leaves out the program's own name.
	Args []string
	// Env is the whole environment.
	Env []string
	// Dir is the working directory. Empty means ours.
	Dir string
}

// Resolve finds an entry's program as a shell would in the child's directory and
// environment. parent is our environment, and home is the Hermes home, or empty.
// Its errors are permanent.
func Resolve(s *config.Server, parent []string, home string) (Command, error) {
	if !s.Inherit {
		s = followUpgrades(s, parent)
	}
	userHome := getenv(parent, "HOME")
	if onWindows {
		userHome = cmp.Or(getenv(parent, "USERPROFILE"), userHome)
	}
	cmd := Command{Args: slices.Clone(s.Args), Env: Environment(parent, s)}
	if s.Dir != "" {
		dir, err := directory(expandHome(s.Dir, userHome))
		if err != nil {
			return Command{}, permanent(err, "Create the directory, or correct the entry's cwd.")
		}
		cmd.Dir = dir
	}

	name := expandHome(strings.TrimSpace(s.Command), userHome)
	if s.Inherit {
		if path, err := cmd.withExecPath().find(name, nil); err == nil {
			cmd.Path = path
			return cmd, nil
		}
	}
	path, err := cmd.find(name, nodeDirs(name, home, userHome))
	if err != nil {
		return Command{}, cmd.explainMissing(name, err)
	}
	return cmd.WithProgram(path), nil
}

// withExecPath returns c with its PATH as an editor's execvp would read it.
func (c Command) withExecPath() Command {
	if onWindows {
		return c
	}
	dirs := filepath.SplitList(cmp.Or(c.Getenv("PATH"), "/bin:/usr/bin"))
	for i, dir := range dirs {
		dirs[i] = cmp.Or(dir, ".")
	}
	return c.WithEnv("PATH=" + strings.Join(dirs, ":"))
}

func permanent(err error, next string) error {
	return &failure.Error{Class: failure.Permanent, Next: next, Err: err}
}

func expandHome(path, home string) string {
	rest, ok := strings.CutPrefix(path, "~")
	if !ok || home == "" || rest != "" && !os.IsPathSeparator(rest[0]) {
		return path
	}
	return filepath.Join(home, rest)
}

func directory(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the working directory %q does not exist", dir)
	case err != nil:
		return "", fmt.Errorf("the working directory cannot be used: %w", err)
	case !info.IsDir():
		return "", fmt.Errorf("the working directory %q is not a directory", dir)
	}
	return filepath.Abs(dir)
}

// nodeDirs returns where else Node's programs may be. A host that was started
// from a desktop often has a PATH without them.
func nodeDirs(name, home, userHome string) []string {
	if name != "npx" && name != "npm" && name != "node" {
		return nil
	}
	var dirs []string
	if abs, err := filepath.Abs(home); home != "" && err == nil {
		dirs = append(dirs, filepath.Join(abs, "node", "bin"))
	}
	if userHome != "" {
		dirs = append(dirs, filepath.Join(userHome, ".local", "bin"))
	}
	return append(dirs, "/usr/local/bin")
}

func isBare(name string) bool { return filepath.Base(name) == name }

// Find returns the program that the command would start by that name or path, or "".
func (c Command) Find(name string) string {
	path, _ := c.find(name, nil) // The empty path says it.
	return path
}

// Abs returns the file that a path means to the command.
func (c Command) Abs(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Dir, path)
	}
	abs, _ := filepath.Abs(path) // In a deleted directory it means none.
	return abs
}

func (c Command) find(name string, moreDirs []string) (string, error) {
	if !isBare(name) {
		return c.executable(name)
	}
	for _, dir := range append(filepath.SplitList(c.Getenv("PATH")), moreDirs...) {
		if dir == "" {
			continue // an empty entry is not taken to mean the working directory
		}
		if path, err := c.executable(dir + string(filepath.Separator) + name); err == nil {
			return path, nil
		}
	}
	return "", fs.ErrNotExist
}

func (c Command) executable(path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir := c.Dir
		// The parent of a directory that was entered by a link is its target's, and not the link's.
		if target, err := filepath.EvalSymlinks(c.Abs(".")); err == nil && strings.Contains(path, "..") && !onWindows {
			dir = target
		}
		path = filepath.Join(dir, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return exec.LookPath(path)
}

func (c Command) explainMissing(name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, exec.ErrNotFound) {
		return permanent(fmt.Errorf("the command %q cannot be run: %w", name, cmp.Or(errors.Unwrap(err), err)),
			"Check that it is a file, and that it is executable.")
	}
	words := strings.Fields(name)
	switch {
	case len(words) > 1:
		if _, err := c.find(words[0], nil); err == nil {
			// The rest is arguments, which may hold a credential.
			name = words[0] + " ..."
		}
		return permanent(fmt.Errorf("the command %q has spaces and is not a file", name),
			"Put only the program in command, and split the rest into args.")
	case isBare(name):
		return permanent(fmt.Errorf("the command %q was not found in PATH", name), installAdvice(name))
	case !filepath.IsAbs(name):
		name = filepath.Join(c.Dir, name)
	}
	return permanent(fmt.Errorf("the command %q was not found", name), "Correct the entry's command.")
}

func installAdvice(name string) string {
	what := "it"
	switch name {
	case "npx", "npm", "node":
		what = "Node.js"
	case "uvx", "uv":
		what = "uv"
	}
	return "Install " + what + ", or give the command's full path."
}

// WithProgram returns c running the program at an absolute path. Its directory is
// put first in PATH unless it is there, so that a script finds what lies beside it.
func (c Command) WithProgram(path string) Command {
	c.Path = path
	dirs, search := filepath.Dir(path), c.Getenv("PATH")
	if slices.Contains(filepath.SplitList(search), dirs) {
		return c
	}
	if search != "" {
		dirs += string(filepath.ListSeparator) + search
	}
	return c.WithEnv("PATH=" + dirs)
}
