// Package oneshot runs the servers of a verb that does one thing and exits. It uses
// those of a running gateway where it can, and otherwise starts its own.
package oneshot

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/telemetry"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/inspect"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Options connect a session to the command line and the terminal.
type Options struct {
	// Source says where the config is, and so which gateways serve it.
	Source []config.Option
	Logger zerolog.Logger
	// Elicit is nil when nobody can fill in a form.
	Elicit func(ctx context.Context, server string, params *mcp.ElicitParams) (*mcp.ElicitResult, error)
	// Progress shows a line until the next one. An empty line clears it.
	Progress func(line string)
	Warnf    func(format string, args ...any)
	// Verbose also warns of each gateway that runs other entries than ours.
	Verbose bool
	// Inspect is for a test of the servers.
	Inspect inspect.Hooks
}

// A Session is the running servers of a target. The caller must End it.
type Session struct {
	*Target
	*actors.System
	gateways *gateways

	opts       Options
	started    time.Time
	flushSpans func()
}

// Start starts the target's servers and those that they depend on, even if a gateway runs them.
func Start(ctx context.Context, t *Target, opts Options) (*Session, error) {
	return start(ctx, t, opts, &gateways{})
}

// open starts those of the target's servers that it does not leave to a running gateway.
func open(ctx context.Context, t *Target, p purpose, opts Options) (*Session, error) {
	return start(ctx, t, opts, findGateways(ctx, t, p, workDir(), opts))
}

// workDir is empty if the directory has been deleted, which is in no project.
func workDir() string {
	dir, _ := os.Getwd()
	return dir
}

func start(ctx context.Context, t *Target, opts Options, g *gateways) (*Session, error) {
	cfg := *t.Config
	cfg.Servers = slices.Clone(cfg.Servers)
	needed := t.needed()
	for i := range cfg.Servers {
		s := &cfg.Servers[i]
		// The others stay in the config, since a clash of prefixes shapes the names of tools.
		s.Disabled = !slices.Contains(needed, &t.Config.Servers[i])
		// A call that starts a lazy server waits for the whole of its one attempt to connect.
		s.Policy.ReconnectWait = cfg.Resolve(*s).Policy.ConnectTimeout
	}
	started := time.Now()
	options := actors.Options{OneShot: true, Gateway: t.asGateway, Logger: opts.Logger, Elicit: opts.Elicit, Inspect: opts.Inspect}
	if t.recorded {
		options.History = "command"
	}
	if len(g.used) > 0 {
		options.Cluster = g
	}
	var flushSpans func()
	options.TracerProvider, flushSpans = telemetry.Start(ctx, telemetry.Own, opts.Logger)
	sys, err := actors.Start(ctx, &cfg, options)
	if err != nil {
		flushSpans()
		g.close()
		return nil, err
	}
	return &Session{Target: t, System: sys, gateways: g, opts: opts, started: started, flushSpans: flushSpans}, nil
}

// Connect opens a session for a request to the target's one server, and fails if that is down.
// The history then has the failure as that of the request, which is given by its method and name.
func Connect(ctx context.Context, t *Target, method messages.Method, name string, opts Options) (*Session, error) {
	// A lazy server is needed now, and its cached lists may be old. An untrusted
	// one is not started until the request is approved.
	if !t.Servers[0].Untrusted {
		t.DisableLazy()
	}
	t.recorded = true
	s, err := open(ctx, t, toRequest, opts)
	if err != nil {
		return nil, err
	}
	if err := s.Wait(ctx); err != nil {
		return s.endOn(err)
	}
	err = s.Failure(t.Servers[0])
	if err != nil {
		req := messages.Request{Method: method, Server: t.Servers[0].Name, Name: name}
		backend.TreeOf(s.System).GaveUp(&backend.Call{Profile: s.Profiles()[0], Request: req, Began: s.started}, err)
	}
	return s.endOn(err)
}

// ListTimeout is how long one server may take to connect while others wait for it.
const ListTimeout = 15 * time.Second

