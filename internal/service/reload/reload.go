// Package reload keeps a running System in step with its config files.
package reload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

// A System is what configs are applied to.
type System interface {
	Apply(context.Context, *config.Config) error
	RemoveProfile(ctx context.Context, name string) error
}

// Options say what is reloaded.
type Options struct {
	// At is the config of the first profile.
	At config.Location
	// AllProfiles also serves each other profile for as long as it has tokens.
	AllProfiles bool
	// Check, if not nil, can refuse a set of profiles. They start with that of At.
	Check func([]*config.Config) error
	Log   zerolog.Logger
}

// A Reloader is safe for concurrent use.
type Reloader struct {
	opts Options
	sys  System
	// refused and unwatched say why the files may differ from what is running.
	refused, unwatched atomic.Pointer[string]

	mu      sync.Mutex
	running map[string]*profile
}

// A profile is a resolved config, and those of its files that were not empty.
type profile struct {
	config   *config.Config
	nonEmpty []string
}

func newProfile(cfg *config.Config) *profile {
	return &profile{cfg.WithDefaults(), slices.DeleteFunc(slices.Clone(cfg.Files), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Size() == 0
	})}
}

// New returns the reloader of a System that runs those profiles.
func New(sys System, running []*config.Config, opts Options) *Reloader {
	r := &Reloader{opts: opts, sys: sys, running: map[string]*profile{}}
	for _, cfg := range running {
		p := newProfile(cfg)
		r.running[p.config.Profile] = p
	}
	return r
}

// Problem says why the files may not be what is running, or nothing.
func (r *Reloader) Problem() string {
	for _, why := range []*string{r.refused.Load(), r.unwatched.Load()} {
		if why != nil && *why != "" {
			return *why
		}
	}
	return ""
}

// Watch reloads whenever a file has changed, until ctx ends.
func (r *Reloader) Watch(ctx context.Context) {
	if r.checkRereadable() != nil {
		return
	}
	if err := watch(ctx, r.paths, func() { r.Refresh(ctx) }); err != nil {
		why := fmt.Sprintf("the files cannot be watched (%v); run `hermes-mcp reload` after a change", err)
		r.unwatched.Store(&why)
		r.opts.Log.Warn().Msg(why)
	}
}

// Reload applies the files as they are. One that cannot be read leaves its profile as it was.
func (r *Reloader) Reload(ctx context.Context) control.Reloaded { return r.reload(ctx, true) }

// Refresh is an automatic Reload. It does nothing if the config turns that off, and
// does not apply files that look half-written.
func (r *Reloader) Refresh(ctx context.Context) { r.reload(ctx, false) }

func (r *Reloader) reload(ctx context.Context, manual bool) (done control.Reloaded) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := r.opts.At.Profile
	next, err := r.read(manual)
	if !manual && next[first].config.Gateway.NoAutoReload {
		return done
	}
	if refused := r.check(next); refused != nil {
		next, err = maps.Clone(r.running), errors.Join(err, refused)
	}
	for _, name := range r.order(next) {
		if old, loaded := r.running[name], next[name]; loaded != nil && manual || !reflect.DeepEqual(old, loaded) {
			err = errors.Join(err, r.apply(ctx, name, loaded, &done))
		}
	}

	if err != nil {
		done.Error = err.Error()
	}
	// A file that stays broken is logged once.
	if before := r.refused.Swap(&done.Error); err != nil && (manual || before == nil || *before != done.Error) {
		r.opts.Log.Error().Err(err).Msg("not reloaded: the old config is still running")
	}
	for _, warning := range done.Warnings {
		r.opts.Log.Warn().Msg(warning)
	}
	if manual && err == nil || len(done.Added)+len(done.Changed)+len(done.Removed) > 0 {
		r.opts.Log.Info().Strs("added", done.Added).Strs("changed", done.Changed).Strs("removed", done.Removed).Msg("reloaded")
	}
	return done
}

// order names the profiles that are or will be running, the first one first.
func (r *Reloader) order(next map[string]*profile) []string {
	all := maps.Clone(r.running)
	maps.Copy(all, next)
	delete(all, r.opts.At.Profile)
	return append([]string{r.opts.At.Profile}, slices.Sorted(maps.Keys(all))...)
}

func (r *Reloader) apply(ctx context.Context, name string, loaded *profile, done *control.Reloaded) error {
	var before, after []config.Server
	if old := r.running[name]; old != nil {
		before = old.config.Servers
	}
	if loaded == nil {
		if err := r.sys.RemoveProfile(ctx, name); err != nil {
			return err
		}
		delete(r.running, name)
	} else {
		if err := r.sys.Apply(ctx, loaded.config); err != nil {
			return err
		}
		r.running[name], after = loaded, loaded.config.Servers
		for _, w := range loaded.config.Warnings {
			done.Warnings = append(done.Warnings, w.String())
		}
	}
	prefix := name + "/"
	if name == r.opts.At.Profile {
		prefix = ""
	}
	compare(prefix, before, after, done)
	return nil
}

