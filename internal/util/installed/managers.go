package installed

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A manager is a way to lay out versions. Each but none is a group of [layouts].
type manager int

const (
	none     manager = iota
	fnmShell         // fnm_multishells/PID_TIME, a link that lasts for one shell
	homebrew         // Cellar/NAME/VERSION, to which opt/NAME links
	nix              // nix/store/HASH-NAME, whose files the profiles link to
	numbered         // a directory of versions, as mise, asdf, nvm, fnm and Homebrew's casks have
)

var layouts = lazy.Regexp(`(?:(/fnm_multishells/[^/]+)|(/Cellar/[^/]+/[^/]+)|(/nix/store/\w{32}-[^/]+)|` +
	`(/(?:mise/installs/[^/]+|\.?asdf/installs/[^/]+|\.?nvm/versions/node|\.?fnm/node-versions|Caskroom/[^/]+)/[^/]+))(?:/|$)`)

// A place is a path, split at the end of its version's directory.
type place struct {
	manager       manager
	version, rest string
}

func locate(path string) place {
	if !filepath.IsAbs(path) {
		return place{}
	}
	match := layouts().FindStringSubmatchIndex(filepath.ToSlash(path))
	for m := fnmShell; match != nil && m <= numbered; m++ {
		if end := match[2*m+1]; end >= 0 {
			return place{m, path[:end], path[end:]}
		}
	}
	return place{}
}

// in returns the same path in another version's directory.
func (p place) in(version string) string { return version + p.rest }

// links returns the directories that the manager keeps on its current version.
func (p place) links(getenv func(string) string) []string {
	parent, home := filepath.Dir(p.version), cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
	var dirs []string
	switch p.manager {
	case fnmShell:
		for _, dir := range []string{
			getenv("FNM_DIR"), filepath.Join(cmp.Or(getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "fnm"),
			filepath.Join(home, ".fnm"), filepath.Join(home, "Library", "Application Support", "fnm"), filepath.Join(getenv("APPDATA"), "fnm"),
		} {
			dirs = append(dirs, filepath.Join(dir, "aliases", "default"))
		}
	case homebrew:
		dirs = []string{filepath.Join(parent, "..", "..", "opt", filepath.Base(parent))}
	case nix:
		dirs = []string{
			filepath.Join(home, ".nix-profile"), filepath.Join(home, ".local", "state", "nix", "profile"),
			"/etc/profiles/per-user/" + getenv("USER"), filepath.Join(parent, "..", "var", "nix", "profiles", "default"), "/run/current-system/sw",
		}
	case numbered:
		dirs = []string{filepath.Join(parent, "latest")}
	case none:
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) }) // Its variable is unset.
}

// successors returns the directories that may have taken the place of a version, best first.
func (p place) successors(getenv func(string) string) []string {
	parent, dirs := filepath.Dir(p.version), p.links(getenv)
	switch {
	case p.manager == numbered:
		dirs = nil
		for _, name := range closest(filepath.Base(p.version), namesIn(parent)) {
			dirs = append(dirs, filepath.Join(parent, name))
		}
	case p.manager == fnmShell && !anyoneCanWrite(filepath.Dir(parent)):
		// The link is all that knew the version, so the latest shell's will have to do. Under
		// /tmp, where fnm once kept them, that shell may be another user's.
		shells := namesIn(parent)
		slices.SortFunc(shells, func(a, b string) int { return slices.Compare(shellTime(b), shellTime(a)) })
		for _, name := range shells {
			dirs = append(dirs, target(filepath.Join(parent, name)))
		}
	}
	return dirs
}

// closest returns the versions among names that can stand for gone: first those that share
// most of its leading numbers, and among equals the newest.
func closest(gone string, names []string) []string {
	// What comes before the numbers is a distribution, as in temurin-21.0.1, or an alias.
	flavour := func(name string) string { return name[:strings.IndexAny(name+"0", "0123456789")] }
	shared := func(name string) (n int) {
		for a, b := numbers(gone), numbers(name); n < min(len(a), len(b)) && a[n] == b[n]; {
			n++
		}
		return n
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return flavour(name) != flavour(gone) })
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(shared(b)-shared(a), slices.Compare(numbers(b), numbers(a))) })
	return names
}

func shellTime(name string) []int64 {
	_, time, _ := strings.Cut(name, "_")
	return numbers(time)
}

func numbers(name string) (all []int64) {
	for digits := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsDigit(r) }) {
		n, _ := strconv.ParseInt(digits, 10, 64) // One that is too large gives the largest.
		all = append(all, n)
	}
	return all
}

func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // The whole directory may be gone.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func anyoneCanWrite(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && runtime.GOOS != "windows" && info.Mode()&0o002 != 0
}
