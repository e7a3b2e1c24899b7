package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// places are the directories that matter to one server's sandbox.
type places struct {
	// dir holds the server's private home and packages.
	dir, home, packages string

	// The rest have their links resolved. state is closed under any broader path. ours is the
	// part of it that cannot be named either, unlike a Hermes skill or the Node.js of Hermes.
	userHome    string
	state, ours []string
	// source is the file of the entry, which has other servers' keys.
	source string
}

func newPlaces(opts Options, dir string) *places {
	userHome, _ := os.UserHomeDir() // A service may have none.
	p := &places{dir: dir, home: filepath.Join(dir, "home"), packages: filepath.Join(dir, "packages"), userHome: realAbs(userHome), source: realAbs(opts.Entry.Source)}
	homes := []string{opts.Home, os.Getenv("HERMES_HOME")}
	if parent := filepath.Dir(opts.Home); filepath.Base(parent) == "profiles" {
		homes = append(homes, filepath.Dir(parent))
	}
	if userHome != "" {
		homes = append(homes, filepath.Join(userHome, ".hermes"))
	}
	p.ours = []string{realAbs(opts.State)}
	for _, home := range homes {
		if home == "" {
			continue
		}
		p.state = append(p.state, realAbs(home))
		for _, name := range []string{"hermes-mcp", "mcp-tokens", "profiles", ".env", "config.yaml", "mcp.toml"} {
			p.ours = append(p.ours, realAbs(filepath.Join(home, name)))
		}
	}
	p.state = append(p.state, p.ours...)
	return p
}

func realAbs(path string) string {
	if path == "" {
		return ""
	}
	return realPath(proc.Command{}.Abs(path))
}

func (p *places) isOurs(path string) bool {
	return slices.Contains(p.state, path) || slices.ContainsFunc(p.ours, contains(path))
}

// isBroad reports whether a path holds much more than one program.
func (p *places) isBroad(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeSticky != 0 || within(p.userHome, path) || path == "/" ||
		slices.ContainsFunc(p.state, func(state string) bool { return within(state, path) })
}

// privateDir returns where a server's home and packages are kept, or "" if there is no state.
func privateDir(entry *config.Server, home, state string) string {
	if state == "" {
		return ""
	}
	// Only among a profile's own entries does a name stand for one server.
	var owner string
	if entry.Inherit {
		owner = launcher.Origin(proc.Command{Path: entry.Command, Args: entry.Args, Dir: entry.Dir})
	} else if entry.Source != "" && filepath.Dir(entry.Source) != home {
		owner = entry.Source
	}
	name := store.Name(entry.Name)
	if owner != "" {
		sum := sha256.Sum256([]byte(owner))
		name += fmt.Sprintf(".%x", sum[:4])
	}
	return proc.Command{}.Abs(filepath.Join(state, "sandbox", name))
}

// linkInto makes each of the paths that lies in the user's home appear at the same place in a private
// one, so that ~/notes means the same to the server. The links allow nothing. It returns their names.
func linkInto(private, userHome string, paths, stale []string) (names []string) {
	// A Root, since the server may have left links of its own for us to follow.
	root, err := os.OpenRoot(private)
	if err != nil || userHome == "" {
		return nil
	}
	defer root.Close()
	for _, path := range paths {
		if name, err := filepath.Rel(userHome, path); err == nil && name == "." {
			names = append(names, visibleNames(userHome)...)
		} else if err == nil && filepath.IsLocal(name) {
			names = append(names, name)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	isOurLink := func(name string) bool {
		to, _ := root.Readlink(name)
		return to == filepath.Join(userHome, name)
	}
	// A step that fails leaves a path to be named in full, as one below another link already can be.
	for _, name := range stale {
		if !slices.Contains(names, name) && isOurLink(name) {
			_ = root.Remove(name)
		}
	}
	for _, name := range names {
		if isOurLink(name) || root.MkdirAll(filepath.Dir(name), 0o700) != nil {
			continue
		}
		if err := root.Symlink(filepath.Join(userHome, name), name); os.IsExist(err) && !isOurLink(name) {
			// The server made its own before this one was allowed.
			_ = cmp.Or(root.Rename(name, name+".private"), root.Symlink(filepath.Join(userHome, name), name))
		}
	}
	return names
}

// visibleNames leaves out the dot files, among which a server keeps its own caches.
func visibleNames(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // Then there is nothing to link.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// linkHome is linkInto for the home that lasts, whose links are recorded beside it.
func (p *places) linkHome(userHome string, paths []string) {
	file := filepath.Join(p.dir, "links")
	old, _ := os.ReadFile(file) // There is none at first.
	if now := strings.Join(linkInto(p.home, userHome, paths, strings.Split(string(old), "\n")), "\n"); now != string(old) {
		_ = os.WriteFile(file, []byte(now), 0o600) // A link that is not recorded only stays too long.
	}
}
