package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// defaultHomes are where the default profile may be when nothing names it.
type defaultHomes struct {
	// hermes is where Hermes keeps its own. dotted is ~/.hermes, which is the same but on
	// Windows, where our first release used it all the same.
	hermes, dotted string
}

func defaultHomesOn(goos, userHome, localAppData string) defaultHomes {
	if userHome == "" {
		return defaultHomes{}
	}
	dotted := filepath.Join(userHome, ".hermes")
	if goos != "windows" {
		return defaultHomes{dotted, dotted}
	}
	return defaultHomes{filepath.Join(cmp.Or(localAppData, filepath.Join(userHome, "AppData", "Local")), "hermes"), dotted}
}

// choose returns Hermes's home, unless that would leave behind what is stored in the other.
func (h defaultHomes) choose(exists func(path string) bool) string {
	holds := func(dir string, names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return exists(filepath.Join(dir, name)) })
	}
	switch {
	case h.hermes == h.dotted, holds(h.dotted, ownFile, hermesFile):
		return h.dotted
	// An older program that still runs may leave state there, which must not hide a newer config.
	case !holds(h.hermes, ownFile) && holds(h.dotted, envFile, profilesDir, "mcp-tokens", "hermes-mcp"):
		return h.dotted
	default:
		return h.hermes
	}
}

// hermesDir returns where Hermes has its config for the profile in home, if that is another directory.
func (h defaultHomes) hermesDir(root, home string, exists func(path string) bool) string {
	profile, err := filepath.Rel(root, home)
	if dir := filepath.Join(h.hermes, profile); err == nil && root == h.dotted && root != h.hermes && exists(filepath.Join(dir, hermesFile)) {
		return dir
	}
	return ""
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
