package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/installed"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

const programName = "hermes-mcp"

// builtByGoRun matches where `go run` puts a program: in its work directory, or its cache.
var builtByGoRun = lazy.Regexp(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`)

// Executable returns the path by which editors should run this program. It prefers a
// package manager's link, on PATH or off it, since that outlasts an upgrade.
func Executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program's path: %w", err)
	}
	if builtByGoRun().MatchString(filepath.ToSlash(self)) {
		return "", errors.New("the editors would be given this program's path, and `go run` does not keep the program; install it with `go install`, and run that")
	}
	return installed.BeyondUpgrade(cmp.Or(pathTo(self, programName), self), os.Getenv), nil
}

// A Program is the paths by which this program was known when it started, best first.
// A package manager moves its link to a new directory, and deletes the one that we run from.
type Program []string

// ThisProgram must be called at the start, while the paths still lead to it.
func ThisProgram() Program {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	var paths Program
	for _, name := range []string{os.Args[0], programName} {
		if path := pathTo(self, name); path != "" {
			paths = append(paths, path)
		}
	}
	return append(paths, self)
}

// pathTo returns the absolute path of a command if that is the file self, with its links kept.
func pathTo(self, command string) string {
	path, err := exec.LookPath(command)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	a, errA := os.Stat(self)
	b, errB := os.Stat(path)
	if errors.Join(err, errA, errB) != nil || !os.SameFile(a, b) {
		return ""
	}
	return path
}

// find returns the first of the paths that is still there. If an upgrade has left none,
// it looks for the version that replaced them, in our PATH, and then in the gateway's.
func (p Program) find(environ []string) (string, error) {
	candidates := slices.Clone(p)
	for _, path := range p {
		candidates = append(candidates, installed.Current(path, os.Getenv))
	}
	for _, list := range []string{os.Getenv("PATH"), proc.Command{Env: environ}.Getenv("PATH")} {
		for _, dir := range filepath.SplitList(installed.CurrentList(list, os.Getenv)) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, programName))
			}
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("this program is no longer at %s, nor in PATH. Give the editor its new path, and restart the editor", strings.Join(slices.Compact(slices.Clone(p)), " or "))
}
