package worker

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/reaper"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/credentials"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/process/osv"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/process/secret"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/inspect"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/startgate"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// An Env is what all the workers of one tree share.
type Env struct {
	Sys *actorsys.System
	// Dial and HTTPClient are the host's, or nil.
	Dial       func(context.Context, config.Server) (io.ReadWriteCloser, error)
	HTTPClient *http.Client
	StartGate  *startgate.Gate
	Malware    *osv.Checker
	// AwaitDependencies returns when the servers of an entry's depends_on are ready.
	AwaitDependencies func(ctx context.Context, profile string, entry *config.Server) error
	Sweeper           proc.Sweeper
	Inspect           inspect.Hooks

	guarded guardedServers
}

// A Spec says what a worker connects to. It is immutable.
type Spec struct {
	Entry *config.Server
	// Profile is the first that used the server.
	Profile string
	// Identity is the same for entries that lead to the same server, and Digest for those
	// that have the same lists.
	Identity, Digest string
	// Variant is what else decides the lists of an instance. It is empty for the shared server.
	Variant string
	// Home is the profile's directory, and State our own. Either may be empty.
	Home, State string
	// Capabilities are what the server is told that its client can do.
	Capabilities json.RawMessage
	// Roots are those of an instance's callers, or nil.
	Roots *Roots
	// Session, if not nil, is the one client that talks to the server, in place of us.
	Session     *transparent.Session
	Secrets     *redact.Redactor
	Source      secret.Source       // of the secrets that are fetched for each worker
	Account     *oauth.Account      // nil on stdio
	Credentials *credentials.Source // nil unless the host supplies them
	Stderr      *proc.Log
	StderrFile  string
	Cache       *schemacache.Cache
	Reaper      reaper.Ref
	Lease       backend.Lease // or nil
}

// For returns a copy of s for an entry, with its secrets and a tail of stderr of its own.
func (s Spec) For(entry *config.Server) *Spec {
	s.Entry, s.Secrets = entry, redact.New(entry.Secrets).Following(entry.Fetched)
	s.Stderr = proc.NewLog(s.StderrFile, entry.Policy.MaxLogBytes, s.Secrets.String)
	return &s
}

// Fetch returns the entry with its secrets, and gives those to its login too.
func (s *Spec) Fetch(ctx context.Context) (*config.Server, error) {
	source := s.Source
	source.Watch = func(pid int) func() {
		s.Reaper.Register(pid)
		return func() { s.Reaper.Unregister(pid) }
	}
	entry, err := source.Fill(ctx, s.Entry)
	if err == nil && s.Account != nil {
		s.Account.UseSecrets(entry)
	}
	return entry, err
}

// Cached returns what the server listed when it last ran, or nil.
func (s *Spec) Cached() *catalog.Listing {
	if s.Session != nil {
		return nil
	}
	listing, _ := s.Cache.Load(s.Entry.Name, s.Digest+s.Variant, time.Now())
	return listing
}

// Redactor knows the entry's secrets and the tokens that its login has seen.
func (s *Spec) Redactor() *redact.Redactor {
	if s.Account == nil {
		return s.Secrets
	}
	return s.Secrets.With(s.tokens()...)
}

// tokens returns the latest secrets of a remote server that are not in its entry.
func (s *Spec) tokens() []string { return append(s.Account.Secrets(), s.Credentials.Secrets()...) }

// Redact hides what [Spec.Redactor] knows.
func (s *Spec) Redact(text string) string { return s.Redactor().String(text) }

// StderrTail quotes the end of the server's stderr, to follow a cause.
func (s *Spec) StderrTail() string {
	lines := s.Stderr.Tail(5)
	if len(lines) == 0 {
		return ""
	}
	return "; its stderr ends:\n  " + strings.Join(lines, "\n  ")
}

// MayRun reports whether the server may be started, or sent a request, at this instant.
func (s *Spec) MayRun() bool { return s.Lease == nil || s.Lease.Held() }

// graces returns the waits before SIGTERM and SIGKILL, shortened in proportion if they
// would outlast the lease.
func (s *Spec) graces() (stdin, term time.Duration) {
	stdin, term = s.Entry.Policy.StdinGrace, s.Entry.Policy.TermGrace
	total := max(stdin, 0) + max(term, 0)
	if s.Lease == nil || total <= s.Lease.Teardown() {
		return stdin, term
	}
	share := float64(s.Lease.Teardown()) / float64(total)
	shorten := func(d time.Duration) time.Duration { return min(d, time.Duration(float64(d)*share)) }
	return shorten(stdin), shorten(term)
}
