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
	home, err := o.profileHome()
	return Location{Root: o.home, Home: home, Profile: o.profile, Named: o.files, SafeMode: isSafeMode(os.Getenv(safeModeVariable))}, err
}

// Options returns those with which Load reads this location.
func (l Location) Options() []Option {
	return []Option{Home(l.Root), Profile(l.Profile), Files(l.Named...)}
}

// Files returns what Load reads or looks for: the configs, and then .env.
func (l Location) Files() []string {
	files := slices.Clone(l.Named)
	if len(files) == 0 {
		files = []string{filepath.Join(l.Home, hermesFile), filepath.Join(l.Home, ownFile)}
	}
	return append(files, filepath.Join(l.Home, envFile))
}

// ProfilesDir returns the directory that holds the other profiles.
func (l Location) ProfilesDir() string { return filepath.Join(l.Root, profilesDir) }