// List opens a session to read the catalog. A server that is slow to start is not
// waited for if its lists are cached.
func List(ctx context.Context, t *Target, opts Options) (*Session, error) {
	t.cacheAfter = 3 * time.Second
	if len(t.Servers) > 1 {
		t.DefaultConnectTimeout(ListTimeout)
	}
	s, err := open(ctx, t, toList, opts)
	if err != nil {
		return nil, err
	}
	if len(s.gateways.used) < len(t.Servers) { // A gateway has waited already.
		fresh, cancel := context.WithTimeout(ctx, t.cacheAfter)
		defer cancel()
		_ = s.wait(fresh, func(o messages.Offer) bool { return s.InGateway(o.Server) == nil }) // The second wait fails too if ctx has ended.
	}
	return s.endOn(s.wait(ctx, func(o messages.Offer) bool { return !o.Listed }))
}

// endOn returns s, or ends it and returns err if that is not nil.
func (s *Session) endOn(err error) (*Session, error) {
	if err != nil {
		s.End()
		return nil, err
	}
	return s, nil
}

// End returns when the processes that the session started are gone.
func (s *Session) End() {
	if err := s.Close(); err != nil {
		s.opts.Warnf("%v", err)
	}
	s.gateways.close()
	s.flushSpans()
}

// InGateway returns the gateway's copy that stands for a server, or nil if the session started its own.
func (s *Session) InGateway(server string) *Copy {
	if c, used := s.gateways.used[server]; used {
		return &c
	}
	return nil
}

// Wait returns once no server is starting.
func (s *Session) Wait(ctx context.Context) error {
	return s.wait(ctx, func(messages.Offer) bool { return true })
}

// WaitFor returns once one server is not starting.
func (s *Session) WaitFor(ctx context.Context, server *config.Server) error {
	return s.wait(ctx, func(o messages.Offer) bool { return o.Server == server.Name })
}

func (s *Session) wait(ctx context.Context, needed func(messages.Offer) bool) error {
	defer s.opts.Progress("")
	for ctx.Err() == nil {
		changed := s.Changed()
		var starting []string
		for _, offer := range s.Catalog().Servers {
			if offer.Starting && needed(offer) {
				starting = append(starting, offer.Server)
			}
		}
		if len(starting) == 0 {
			return nil
		}
		s.opts.Progress("Starting " + strings.Join(starting, ", ") + "…")
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Request sends a request to the session's one server, and shows its progress.
func (s *Session) Request(ctx context.Context, req messages.Request) (messages.Result, error) {
	defer s.opts.Progress("")
	req.Server = s.Servers[0].Name
	req.Caller.Progress = func(p messages.Progress) {
		done := fmt.Sprintf("%g", p.Progress)
		if p.Total > 0 {
			done = fmt.Sprintf("%.0f%%", 100*p.Progress/p.Total)
		} else if p.Progress < 1 && p.Message != "" { // A task's status has no number worth showing.
			done = "-"
		}
		s.opts.Progress(fmt.Sprintf("%s %s %s", req.Name, done, p.Message))
	}
	result, err := s.Do(ctx, req)
	return result, s.adaptAdvice(err)
}

// StatusOf returns the status of one of the target's servers.
func (s *Session) StatusOf(server *config.Server) messages.Status {
	all := s.Status()
	return all[slices.IndexFunc(all, func(st messages.Status) bool { return st.Server == server.Name })]
}

// Failure returns a *messages.Error that says why a server is down, or nil.
func (s *Session) Failure(server *config.Server) error {
	st := s.StatusOf(server)
	if st.State != messages.Parked {
		return nil
	}
	e := &messages.Error{Kind: messages.Unavailable, Server: st.Server, Cause: st.Error, Next: st.Next, RetrySafe: true}
	e.Permanent = st.Parked == messages.ParkedPermanent || st.Parked == messages.ParkedByPolicy
	switch {
	case s.Target.Config.Resolve(*server).Err != nil:
		e.Kind = messages.InvalidConfig
	case st.Parked == messages.ParkedForLogin:
		e.Kind = messages.NeedsLogin
	}
	return s.adaptAdvice(e)
}
