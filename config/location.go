package config

import (
	"os"
	"path/filepath"
	"slices"
)

// A Location is where [Load] looks, whatever it would find there.
type Location struct {
	// Root is the home of the default profile, and Home that of Profile.
	Root, Home, Profile string
	// Hermes is empty unless Hermes keeps the profile in another directory than Home, which
	// happens only on Windows. Its .env is then read too, and its config.yaml if Home has none.
	Hermes string
	// Named are the files that are read in place of the usual ones, if any.
	Named []string
	// SafeMode reports that the environment forbids loading any server.
	SafeMode bool
}

// Locate returns the location that the options stand for. It reads no config, so
// it works while that is broken.
func Locate(opts ...Option) (Location, error) {
	o, err := newOptions(opts)
	if err != nil {
		return Location{}, err
	}
	if o.home == "" {
		return Location{}, errNoHome
	}
	return o.locate()
}

func (o *options) locate() (Location, error) {
	home, err := o.profileHome()
	return Location{
		Root: o.home, Home: home, Profile: o.profile, Hermes: o.defaultHomes().hermesDir(o.home, home, fileExists),
		Named: o.files, SafeMode: isSafeMode(os.Getenv(safeModeVariable)),
	}, err
}

// Options returns those with which Load reads this location.
func (l Location) Options() []Option {
	return []Option{Home(l.Root), Profile(l.Profile), Files(l.Named...)}
}

// Files returns what Load reads or looks for: the configs, and then .env.
func (l Location) Files() []string { return slices.Concat(l.configFiles(), l.envFiles()) }

// HermesFile returns the path of the config.yaml that is read unless files are named.
func (l Location) HermesFile() string {
	own := filepath.Join(l.Home, hermesFile)
	if l.Hermes == "" || fileExists(own) {
		return own
	}
	return filepath.Join(l.Hermes, hermesFile)
}

func (l Location) configFiles() []string {
	if len(l.Named) > 0 {
		return l.Named
	}
	return []string{l.HermesFile(), filepath.Join(l.Home, ownFile)}
}

func (l Location) envFiles() (paths []string) {
	for _, dir := range withoutEmpty([]string{l.Hermes, l.Home}) {
		paths = append(paths, filepath.Join(dir, envFile))
	}
	return paths
}

// ProfilesDir returns the directory that holds the other profiles.
func (l Location) ProfilesDir() string { return filepath.Join(l.Root, profilesDir) }
