// Package oauth logs in to remote servers, and keeps them logged in.
//
// [Account.Login] is the only part that involves a person. [Account.Transport]
// serves a running System: it sends and refreshes the stored token, and fails
// with class Auth when a person is needed.
//
// The go-sdk's handlers are not used, because they log in from inside a failing
// request and store nothing. Its types, challenge parser and registration are.
package oauth

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An Account is one server's login. It outlives connections, and is safe for
// concurrent use.
type Account struct {
	// Profile is named in the commands that errors advise. Set it before any use.
	Profile string

	server *config.Server
	conf   config.OAuth
	url    *url.URL
	home   string
	store  *tokenstore.Store
	log    zerolog.Logger
	// filled is server, with the secrets that were last fetched for it.
	filled atomic.Pointer[config.Server]

	mu sync.Mutex
	// login is what the store held at readAt. When it is nil, loginErr says why.
	login    *tokenstore.Login
	loginErr error
	readAt   time.Time
	// renewal is the one in flight, and cooldown keeps the next from starting too soon.
	renewal  *renewal
	cooldown cooldown

	// secrets has a lock of its own, because mu is held while the store is read, and an actor
	// that redacts must not wait for that.
	secrets redact.Recent

	// challengeMu serialises changes to the stored challenge.
	challengeMu sync.Mutex
	// unsaved is guarded by the store's lock.
	unsaved *unsaved
}

// New returns the account of a resolved server, whose tokens live under home, or
// in memory if home is empty. It does no I/O.
func New(s *config.Server, home string, log zerolog.Logger) *Account {
	a := &Account{server: s, home: home, log: log, url: &url.URL{}}
	a.filled.Store(s)
	if u, err := url.Parse(s.URL); err == nil {
		a.url = u
	}
	if s.OAuth != nil {
		a.conf = *s.OAuth
	}
	if a.usesClientCredentials() {
		// Any process can get its own, and none may replace a person's login.
		home = ""
	}
	a.store = tokenstore.New(home, s.Name, a.url)
	return a
}

// UseStore keeps the login in a host's store, if that is not nil. Call it before any use, and after setting Profile.
func (a *Account) UseStore(host messages.TokenStore) {
	if host != nil && !a.usesClientCredentials() {
		a.store.Use(host, a.Profile)
	}
}

// UseSecrets takes the headers and the client secret from the same entry, with its secrets fetched.
func (a *Account) UseSecrets(filled *config.Server) { a.filled.Store(filled) }

func (a *Account) clientSecret() string {
	if conf := a.filled.Load().OAuth; conf != nil {
		return conf.ClientSecret
	}
	return ""
}

// Logout removes the stored login, for Hermes too.
func (a *Account) Logout() error {
	defer a.reset()
	if a.store.Empty() {
		return nil
	}
	unlock, err := a.store.Lock(context.Background())
	if err != nil {
		return err
	}
	defer unlock()
	a.unsaved = nil
	return a.store.Clear()
}

// Stamp changes when a login is saved or is removed, in any process. It reads one
// small file.
func (a *Account) Stamp() string { return a.store.Stamp() }

// Secrets returns the latest tokens and client secrets seen, for redaction.
func (a *Account) Secrets() []string { return a.secrets.All() }

func (a *Account) usesClientCredentials() bool { return a.conf.Flow == config.ClientCredentialsFlow }

// OwnsAuthorization reports whether the Authorization header is ours to set.
func (a *Account) OwnsAuthorization() bool {
	if a.server.OAuth != nil {
		return true
	}
	for name := range a.server.Headers {
		if strings.EqualFold(name, "Authorization") {
			return false
		}
	}
	return a.url.User == nil && a.filled.Load().URL == a.server.URL
}

// reset makes the next request read the store.
func (a *Account) reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.readAt, a.cooldown = time.Time{}, cooldown{}
}

func (a *Account) redactor() *redact.Redactor {
	return redact.New(slices.Concat(a.filled.Load().Secrets, a.Secrets(), []string{a.clientSecret()}))
}

// sanitize makes a server's text fit for an error: short, on one line, and without
// the secrets that it may echo.
func (a *Account) sanitize(text string) string {
	const limit = 500
	text = a.redactor().String(text)
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.TrimSpace(printable.Line(text))
}

// advise tells the entry's owner to apply verb to this server.
func (a *Account) advise(verb string) string { return advice.Do(verb, a.Profile, a.server) }

// needsLogin classes err as one that only other credentials can fix.
func (a *Account) needsLogin(err error) error {
	next := a.advise("login") + "."
	switch {
	case a.usesClientCredentials():
		next = "Check the entry's oauth.client_id, oauth.client_secret and oauth.scope."
	case a.server.OAuth == nil:
		next = a.advise("login") + ", or give the entry an Authorization header."
	}
	return &failure.Error{Class: failure.Auth, Unsent: true, Next: next, Err: err}
}

func permanent(err error, next string) error {
	return &failure.Error{Class: failure.Permanent, Unsent: true, Next: next, Err: err}
}

// unsent marks err as having kept an MCP request from being sent at all.
func unsent(err error) error {
	classed := failure.Of(err)
	classed.Unsent = true
	return &classed
}