func compare(prefix string, before, after []config.Server, done *control.Reloaded) {
	oldByName, newByName := byName(before), byName(after)
	for i := range after {
		s := &after[i]
		if old := oldByName[s.Name]; old == nil {
			done.Added = append(done.Added, prefix+s.Name)
		} else if !reflect.DeepEqual(old, s) {
			done.Changed = append(done.Changed, prefix+s.Name)
		}
		if s.Err != nil {
			done.Warnings = append(done.Warnings, fmt.Sprintf("server %q cannot be used: %v", prefix+s.Name, s.Err))
		}
	}
	for i := range before {
		if newByName[before[i].Name] == nil {
			done.Removed = append(done.Removed, prefix+before[i].Name)
		}
	}
}

func byName(servers []config.Server) map[string]*config.Server {
	index := make(map[string]*config.Server, len(servers))
	for i := range servers {
		index[servers[i].Name] = &servers[i]
	}
	return index
}

// read returns the profiles that should be running. One that cannot be read stays
// as it is, and the error says why.
func (r *Reloader) read(manual bool) (map[string]*profile, error) {
	locations, err := r.locations()
	if err = errors.Join(err, r.checkRereadable()); err != nil {
		return maps.Clone(r.running), err
	}
	next := map[string]*profile{}
	for i, at := range locations {
		old := r.running[at.Profile]
		loaded, failed := load(at, old, manual)
		if failed != nil && old != nil {
			loaded, err = old, errors.Join(err, failed)
		}
		if loaded != nil && (i == 0 || len(loaded.config.Gateway.Tokens) > 0) {
			next[at.Profile] = loaded
		} else if failed != nil {
			r.opts.Log.Warn().Err(failed).Str("profile", at.Profile).Msg("the profile is not served")
		}
	}
	return next, err
}

func (r *Reloader) check(next map[string]*profile) error {
	if r.opts.Check == nil {
		return nil
	}
	var configs []*config.Config
	for _, name := range r.order(next) {
		if p := next[name]; p != nil {
			configs = append(configs, p.config)
		}
	}
	return r.opts.Check(configs)
}

func load(at config.Location, old *profile, manual bool) (*profile, error) {
	cfg, err := config.Load(at.Options()...)
	if err != nil {
		return nil, err
	}
	loaded := newProfile(cfg)
	if old != nil && !manual {
		if err := checkComplete(old, loaded); err != nil {
			return nil, fmt.Errorf("%w. That may be a write in progress; if you mean it, run `hermes-mcp reload`", err)
		}
	}
	return loaded, nil
}

// checkComplete looks for signs that a file is only partly written, though it parses.
func checkComplete(old, loaded *profile) error {
	for _, path := range old.nonEmpty {
		if !slices.Contains(loaded.nonEmpty, path) {
			return fmt.Errorf("%s is now empty or missing", path)
		}
	}
	oldByName := byName(old.config.Servers)
	for _, s := range loaded.config.Servers {
		if before := oldByName[s.Name]; s.Err != nil && before != nil && before.Err == nil && !before.Disabled {
			return fmt.Errorf("server %q can no longer be used: %w", s.Name, s.Err)
		}
	}
	return nil
}

// checkRereadable refuses a pipe, which is empty the second time, or is our client's stdin.
func (r *Reloader) checkRereadable() error {
	for _, path := range r.opts.At.Files() {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file, so it cannot be read again", path)
		}
	}
	return nil
}

// locations returns that of the first profile, and of each other that may be served.
func (r *Reloader) locations() ([]config.Location, error) {
	all := []config.Location{r.opts.At}
	if !r.opts.AllProfiles {
		return all, nil
	}
	names, err := config.Profiles(config.Home(r.opts.At.Root))
	for _, name := range names {
		all = append(all, config.Location{Root: r.opts.At.Root, Home: filepath.Join(r.opts.At.ProfilesDir(), name), Profile: name})
	}
	return all, err
}

func (r *Reloader) paths() (paths []string) {
	locations, _ := r.locations() // A reload reports the error.
	for _, at := range locations {
		paths = append(paths, at.Files()...)
	}
	if r.opts.AllProfiles {
		paths = append(paths, r.opts.At.ProfilesDir())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.running {
		for _, s := range p.config.Servers {
			if filepath.IsAbs(s.EnvFile) {
				paths = append(paths, s.EnvFile)
			} else if path, err := filepath.Abs(filepath.Join(s.Dir, s.EnvFile)); s.EnvFile != "" && err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
