package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
)

// systemDirs are what every process can read.
func systemDirs() []string {
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/proc", "/sys", "/nix/store", "/gnu/store", "/snap",
		"/home/linuxbrew/.linuxbrew", "/run/current-system", "/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf", "/etc/resolv.conf",
		"/var/lib/ca-certificates", "/var/cache/fontconfig",
	}
}

// An access gathers the paths that one process may use. It keeps them with their links resolved.
type access struct {
	*places
	rules kernel.Rules
	// untrusted are the directories that the server, or an install of it, may have changed.
	untrusted []string
}

// newAccess allows the system, and the paths that the process will write.
func newAccess(p *places, write []string) *access {
	a := &access{places: p, untrusted: []string{realPath(p.packages), realPath(p.home)}}
	for _, path := range write {
		a.untrusted = append(a.untrusted, realPath(path))
	}
	a.rules.Write = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
	for _, dir := range systemDirs() {
		path, closed := realPath(dir), slices.Concat(a.state, []string{a.userHome, a.source})
		if slices.ContainsFunc(a.rules.Read, contains(path)) {
			continue
		}
		if dir == "/etc" && os.Geteuid() == 0 {
			a.listIfOpen(path)
			closed = append(closed, rootOnly(path, 2)...)
		}
		a.rules.Read = append(a.rules.Read, without(path, closed)...)
	}
	return a
}

// rootOnly returns what other users cannot read, down to depth levels below dir.
func rootOnly(dir string, depth int) (paths []string) {
	entries, _ := os.ReadDir(dir) // What cannot be listed is left to its mode.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type() == fs.ModeSymlink {
			continue
		} else if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 {
			paths = append(paths, path)
		} else if entry.IsDir() && depth > 1 {
			paths = append(paths, rootOnly(path, depth-1)...)
		}
	}
	return paths
}

// allowOwn allows a path that we have chosen, also inside our state.
func (a *access) allowOwn(path string, write bool) {
	path = realPath(path)
	if write {
		a.rules.Write = append(a.rules.Write, path)
	} else {
		a.rules.Read = append(a.rules.Read, path)
	}
}

var (
	errOurs    = errors.New("holds the state or the config of hermes-mcp, which no server may use")
	errPlanted = errors.New("is behind a link that the server could change")
)

// allow allows a path that the user has named. partly says that our state had to be cut out of it.
func (a *access) allow(path string, write bool) (partly bool, err error) {
	target, planted := a.resolve(path)
	if _, err := os.Stat(target); err != nil {
		return false, fmt.Errorf("cannot be used: %w", errors.Unwrap(err))
	}
	switch {
	case a.isOurs(target):
		return false, errOurs
	case planted:
		return false, errPlanted
	}
	parts := without(target, a.state)
	partly = !slices.Equal(parts, []string{target})
	if partly {
		a.rules.List = append(a.rules.List, target)
	}
	if write {
		a.rules.Write = append(a.rules.Write, parts...)
	} else {
		a.rules.Read = append(a.rules.Read, parts...)
	}
	return partly, nil
}

// imply lets the process read what seems to be part of its program, unless that would open too much.
// It follows a link only to something of the same name, since the program's author may have made it.
func (a *access) imply(path string) bool {
	target, planted := a.resolve(path)
	if _, err := os.Stat(target); err != nil || planted || filepath.Base(target) != filepath.Base(path) || a.isBroad(target) || a.isOurs(target) {
		return false
	}
	if !a.canRead(target) {
		if within(a.source, target) {
			a.listIfOpen(target)
		}
		a.rules.Read = append(a.rules.Read, without(target, []string{a.source})...)
	}
	return true
}

// listIfOpen lets the process see the names below a directory, unless that holds the user's home or our state.
func (a *access) listIfOpen(dir string) {
	if target, planted := a.resolve(dir); !planted && !a.isBroad(target) && !a.isOurs(target) {
		a.rules.List = append(a.rules.List, target)
	}
}

func (a *access) canRead(path string) bool {
	return slices.ContainsFunc(a.rules.Read, contains(path)) || a.canWrite(path)
}

func (a *access) canWrite(path string) bool {
	return slices.ContainsFunc(a.rules.Write, contains(path))
}

func (a *access) isUntrusted(path string) bool {
	return slices.ContainsFunc(a.untrusted, contains(path))
}

// resolve follows the links in an absolute path. planted says that one of them lies where the
// server could have made it, and that the path ends up outside that directory.
func (a *access) resolve(path string) (target string, planted bool) {
	target, links := followLinks(path)
	return target, slices.ContainsFunc(a.untrusted, func(dir string) bool {
		return !within(target, dir) && slices.ContainsFunc(links, func(link string) bool { return within(link, dir) })
	})
}

// followLinks is [filepath.EvalSymlinks] for a path that need not exist. It also returns the links.
func followLinks(path string) (target string, links []string) {
	const maxLinks = 40
	target = "/"
	for rest := path; rest != "" && len(links) < maxLinks; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(target, name)
		to, err := os.Readlink(next)
		if err != nil {
			target = next
			continue
		}
		links, rest = append(links, next), to+"/"+rest
		if filepath.IsAbs(to) {
			target = "/"
		}
	}
	if len(links) == maxLinks || path == "" {
		return "", links
	}
	return target, links
}

func realPath(path string) string {
	target, _ := followLinks(path)
	return target
}

// without returns paths that cover all of one but the closed ones below it. Landlock can only
// allow, so these are their siblings at each level.
func without(path string, closed []string) (parts []string) {
	if !slices.ContainsFunc(closed, func(c string) bool { return c != path && within(c, path) }) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // What cannot be listed stays closed.
	for _, entry := range entries {
		if child := filepath.Join(path, entry.Name()); entry.Type() != fs.ModeSymlink && !slices.Contains(closed, child) {
			parts = append(parts, without(child, closed)...)
		}
	}
	return parts
}

// within reports whether a clean path is dir or lies below it. Nothing is within "".
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

func contains(path string) func(dir string) bool {
	return func(dir string) bool { return within(path, dir) }
}
