package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// installation allows the libraries of a program that lies in PREFIX/bin, as under nvm, conda or pyenv.
func (f *finder) installation(program string) {
	prefix := filepath.Dir(filepath.Dir(program))
	if strings.HasPrefix(filepath.Base(program), "python") {
		f.implyInHome(".local/lib") // pip install --user
	}
	if filepath.Base(filepath.Dir(program)) != "bin" || !existsIn(prefix)("lib") || f.isBroad(prefix) || prefix == filepath.Join(f.userHome, ".local") {
		return
	}
	for _, name := range []string{"bin", "lib", "lib64", "libexec", "include", "share", "ssl", "conf", "etc/npmrc"} {
		f.imply(filepath.Join(prefix, name))
	}
}

// virtualEnv allows a Python environment, its interpreter, and the project that it is an editable install of.
func (f *finder) virtualEnv(dir string) {
	if !existsIn(dir)("pyvenv.cfg") {
		return
	}
	dir = f.followUnlessPlanted(dir)
	if dir == "" {
		return
	}
	f.imply(dir)
	f.executable(f.cmd.Find(filepath.Join(dir, "bin", "python")), true)
	for line := range strings.Lines(readSmall(filepath.Join(dir, "pyvenv.cfg"))) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
			f.executable(f.cmd.Find(filepath.Join(strings.TrimSpace(value), "python3")), true)
		}
	}
	project := filepath.Dir(dir)
	files, _ := filepath.Glob(filepath.Join(dir, "lib", "*", "site-packages", "*.pth"))
	for _, file := range files {
		editable := strings.HasPrefix(filepath.Base(file), "__editable__") || strings.HasPrefix(readSmall(file), project)
		if editable && !f.isUntrusted(dir) {
			f.imply(project)
		}
	}
}

// readSmall returns "" for anything but a small regular file.
func readSmall(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 64<<10 {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

// isShim reports whether a program is a version manager's stand-in for the version that it chooses.
func isShim(path string) bool {
	dir := filepath.Dir(path)
	return filepath.Base(dir) == "shims" || filepath.Base(dir) == "bin" && existsIn(dir)("volta-shim")
}

// versionManager allows the versions that a shim chooses among, and the files by which it does.
func (f *finder) versionManager(shim string) {
	if !isShim(shim) {
		return
	}
	root := filepath.Dir(filepath.Dir(shim))
	if !f.imply(f.followUnlessPlanted(root)) {
		return
	}
	f.linked = append(f.linked, root)
	// A version may be a link to one that was installed by other means.
	for _, versions := range []string{"versions/*", "installs/*/*"} {
		programs, _ := filepath.Glob(filepath.Join(root, versions, "bin", filepath.Base(shim)))
		for _, program := range programs {
			if !within(realPath(program), realPath(root)) {
				f.executable(program, true)
			}
		}
	}
	// A shim runs its manager, which may be installed elsewhere.
	manager := strings.TrimPrefix(filepath.Base(root), ".")
	f.executable(f.cmd.Find(manager), false)
	versionFiles := []string{".python-version", ".node-version", ".nvmrc", ".ruby-version", ".tool-versions"}
	switch manager {
	case "mise":
		versionFiles = append(versionFiles, "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml")
		f.mise(root)
	case "volta":
		versionFiles = append(versionFiles, "package.json")
	}
	f.implyInHome(versionFiles...)
	for dir := f.cmd.Abs(""); dir != "/" && dir != "." && dir != ""; dir = filepath.Dir(dir) {
		for _, name := range versionFiles {
			f.imply(filepath.Join(dir, name))
		}
	}
}

// mise allows its settings, and tells it where they are. Under another HOME it would take the global
// ones for those of a project above the working directory, and refuse them as not trusted.
func (f *finder) mise(root string) {
	f.implyInHome(".local/state/mise/trusted-configs")
	base := cmp.Or(f.cmd.Getenv("XDG_CONFIG_HOME"), filepath.Join(f.cmd.Getenv("HOME"), ".config"))
	settings := f.cmd.Abs(cmp.Or(f.cmd.Getenv("MISE_CONFIG_DIR"), filepath.Join(base, "mise")))
	if f.imply(f.followUnlessPlanted(settings)) {
		f.cmd = f.cmd.WithEnv("MISE_CONFIG_DIR=" + settings)
	}
	f.cmd = f.cmd.WithEnv("MISE_DATA_DIR=" + cmp.Or(f.cmd.Getenv("MISE_DATA_DIR"), root))
}

// implyInHome allows what a program looks for in its home directory.
func (f *finder) implyInHome(names ...string) {
	userHome, err := os.UserHomeDir()
	for _, name := range names {
		if path := filepath.Join(userHome, name); err == nil && f.imply(f.followUnlessPlanted(path)) {
			f.linked = append(f.linked, path)
		}
	}
}
