package page

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// window is how far back timelines reach.
	window      = time.Hour
	stderrLines = 200
)

// Local is the [Source] of the gateway in this process. Its fields are set before it is asked anything.
type Local struct {
	System   *actors.System
	Version  string
	Launched time.Time
	Sessions func() int
	// Stopping is closed when the gateway refuses new calls.
	Stopping <-chan struct{}
	// ConfigProblem, if not nil, says why the files are not what is running, or nothing.
	ConfigProblem func() string
	// Alone says that one client has the one server to itself. Its instance then stands for the
	// server, and the tools keep their own names.
	Alone bool

	calls atomic.Int64
}

// Access lets this module's packages reach the Local of an exported type that embeds it. It
// adds nothing to that type's API.
type Access struct{ hidden Local }

func (a *Access) local() *Local { return &a.hidden }

// LocalOf returns the Local of a gateway.
func LocalOf(gateway interface{ local() *Local }) *Local { return gateway.local() }

// CountCall adds to the total of calls.
func (l *Local) CountCall() { l.calls.Add(1) }

// Histories implements [Source].
func (l *Local) Histories() (files []string) {
	for _, profile := range l.System.Profiles() {
		if file := backend.TreeOf(l.System).HistoryFile(profile); file != "" {
			files = append(files, file)
		}
	}
	return files
}

// Answer implements [Source].
func (l *Local) Answer(ctx context.Context, q Query) (Answer, error) {
	switch q.Kind {
	case ForTree:
		return Answer{Tree: l.tree()}, nil
	case ForSearch:
		return Answer{Tools: l.search(q.Words)}, nil
	default:
	}
	all := l.servers(q.Subject.Profile)
	i := slices.IndexFunc(all, func(s server) bool { return s.Server == q.Subject.Server && s.Instance == q.Subject.Instance })
	if i < 0 {
		return Answer{Gone: true}, nil
	}
	switch s := all[i]; q.Kind {
	case ForServer:
		return Answer{Detail: l.detail(s)}, nil
	case ForTools:
		return Answer{Tools: l.tools(s)}, nil
	case ToRestart:
		return Answer{}, l.System.Profile(s.profile).Restart(ctx, s.Server)
	default:
		return Answer{}, fmt.Errorf("hermes-mcp %s cannot be asked for %q", l.Version, q.Kind)
	}
}

// A server is a status as it is shown, with where to find the rest.
type server struct {
	messages.Status
	profile, instance string
}

func (l *Local) servers(profile string) (all []server) {
	for _, status := range l.System.Profile(profile).Status() {
		all = append(all, server{status, profile, status.Instance})
	}
	if l.Alone && len(all) > 0 {
		all = all[len(all)-1:]
		all[0].Instance = ""
	}
	return all
}

func (l *Local) recent(s server, stderrLines int) backend.Recent {
	return backend.TreeOf(l.System).Recent(backend.Key{Profile: s.profile, Server: s.Server}, s.instance, stderrLines)
}

func (l *Local) tree() *Tree {
	t := &Tree{
		Version: l.Version, Launched: l.Launched, From: l.Launched, Sessions: l.Sessions(), Calls: l.calls.Load(),
		Nodes: l.System.Nodes(), Profiles: []Profile{},
	}
	if start := time.Now().Add(-window); start.After(t.From) {
		t.From = start
	}
	stopping := wait.IsClosed(l.Stopping) || wait.IsClosed(l.System.Done())
	if stopping {
		t.Notices = append(t.Notices, Notice{Title: "Shutting down", Text: "Running calls may finish, and new ones are refused.", Grave: true})
	}
	t.Notices = append(t.Notices, l.configNotices()...)
	for _, name := range l.System.Profiles() {
		shown := Profile{Name: name, Stopping: stopping}
		for _, s := range l.servers(name) {
			s.Withheld, s.Warnings, s.Advice = nil, nil, nil // sent for one server at a time
			s.Error = gist(s.Error)
			shown.Servers = append(shown.Servers, Row{s.Status, timeline(l.recent(s, 0).Events, s.Status, t.From)})
		}
		t.Profiles = append(t.Profiles, shown)
	}
	t.Now = time.Now()
	return t
}

func (l *Local) configNotices() (notices []Notice) {
	if l.ConfigProblem != nil {
		if problem := l.ConfigProblem(); problem != "" {
			notices = append(notices, Notice{Title: "The old config is still running", Text: printable.Text(problem), Grave: true})
		}
	}
	for _, profile := range l.System.Profiles() {
		if cfg := l.System.Profile(profile).Config(); cfg != nil {
			for _, w := range cfg.Warnings {
				notices = append(notices, Notice{Title: "Config warning", Text: printable.Text(w.String())})
			}
		}
	}
	return notices
}

func (l *Local) detail(s server) *Detail {
	recent := l.recent(s, stderrLines)
	d := &Detail{Status: s.Status, Gist: gist(s.Error), Stderr: recent.Stderr, ToolsDigest: digest(recent.Tools)}
	for _, ev := range recent.Events {
		d.Events = append(d.Events, Event{ev, gist(ev.Cause)})
	}
	// Another node's PID means nothing here.
	if s.PID != 0 && (s.Owner == "" || s.Owner == s.Node) {
		d.Memory = proc.Memory([]int{s.PID})[s.PID]
	}
	return d
}

// timeline returns the states that a server has been in since a time.
func timeline(events []messages.Event, s messages.Status, from time.Time) (spans []Span) {
	enter := func(at time.Time, state messages.State) {
		if !at.After(from) {
			spans, at = spans[:0], from
		}
		if n := len(spans); n == 0 || spans[n-1].State != state && at.UnixMilli() >= spans[n-1].Since {
			spans = append(spans, Span{at.UnixMilli(), state})
		}
	}
	for _, ev := range events {
		if ev.Kind == messages.StateChanged {
			enter(ev.Time, ev.State)
		}
	}
	enter(s.Since, s.State) // A disabled entry has no events, and nor has a server on another node.
	return spans
}
