package oneshot

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Target is the servers that a verb acts on.
type Target struct {
	Config *config.Config
	// Servers point into Config, and are enabled.
	Servers []*config.Server

	// adHoc says that the one server came from the command line.
	adHoc bool
	// asGateway advertises a gateway's capabilities to the servers.
	asGateway bool
	// recorded adds its requests to the history. Lists and checks are not.
	recorded bool
	// timeout is that of --timeout, or zero.
	timeout time.Duration
	// cacheAfter is how long a server may take to start before its cached lists will do. Zero means never.
	cacheAfter time.Duration
}

// AdHoc returns the target of a server that is in no config. It keeps no state on disk.
func AdHoc(s config.Server) *Target {
	cfg := &config.Config{Servers: []config.Server{s}}
	return &Target{Config: cfg, Servers: []*config.Server{&cfg.Servers[0]}, adHoc: true}
}

// IsAdHoc reports whether the one server came from the command line.
func (t *Target) IsAdHoc() bool { return t.adHoc }

// Select returns the named servers of a config, or with no names every enabled one.
// Its error, like those of Find and KeepOfferedIn, is a *messages.Error.
func Select(cfg *config.Config, names []string) (*Target, error) {
	t := &Target{Config: cfg}
	for _, name := range names {
		s, err := Find(cfg, name)
		if err != nil {
			return nil, err
		}
		if s.Disabled {
			return nil, refusal(messages.InvalidConfig, name, "it is disabled", "Set enabled: true in "+s.Source+".")
		}
		t.Servers = append(t.Servers, s)
	}
	for i := range cfg.Servers {
		if len(names) == 0 && !cfg.Servers[i].Disabled {
			t.Servers = append(t.Servers, &cfg.Servers[i])
		}
	}
	return t, nil
}

// Find returns the entry of that name, or an error that suggests another.
func Find(cfg *config.Config, name string) (*config.Server, error) {
	var names []string
	for i, s := range cfg.Servers {
		if s.Name == name {
			return &cfg.Servers[i], nil
		}
		names = append(names, s.Name)
	}
	next := cmp.Or(strings.TrimSpace(suggest.DidYouMean(name, names)), "Run `hermes-mcp list` to see those that are.")
	return nil, refusal(messages.UnknownServer, name, "it is not configured", next)
}

func refusal(kind messages.ErrorKind, server, cause, next string) error {
	return &messages.Error{Kind: kind, Server: server, Cause: cause, Next: next, RetrySafe: true}
}

// KeepOfferedIn drops the servers whose projects leave out dir. If the user named
// the server, that is an error.
func (t *Target) KeepOfferedIn(dir string, named bool) error {
	if named && !t.Servers[0].OfferedIn(dir) {
		s := t.Servers[0]
		return refusal(messages.UnknownServer, s.Name, "it is not offered in "+cmp.Or(dir, "an unknown directory"),
			"It is offered only in "+strings.Join(s.Projects, ", ")+": work there, or change its projects in "+s.Source+".")
	}
	t.Servers = slices.DeleteFunc(t.Servers, func(s *config.Server) bool { return !s.OfferedIn(dir) })
	return nil
}

// SetTimeout replaces the servers' limits for connecting and for a request, unless it is zero.
func (t *Target) SetTimeout(timeout time.Duration) {
	t.timeout = timeout
	for _, s := range t.Servers {
		if timeout > 0 {
			s.Policy.ConnectTimeout, s.Policy.Timeout, s.Policy.MaxTimeout = timeout, timeout, timeout
		}
	}
}

// ReadAs replaces the target's entries and settings by another reading of the same files.
func (t *Target) ReadAs(other *config.Config) {
	t.Config.Policy, t.Config.Environment = other.Policy, other.Environment
	for _, s := range t.Servers {
		if theirs, err := Find(other, s.Name); err == nil {
			*s = *theirs
		}
	}
	t.SetTimeout(t.timeout)
}

// DefaultConnectTimeout sets the connect timeout of the servers that were given none.
func (t *Target) DefaultConnectTimeout(limit time.Duration) {
	for _, s := range t.Servers {
		s.Policy.ConnectTimeout = cmp.Or(s.Policy.ConnectTimeout, t.Config.Policy.ConnectTimeout, limit)
	}
}

// DisableLazy makes lazy servers start too, so that no list comes from the cache.
func (t *Target) DisableLazy() {
	for _, s := range t.Servers {
		s.Lazy = false
	}
}

// Redactor hides the secrets of one of the servers.
func (t *Target) Redactor(server *config.Server) *redact.Redactor {
	return redact.New(t.Config.Resolve(*server).Secrets)
}

// Redactor also hides the secrets that the session has fetched for the server.
func (s *Session) Redactor(server *config.Server) *redact.Redactor {
	r := s.Target.Redactor(server)
	if cfg := s.System.Config(); cfg != nil {
		if i := slices.IndexFunc(cfg.Servers, func(running config.Server) bool { return running.Name == server.Name }); i >= 0 {
			return r.Following(cfg.Servers[i].Fetched)
		}
	}
	return r
}

// adaptAdvice rewrites an error's next step for an ad hoc server, which has no entry to correct.
func (t *Target) adaptAdvice(err error) error {
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || !t.adHoc {
		return err
	}
	adapted := *e
	switch e.Kind {
	case messages.NeedsLogin:
		adapted.Next = "Give its credentials with --header, or add it to the config and run `hermes-mcp login`."
	case messages.InvalidConfig:
		adapted.Next = "Correct the command line."
	default:
		adapted.Next = replaceTestAdvice(e.Next, t.Servers[0])
	}
	return &adapted
}

// TestAdvice starts the next step that the supervisor gives when it knows no better one.
const TestAdvice = "Run `hermes-mcp test"

// replaceTestAdvice is for a server that has just been tested, where that advice leads in a circle.
func replaceTestAdvice(next string, server *config.Server) string {
	if before, _, found := strings.Cut(next, TestAdvice); found {
		return before + advice.Check(server.Kind() == config.Stdio)
	}
	return next
}
