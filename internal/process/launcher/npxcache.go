package launcher

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An install is a package that npx has installed in its cache.
type install struct {
	version string
	program string
}

// manifest is what we use of a package.json.
type manifest struct {
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Dependencies map[string]string `json:"dependencies"`
	// Bin is one path, or an object of paths by name.
	Bin json.RawMessage `json:"bin"`
}

// readManifest returns the zero manifest for one that is missing or damaged.
func readManifest(dir string) manifest {
	var m manifest
	if data, err := os.ReadFile(filepath.Join(dir, "package.json")); err != nil || json.Unmarshal(data, &m) != nil {
		return manifest{}
	}
	return m
}

// program returns the name of the executable that npx would choose, or "".
func (m manifest) program() string {
	own := path.Base(m.Name)
	var bins map[string]string
	if json.Unmarshal(m.Bin, &bins) != nil {
		if strings.HasPrefix(string(m.Bin), `"`) {
			return own
		}
		return ""
	}
	if _, ok := bins[own]; ok {
		return own
	}
	if targets := slices.Compact(slices.Sorted(maps.Values(bins))); len(targets) == 1 {
		return path.Base(slices.Sorted(maps.Keys(bins))[0])
	}
	return ""
}

// findInstalls returns the complete installs of the registry's package name.
func findInstalls(cache, name string) []install {
	var found []install
	entries, _ := os.ReadDir(filepath.Join(cache, "_npx")) // no cache, no installs
	for _, entry := range entries {
		dir := filepath.Join(cache, "_npx", entry.Name())
		// npm records the dependency last, so an interrupted install lacks it.
		wanted := readManifest(dir).Dependencies
		if source, ok := wanted[name]; !ok || len(wanted) > 1 || strings.ContainsAny(source, ":/") {
			continue
		}
		m := readManifest(filepath.Join(dir, "node_modules", name))
		if m.Name != name || m.program() == "" {
			continue
		}
		if program, ok := executable(filepath.Join(dir, "node_modules", ".bin", m.program())); ok {
			found = append(found, install{version: m.Version, program: program})
		}
	}
	return found
}

// executable adds the extension that Windows needs.
func executable(file string) (string, bool) {
	program, err := exec.LookPath(file)
	return program, err == nil
}

func withVersion(installs []install, version string) (install, bool) {
	if i := slices.IndexFunc(installs, func(in install) bool { return in.version == version }); i >= 0 {
		return installs[i], true
	}
	return install{}, false
}

// choose returns the install to run for a package that is not pinned. latest is
// the registry's version, or empty if that is not known.
func choose(installs []install, latest string) (best install, ok bool) {
	if in, ok := withVersion(installs, latest); ok {
		return in, true
	}
	for _, in := range installs {
		// A prerelease is in the cache only because someone asked for it by name.
		if !strings.Contains(in.version, "-") && (!ok || newer(in.version, best.version)) {
			best, ok = in, true
		}
	}
	return best, ok && !newer(latest, best.version)
}

// newer compares major, minor and patch, which is exact when b is a release.
func newer(a, b string) bool { return slices.Compare(numbers(a), numbers(b)) > 0 }

func numbers(version string) []int {
	parts := strings.FieldsFunc(version, func(r rune) bool { return r == '.' || r == '-' || r == '+' })
	values := make([]int, 3)
	for i := range min(len(parts), len(values)) {
		values[i], _ = strconv.Atoi(parts[i]) // what is no number counts as zero
	}
	return values
}

// file returns the path of that executable, for the package in dir, or "".
func (m manifest) file(dir string) string {
	var one string
	var bins map[string]string
	if json.Unmarshal(m.Bin, &one) != nil && json.Unmarshal(m.Bin, &bins) == nil {
		one = bins[m.program()]
	}
	path, _ := executable(filepath.Join(dir, one))
	return path
}
