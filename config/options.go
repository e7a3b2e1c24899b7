package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

const (
	homeVariable     = "HERMES_HOME"
	filesVariable    = "HERMES_MCP_CONFIG"
	limitVariable    = "HERMES_MCP_MAX_CONFIG_BYTES"
	safeModeVariable = "HERMES_SAFE_MODE"

	defaultMaxFileBytes = 16 << 20
	profilesDir         = "profiles"
)

var errNoHome = errors.New("there is no home directory to find the config in; set " + homeVariable)

// An Option tells [Load], [Locate] and [Profiles] where to look. Given a zero value, each
// leaves the default in place.
type Option func(*options)

// Files names the files to read in place of config.yaml and mcp.toml. Each must
// exist. The option can be repeated. The default is the list in $HERMES_MCP_CONFIG.
func Files(paths ...string) Option {
	return func(o *options) { o.files = append(o.files, paths...) }
}

// Home names the directory of the default profile. The default is $HERMES_HOME,
// and then ~/.hermes. On Windows it is %LOCALAPPDATA%\hermes, unless ~/.hermes is in use.
func Home(dir string) Option { return func(o *options) { o.home = dir } }

// Profile selects the directory profiles/name under the home directory, with its
// own files, .env and state.
func Profile(name string) Option { return func(o *options) { o.profile = name } }

// WorkDir is the value of ${workspaceFolder}, and the base of relative paths in
// other options. The default is the working directory.
func WorkDir(dir string) Option { return func(o *options) { o.workDir = dir } }

// Draft has Load read text in place of the file at path, to try an edit before it
// is saved.
func Draft(path, text string) Option { return func(o *options) { o.drafts[path] = text } }

// Getenv has Load take the variables that .env lacks from getenv, to see the config
// as another process would. The default is [os.Getenv].
func Getenv(getenv func(name string) string) Option { return func(o *options) { o.getenv = getenv } }

type options struct {
	getenv       func(string) string
	drafts       map[string]string
	files        []string
	profile      string
	maxFileBytes int
	// Each of these is empty if the system cannot name it.
	home, workDir, userHome string
	goos                    string
}

// newOptions applies opts, fills in the rest and makes the paths absolute.
func newOptions(opts []Option) (*options, error) {
	o := &options{goos: runtime.GOOS, drafts: map[string]string{}}
	for _, opt := range opts {
		opt(o)
	}
	if o.getenv == nil {
		o.getenv = os.Getenv
	}
	o.profile = cmp.Or(o.profile, DefaultProfile)
	// A service may have neither directory, and need neither.
	o.userHome, _ = os.UserHomeDir()
	o.workDir, _ = filepath.Abs(expandTilde(o.workDir, o.userHome))

	o.home = cmp.Or(o.home, os.Getenv(homeVariable))
	if o.home != "" {
		o.home = o.absolute(o.home)
	} else {
		o.home = o.defaultHomes().choose(fileExists)
	}

	paths := withoutEmpty(o.files)
	if len(paths) == 0 {
		paths = withoutEmpty(filepath.SplitList(os.Getenv(filesVariable)))
	}
	o.files = nil
	for _, path := range paths {
		// A file that is named twice counts where it wins.
		path = o.absolute(path)
		o.files = append(slices.DeleteFunc(o.files, func(p string) bool { return p == path }), path)
	}

	if text := os.Getenv(limitVariable); text != "" {
		var ok bool
		o.maxFileBytes, ok = aboveZero(parseSize)(text)
		if !ok {
			return nil, fmt.Errorf("%s: %w", limitVariable, aSize)
		}
	}
	o.maxFileBytes = cmp.Or(o.maxFileBytes, defaultMaxFileBytes)
	return o, nil
}

func (o *options) defaultHomes() defaultHomes {
	return defaultHomesOn(o.goos, o.userHome, os.Getenv("LOCALAPPDATA"))
}

func withoutEmpty(list []string) []string {
	return slices.DeleteFunc(list, func(s string) bool { return s == "" })
}

func (o *options) absolute(path string) string {
	path = expandTilde(path, o.userHome)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(o.workDir, path)
}

func expandTilde(path, userHome string) string {
	if userHome != "" && (path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1])) {
		return userHome + path[1:]
	}
	return path
}

var profileName = lazy.Regexp(`^[A-Za-z0-9][\w-]{0,63}$`)

func (o *options) profileHome() (string, error) {
	if o.profile == DefaultProfile {
		return o.home, nil
	}
	if !profileName().MatchString(o.profile) {
		return "", fmt.Errorf("%q cannot name a profile: use up to 64 letters, digits, - and _, starting with a letter or digit", o.profile)
	}
	names, err := o.profiles()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(o.home, profilesDir)
	if !slices.Contains(names, o.profile) {
		return "", fmt.Errorf("there is no profile %q in %s%s", o.profile, dir, hint(o.profile, append(names, DefaultProfile)))
	}
	return filepath.Join(dir, o.profile), nil
}

// Profiles returns the sorted names of the profiles under the home directory. The
// default profile always exists, and is not among them.
func Profiles(opts ...Option) ([]string, error) {
	o, err := newOptions(opts)
	if err != nil {
		return nil, err
	}
	return o.profiles()
}

func (o *options) profiles() ([]string, error) {
	if o.home == "" {
		return nil, errNoHome
	}
	dir := filepath.Join(o.home, profilesDir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list profiles: %w", err)
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		// Stat, since a profile may be a link to a directory.
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.IsDir() && name != DefaultProfile && profileName().MatchString(name) {
			names = append(names, name)
		}
	}
	return names, nil
}
