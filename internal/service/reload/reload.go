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
	// Others also serves each other profile for as long as it has tokens.
	Others bool
	// Check, if not nil, can refuse a set of profiles. The first comes first.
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

// A profile is a resolved config, and those of its files that had something in them.
type profile struct {
	config *config.Config
	filled []string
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
	if r.unrepeatable() != nil {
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

// Refresh is a Reload that nobody asked for. It does nothing if the config says so,
// and distrusts files that look half-written.
func (r *Reloader) Refresh(ctx context.Context) { r.reload(ctx, false) }

func (r *Reloader) reload(ctx context.Context, asked bool) (done control.Reloaded) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := r.opts.At.Profile
	next, err := r.read(asked)
	if !asked && next[first].config.Gateway.NoAutoReload {
		return done
	}
	if refused := r.check(next); refused != nil {
		next, err = maps.Clone(r.running), errors.Join(err, refused)
	}
	for _, name := range r.order(next) {
		if was, is := r.running[name], next[name]; is != nil && asked || !reflect.DeepEqual(was, is) {
			err = errors.Join(err, r.apply(ctx, name, is, &done))
		}
	}

	if err != nil {
		done.Error = err.Error()
	}
	// A file that stays broken is logged once.
	if before := r.refused.Swap(&done.Error); err != nil && (asked || before == nil || *before != done.Error) {
		r.opts.Log.Error().Err(err).Msg("not reloaded: the old config is still running")
	}
	for _, warning := range done.Warnings {
		r.opts.Log.Warn().Msg(warning)
	}
	if asked && err == nil || len(done.Added)+len(done.Changed)+len(done.Removed) > 0 {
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

func (r *Reloader) apply(ctx context.Context, name string, is *profile, done *control.Reloaded) error {
	var before, after []config.Server
	if was := r.running[name]; was != nil {
		before = was.config.Servers
	}
	if is == nil {
		if err := r.sys.RemoveProfile(ctx, name); err != nil {
			return err
		}
		delete(r.running, name)
	} else {
		if err := r.sys.Apply(ctx, is.config); err != nil {
			return err
		}
		r.running[name], after = is, is.config.Servers
		for _, w := range is.config.Warnings {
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
	old, now := byName(before), byName(after)
	for i := range after {
		s := &after[i]
		if was := old[s.Name]; was == nil {
			done.Added = append(done.Added, prefix+s.Name)
		} else if !reflect.DeepEqual(was, s) {
			done.Changed = append(done.Changed, prefix+s.Name)
		}
		if s.Err != nil {
			done.Warnings = append(done.Warnings, fmt.Sprintf("server %q cannot be used: %v", prefix+s.Name, s.Err))
		}
	}
	for i := range before {
		if now[before[i].Name] == nil {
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
func (r *Reloader) read(asked bool) (map[string]*profile, error) {
	locations, err := r.locations()
	if err = errors.Join(err, r.unrepeatable()); err != nil {
		return maps.Clone(r.running), err
	}
	next := map[string]*profile{}
	for i, at := range locations {
		was := r.running[at.Profile]
		is, failed := load(at, was, asked)
		if failed != nil && was != nil {
			is, err = was, errors.Join(err, failed)
		}
		if is != nil && (i == 0 || len(is.config.Gateway.Tokens) > 0) {
			next[at.Profile] = is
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

func load(at config.Location, was *profile, asked bool) (*profile, error) {
	cfg, err := config.Load(at.Options()...)
	if err != nil {
		return nil, err
	}
	is := newProfile(cfg)
	if was != nil && !asked {
		if err := unfinished(was, is); err != nil {
			return nil, fmt.Errorf("%w. That may be a write in progress; if you mean it, run `hermes-mcp reload`", err)
		}
	}
	return is, nil
}

// unfinished finds the signs of a file that was cut short where that leaves it valid.
func unfinished(was, is *profile) error {
	for _, path := range was.filled {
		if !slices.Contains(is.filled, path) {
			return fmt.Errorf("%s is now empty or missing", path)
		}
	}
	old := byName(was.config.Servers)
	for _, s := range is.config.Servers {
		if before := old[s.Name]; s.Err != nil && before != nil && before.Err == nil && !before.Disabled {
			return fmt.Errorf("server %q can no longer be used: %w", s.Name, s.Err)
		}
	}
	return nil
}

// unrepeatable refuses a pipe, which is empty the second time, or is our client's stdin.
func (r *Reloader) unrepeatable() error {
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
	if !r.opts.Others {
		return all, nil
	}
	names, err := config.Profiles(config.Home(r.opts.At.Root))
	for _, name := range names {
		all = append(all, config.Location{Root: r.opts.At.Root, Home: filepath.Join(r.opts.At.ProfilesDir(), name), Profile: name})
	}
	return all, err
}

func (r *Reloader) paths() (paths []string) {
	locations, _ := r.locations() // a reload reports it
	for _, at := range locations {
		paths = append(paths, at.Files()...)
	}
	if r.opts.Others {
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
