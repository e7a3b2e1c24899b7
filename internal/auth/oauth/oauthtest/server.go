// Package oauthtest is a strict authorization server on loopback, for tests.
//
// It demands PKCE, the registered redirect URI and a resource. Its refresh tokens
// are single-use, and a second use revokes the login, as real servers do.
//
//	as := oauthtest.New(t, oauthtest.Options{})
//	url := as.Protect(mcpHandler)
//	err := sys.Login(ctx, "name", messages.Login{Browser: oauthtest.Approve})
package oauthtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Options vary the server. The zero value registers clients and approves at once.
type Options struct {
	// Lifetime is that of an access token. Zero means an hour.
	Lifetime time.Duration
	// Scopes are those that resources list as supported.
	Scopes []string
	// Clients are the secrets of the clients that need no registration, by ID.
	Clients map[string]string
	// BasicOnly takes a client's secret in the Authorization header alone.
	BasicOnly bool
	// Consent shows a page with the button #approve, in place of approving.
	Consent bool
	// NoRotation keeps a refresh token valid, and leaves it out of the answer.
	NoRotation bool
	// NoRefresh issues no refresh tokens.
	NoRefresh bool
	// Metadata may change the server's metadata before it is sent.
	Metadata func(map[string]any)
	// ResourceMetadata may change a resource's. If it is left empty, there is none.
	ResourceMetadata func(map[string]any)
	// NoResource takes grants without a resource, whose tokens are good at any.
	NoResource bool
}

// Counts say what the server has done.
type Counts struct {
	Registrations, Logins, Refreshes int
	// Reuses are refresh tokens that came a second time.
	Reuses int
	// TokenRequests include those that failed or were intercepted.
	TokenRequests int
}

// A Server is an authorization server.
type Server struct {
	// URL is the issuer.
	URL string

	t    testing.TB
	opts Options

	mu        sync.Mutex
	counts    Counts
	secrets   []string
	intercept func(http.ResponseWriter, *http.Request) bool
	required  string
	clients   map[string]client
	// These hold grants by authorization or device code, and by token.
	codes, refresh map[string]*grant
	access         map[string]access
}

type client struct {
	secret    string
	redirects []string
}

type grant struct {
	client, resource, scope string
	redirect, challenge     string
	// pending is the user code of a device login that is not yet approved.
	pending string
	// current is the one refresh token that works.
	current string
	revoked bool
}

type access struct {
	*grant
	expiry time.Time
}

// New starts a server that lasts as long as the test.
func New(t testing.TB, opts Options) *Server {
	if opts.Lifetime == 0 {
		opts.Lifetime = time.Hour
	}
	s := &Server{
		t: t, opts: opts, clients: map[string]client{},
		codes: map[string]*grant{}, refresh: map[string]*grant{}, access: map[string]access{},
	}
	for id, secret := range opts.Clients {
		s.clients[id] = client{secret: secret}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", s.metadata)
	mux.HandleFunc("POST /register", s.locked(s.register))
	mux.HandleFunc("/authorize", s.locked(s.authorize))
	mux.HandleFunc("POST /device", s.locked(s.device))
	mux.HandleFunc("GET /activate", s.locked(s.activate))
	mux.HandleFunc("POST /token", s.intercepted(s.locked(s.token)))
	s.URL = s.serve(mux)
	return s
}

func (s *Server) serve(h http.Handler) string {
	server := httptest.NewServer(h)
	s.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Protect serves next on an origin of its own, to requests that bear a token for
// it, and returns its URL.
func (s *Server) Protect(next http.Handler) string {
	const metadata = "/.well-known/oauth-protected-resource/mcp"
	return s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := "http://" + r.Host
		if r.URL.Path == metadata {
			described := map[string]any{"resource": origin + "/mcp", "authorization_servers": []string{s.URL}, "scopes_supported": s.opts.Scopes}
			if s.opts.ResourceMetadata != nil {
				s.opts.ResourceMetadata(described)
			}
			reply(w, http.StatusOK, described)
			return
		}
		s.mu.Lock()
		token, ok := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		ok = ok && !token.revoked && (token.resource == origin+"/mcp" || token.resource == "") && time.Now().Before(token.expiry)
		required := s.required
		s.mu.Unlock()

		challenge := fmt.Sprintf("Bearer resource_metadata=%q", origin+metadata)
		switch {
		case !ok:
			w.Header().Set("WWW-Authenticate", challenge)
			// Careless servers echo what they were sent.
			fail(w, http.StatusUnauthorized, "invalid_token", "unknown: "+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		case required != "" && !slices.Contains(strings.Fields(token.scope), required):
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`%s, error="insufficient_scope", scope=%q`, challenge, required))
			fail(w, http.StatusForbidden, "insufficient_scope", "")
		default:
			next.ServeHTTP(w, r)
		}
	})) + "/mcp"
}

// Approve stands in for a browser whose user approves. It takes an authorization
// URL, or a device code's complete URL.
func Approve(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the browser shows %s: %s", resp.Status, body)
	}
	return nil
}

// Expire ends every access token.
func (s *Server) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
}

// Revoke ends every login.
func (s *Server) Revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
	clear(s.refresh)
}

// Forget ends every login, and forgets the clients that registered.
func (s *Server) Forget() {
	s.Revoke()
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.clients, func(_ string, c client) bool { return c.redirects != nil })
}

// Require makes resources answer 403 to a token that lacks the scope.
func (s *Server) Require(scope string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.required = scope
}

// Intercept shows f each token request first, which goes no further if f returns
// true. Nil ends that.
func (s *Server) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// Counts returns what the server has done so far.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Secrets returns every token and code issued.
func (s *Server) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.secrets)
}

func (s *Server) locked(h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		h(w, r)
	}
}

func (s *Server) intercepted(h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.counts.TokenRequests++
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			h(w, r)
		}
	}
}

// mint returns a secret that no pattern would recognise as one.
func (s *Server) mint() string {
	secret := rand.Text()
	s.secrets = append(s.secrets, secret)
	return secret
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A client that has left needs no answer.
}

func fail(w http.ResponseWriter, status int, code, description string) {
	reply(w, status, map[string]any{"error": code, "error_description": description})
}
