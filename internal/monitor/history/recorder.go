// Package history keeps what was called and what was restarted, in a file for each profile
// that all processes append to, and reads it back.
package history

import (
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/calllog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// version is in each line, since several releases may be writing to one file.
	version = 1
	// maxBytes is the size at which a file is rotated. One older file is kept.
	maxBytes = 8 << 20
)

// File returns the history in a profile's state directory, or "" if there is no directory.
func File(stateDir string) string {
	if stateDir == "" {
		return ""
	}
	return filepath.Join(stateDir, "history.jsonl")
}

// Options are the settings of a Recorder.
type Options struct {
	// Via names the way in.
	Via string
	// StateDir returns a profile's state directory, or "" if it has none.
	StateDir func(*config.Config) string
	Logger   zerolog.Logger
}

// A Recorder adds to the histories of a System's profiles. Its methods never wait for the disk.
type Recorder struct {
	log      *calllog.Log
	stateDir func(*config.Config) string

	mu       sync.RWMutex
	profiles map[string]profile
	// down has the last cause of each kind of event, for servers that have not connected since.
	down map[server]map[string]string
}

type server struct{ profile, name, instance string }

// A profile is one that has a history.
type profile struct {
	config *config.Config
	file   string
}

// Start returns a Recorder that has no profiles yet.
func Start(opts Options) *Recorder {
	r := &Recorder{stateDir: opts.StateDir, profiles: map[string]profile{}, down: map[server]map[string]string{}}
	r.log = calllog.Start(calllog.Options{
		Name: "history", Stamp: calllog.Stamp{Version: version, Via: opts.Via}, Write: appendLines, Logger: opts.Logger,
		File: func(cfg *config.Config) string { return File(opts.StateDir(cfg)) },
	})
	return r
}

// appendLines begins with a line break, which ends any line that a killed writer has left unfinished.
func appendLines(file string, lines []byte) error {
	_, err := logfile.Writer{Path: file, MaxBytes: maxBytes}.Write(slices.Concat([]byte("\n"), lines))
	return err
}

// SetProfile gives a profile's config, or nil if it is gone.
func (r *Recorder) SetProfile(name string, cfg *config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.profiles, name)
	if cfg == nil { // Its servers' last events no longer come to it.
		maps.DeleteFunc(r.down, func(s server, _ map[string]string) bool { return s.profile == name })
	}
	if cfg != nil && r.stateDir(cfg) != "" {
		r.profiles[name] = profile{cfg, File(r.stateDir(cfg))}
	}
}

func (r *Recorder) profile(name string) profile {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.profiles[name]
}

// File returns a profile's history, or "" if it has none. A nil Recorder has none.
func (r *Recorder) File(profile string) string {
	if r == nil {
		return ""
	}
	return r.profile(profile).file
}

// Call is a [backend.Observer]. It passes over the calls of a command that runs once, which
// records them itself, whichever gateway it uses.
func (r *Recorder) Call(call *backend.Call, end backend.Ending) {
	end.Config = r.profile(call.Profile).config
	if end.Config == nil || call.Client.Guest {
		return
	}
	policy := policyOf(end.Config, call.Request.Server)
	if call.Entry != nil {
		policy = &call.Entry.Policy
	}
	if policy.History.Or(true) {
		r.log.Call(call, end, policy.HistoryArguments.Or(false))
	}
}

// Event records one of a profile's events, if it is a restart or explains failed calls.
func (r *Recorder) Event(profile string, ev messages.Event) {
	kind, cfg := kindOf(ev), r.profile(profile).config
	if r.isNews(server{profile, ev.Server, ev.Instance}, kind, ev) && cfg != nil && policyOf(cfg, ev.Server).History.Or(true) {
		r.log.Event(cfg, calllog.Event{Time: ev.Time, Profile: profile, Event: kind, Server: ev.Server, Instance: ev.Instance, Tool: ev.Tool, Cause: ev.Cause})
	}
}

// isNews is false of an event that has no kind, or that repeats itself while a server stays
// down. One that is tried all night would otherwise push the calls out of sight.
func (r *Recorder) isNews(s server, kind string, ev messages.Event) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case kind == "" && (ev.State == messages.Ready || ev.State == messages.Stopped):
		delete(r.down, s)
		return false
	case kind == "", ev.Kind != messages.StateChanged:
		return kind != ""
	case r.down[s][kind] == ev.Cause:
		return false
	case r.down[s] == nil:
		r.down[s] = map[string]string{}
	}
	r.down[s][kind] = ev.Cause
	return true
}

// kindOf returns the history's word for an event, or "" if it is not kept.
func kindOf(ev messages.Event) string {
	switch {
	case ev.Cause == "":
		return ""
	case ev.Kind == messages.StateChanged && ev.State == messages.Connecting, ev.Kind == messages.ReplicaChanged:
		return "restart"
	case ev.Kind == messages.StateChanged && ev.State == messages.Parked:
		return "parked"
	case ev.Kind == messages.Replacing:
		return "replacing"
	case ev.Kind == messages.BreakerMoved && ev.Breaker == messages.BreakerIsOpen:
		return "breaker_open"
	default:
		return ""
	}
}

// policyOf returns a server's policy, or the config's own if it has no such server.
func policyOf(cfg *config.Config, server string) *config.Policy {
	for i := range cfg.Servers {
		if cfg.Servers[i].Name == server {
			return &cfg.Servers[i].Policy
		}
	}
	return &cfg.Policy
}

// Close writes what is queued, and stops.
func (r *Recorder) Close() { r.log.Close() }
