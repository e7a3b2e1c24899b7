package sandbox

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

// A finder allows the files that a command needs in order to run: its program, and the runtime of that.
type finder struct {
	*access
	cmd  proc.Command
	seen map[string]bool
	// linked are the allowed paths that a runtime looks for in the home directory.
	linked []string
}

// allowProgram returns cmd with the variables that its runtime needs under a private home, and the
// paths that must appear in that home too.
func allowProgram(a *access, cmd proc.Command) (_ proc.Command, linked []string) {
	f := &finder{access: a, cmd: cmd, seen: map[string]bool{}}
	f.executable(cmd.Path, false)
	for _, source := range launcher.Sources(cmd) {
		f.source(source)
	}
	// Servers often start one of these, and uv looks for one.
	for _, name := range []string{"node", "python3", "python"} {
		f.executable(cmd.Find(name), true)
	}
	for _, entry := range cmd.Env {
		if name, value, _ := strings.Cut(entry, "="); namesFiles(name) {
			for _, path := range filepath.SplitList(value) {
				f.imply(f.followUnlessPlanted(cmd.Abs(path)))
			}
		}
	}
	return f.cmd, f.linked
}

// namesFiles reports whether a variable leads a runtime to libraries or certificates.
func namesFiles(name string) bool {
	return strings.HasPrefix(name, "SSL_CERT_") || strings.HasSuffix(name, "_CA_BUNDLE") ||
		slices.Contains([]string{"NODE_EXTRA_CA_CERTS", "NODE_PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "JAVA_HOME"}, name)
}

func (f *finder) followUnlessPlanted(path string) string {
	if target, planted := f.resolve(path); !planted {
		return target
	}
	return ""
}

// executable allows a program. One that the server could have chosen is allowed only if it is a runtime.
func (f *finder) executable(path string, chosenByServer bool) {
	if path == "" || f.seen[path] {
		return
	}
	target, planted := f.resolve(path)
	if (planted || chosenByServer) && !launcher.IsRuntime(target) && !isShim(path) {
		return
	}
	f.seen[path] = true
	f.imply(target)
	f.versionManager(path)
	f.virtualEnv(filepath.Dir(filepath.Dir(path)))
	f.installation(target)
	if launcher.IsSource(target) || strings.Contains(target, "/node_modules/") {
		f.code(target)
	}
	for _, name := range interpreters(target) {
		f.executable(f.cmd.Find(name), true)
	}
}

// interpreters returns the programs that a script names: on its #! line, and for a shell script anywhere.
func interpreters(path string) []string {
	const maxBytes = 16 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	r := bufio.NewReader(io.LimitReader(file, maxBytes))
	line, _ := r.ReadString('\n')
	line, isScript := strings.CutPrefix(line, "#!")
	if !isScript {
		return nil
	}
	if strings.HasSuffix(strings.TrimSpace(line), "sh") {
		rest, _ := io.ReadAll(r)
		line += string(rest)
	}
	userHome, _ := os.UserHomeDir()
	words := strings.Fields(strings.NewReplacer(`"`, " ", "'", " ", "$HOME", userHome, "${HOME}", userHome, "~", userHome).Replace(line))
	return slices.DeleteFunc(words, func(word string) bool { return !launcher.IsRuntime(word) })
}

// source allows a script, or a directory of code, that the command line names.
func (f *finder) source(path string) {
	target, planted := f.resolve(path)
	if planted {
		return
	}
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		f.imply(target)
		f.virtualEnv(filepath.Join(target, ".venv"))
		f.listIfOpen(filepath.Dir(target)) // Python finds a package by listing its directory.
		f.modules(target)
		return
	}
	f.imply(target)
	f.code(target)
}

// code allows what a script imports: its project, or if it has none the code beside it.
func (f *finder) code(script string) {
	dir := filepath.Dir(script)
	f.modules(dir)
	if strings.Contains(script, "/node_modules/") {
		return
	}
	for at := dir; !f.isBroad(at); at = filepath.Dir(at) {
		if slices.ContainsFunc([]string{"package.json", "pyproject.toml", "setup.py", "requirements.txt", "deno.json", "Gemfile", "composer.json"}, existsIn(at)) {
			f.imply(at)
			return
		}
	}
	if f.isBroad(dir) {
		return
	}
	if filepath.Ext(script) == ".py" {
		f.listIfOpen(dir)
	}
	entries, _ := os.ReadDir(dir) // Then the script has to do without.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type().IsRegular() && launcher.IsSource(path) ||
			entry.IsDir() && (slices.Contains([]string{"lib", "src", "dist"}, entry.Name()) || existsIn(path)("__init__.py")) {
			f.imply(path)
		}
	}
}

// modules allows what Node.js looks for in each directory above a file.
func (f *finder) modules(dir string) {
	for ; dir != "/" && dir != "."; dir = filepath.Dir(dir) {
		f.imply(filepath.Join(dir, "node_modules"))
		f.imply(filepath.Join(dir, "package.json"))
	}
}

func existsIn(dir string) func(name string) bool {
	return func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
}
