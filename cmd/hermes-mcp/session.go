package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A supervisor runs a session's servers: a System of its own, or a running gateway.
type supervisor interface {
	Catalog() *messages.Catalog
	Changed() <-chan struct{}
	Status() []messages.Status
	Do(context.Context, messages.Request) (messages.Result, error)
	Close() error
}

// A session is the servers of a verb that runs once.
type session struct {
	supervisor
	// own is nil if they belong to a gateway.
	own *actors.System
	*target
	app   *app
	flush func()
}

// start starts the target's servers and no others. The caller must end the session.
func (a *app) start(ctx context.Context, t *target) (*session, error) {
	cfg := *t.config
	cfg.Servers = slices.Clone(cfg.Servers)
	for i := range cfg.Servers {
		s := &cfg.Servers[i]
		// The others stay in the config, since a clash of prefixes shapes the names of tools.
		s.Disabled = !slices.Contains(t.servers, &t.config.Servers[i])
		// A call that wakes a server waits out its one attempt.
		s.Policy.ReconnectWait = cfg.Resolve(*s).Policy.ConnectTimeout
	}
	opts := actors.Options{OneShot: true, Gateway: t.asGateway}
	if a.prompter.Interactive() {
		opts.Elicit = a.filler().Elicit
	}
	s := &session{target: t, app: a}
	opts.Logger, s.flush = a.logger(zerolog.Disabled)
	var err error
	if s.own, err = actors.Start(ctx, &cfg, opts); err != nil {
		s.flush()
		return nil, err
	}
	s.supervisor = s.own
	return s, nil
}

// end returns when the servers' processes are gone.
func (s *session) end() {
	if err := s.Close(); err != nil {
		s.app.warnf("%v", err)
	}
	s.flush()
}

// await returns once no server is starting, or none but those that excused accepts.
// It looks again when wake is closed. Both may be nil.
func (s *session) await(ctx context.Context, excused func(messages.Offer) bool, wake <-chan struct{}) error {
	defer s.app.stderr.Status("")
	for {
		changed := s.Changed()
		var starting []string
		for _, offer := range s.Catalog().Servers {
			if offer.Starting && (excused == nil || !excused(offer)) {
				starting = append(starting, offer.Server)
			}
		}
		if len(starting) == 0 {
			return nil
		}
		s.app.stderr.Status("Starting " + strings.Join(starting, ", ") + "…")
		select {
		case <-changed:
		case <-wake:
			wake = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// status returns the status of one of the target's servers.
func (s *session) status(server string) messages.Status {
	all := s.Status()
	return all[slices.IndexFunc(all, func(st messages.Status) bool { return st.Server == server })]
}

// offer returns what one of the target's servers says of itself.
func (s *session) offer(server string) messages.Offer {
	for _, offer := range s.Catalog().Servers {
		if offer.Server == server {
			return offer
		}
	}
	return messages.Offer{}
}

// failure returns why a server is down, or nil.
func (s *session) failure(server *config.Server) error {
	st := s.status(server.Name)
	if st.State != messages.Parked {
		return nil
	}
	e := &messages.Error{Kind: messages.Unavailable, Server: st.Server, Cause: st.Error, Next: st.Next, RetrySafe: true}
	switch {
	case s.config.Resolve(*server).Err != nil:
		e.Kind = messages.InvalidConfig
	case st.Parked == messages.ParkedForLogin:
		e.Kind = messages.NeedsLogin
	}
	return s.advise(e)
}

// verdict turns the failures of the target's servers into the verb's error. Only a
// server on its own has its kind of failure shown in the exit status.
func (t *target) verdict(failures []error) error {
	switch {
	case len(failures) == 0:
		return nil
	case len(t.servers) == 1:
		return exitWith(statusOf(failures[0]))
	default:
		return exitWith(exitFailed)
	}
}

// redactor hides the secrets of one of the target's servers.
func (t *target) redactor(server *config.Server) *redact.Redactor {
	return redact.New(t.config.Resolve(*server).Secrets)
}

// count returns "1 tool" or "2 tools".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
