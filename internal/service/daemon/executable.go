package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// builtByGoRun matches where `go run` puts a program: in its work directory, or its cache.
var builtByGoRun = lazy.Regexp(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`)

// Executable returns the path by which editors should run this program. It prefers the
// one on PATH, which outlasts an upgrade when it is a package manager's link.
func Executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program's path: %w", err)
	}
	if builtByGoRun().MatchString(filepath.ToSlash(self)) {
		return "", errors.New("--apply gives the editors this program's path, and `go run` does not keep the program; install it with `go install`, and run that")
	}
	if onPath, err := exec.LookPath("hermes-mcp"); err == nil && filepath.IsAbs(onPath) {
		a, errA := os.Stat(self)
		b, errB := os.Stat(onPath)
		if errA == nil && errB == nil && os.SameFile(a, b) {
			return onPath, nil
		}
	}
	return self, nil
}
