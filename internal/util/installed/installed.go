// Package installed keeps a recorded path working when the version manager that made it
// moves on. fnm puts a link on PATH that lasts for one shell, and Homebrew, mise and Nix
// delete a version's directory at an upgrade. A path in no manager's directory is never changed.
package installed

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// BeyondShell returns a name for path that outlives this shell. It stays on the same version.
func BeyondShell(path string) string {
	at := locate(path)
	if at.manager != fnmShell {
		return path
	}
	// One link only: the next is an alias such as default, which follows upgrades.
	return at.in(target(at.version))
}

// BeyondUpgrade returns a name for the file at path that leads to its next version after an
// upgrade. Where its manager keeps no such link, it is [BeyondShell].
func BeyondUpgrade(path string, getenv func(string) string) string {
	path = BeyondShell(path)
	at := locate(path)
	for _, link := range at.links(getenv) {
		if sameFile(at.in(link), path) {
			return at.in(link)
		}
	}
	return path
}

// Current returns path, or if its version is gone, the same file of the version that replaced it.
func Current(path string, getenv func(string) string) string {
	return current(path, getenv)[0]
}

// CurrentList is [Current] for each directory of a PATH.
func CurrentList(list string, getenv func(string) string) string {
	dirs := strings.Split(list, string(filepath.ListSeparator))
	for i, dir := range dirs {
		dirs[i] = strings.Join(current(dir, getenv), string(filepath.ListSeparator))
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// current returns several paths only for Nix, whose package may now be in any of the profiles.
func current(path string, getenv func(string) string) (found []string) {
	at := locate(path)
	if at.manager == none || !isGone(at.version) {
		return []string{path}
	}
	for _, dir := range at.successors(getenv) {
		if _, err := os.Stat(at.in(dir)); err == nil && (found == nil || at.manager == nix) {
			found = append(found, at.in(dir))
		}
	}
	if found == nil {
		return []string{path}
	}
	return found
}

// Merge returns the PATH to record for a shell. The directories of the earlier record that are
// still there come last, since servers that were added from other shells may need them.
func Merge(shell, earlier string, getenv func(string) string) string {
	var dirs []string
	kept := slices.DeleteFunc(filepath.SplitList(CurrentList(earlier, getenv)), isGone)
	for _, dir := range append(filepath.SplitList(shell), kept...) {
		dir = BeyondShell(dir)
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// target returns where a link points, or path itself if it is no link.
func target(path string) string {
	to, err := os.Readlink(path)
	switch {
	case err != nil:
		return path
	case filepath.IsAbs(to):
		return to
	}
	return filepath.Join(filepath.Dir(path), to)
}
