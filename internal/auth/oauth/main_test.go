package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Tattle is the variable that makes the test binary print its secrets and die.
const Tattle = "OAUTH_TEST_API_KEY"

func TestMain(m *testing.M) {
	if key := os.Getenv(Tattle); key != "" {
		fmt.Fprintln(os.Stderr, key, os.Args[len(os.Args)-1])
		os.Exit(1)
	}
	if url := os.Getenv(childURL); url != "" {
		child(url, os.Getenv(childHome))
		return
	}
	// The guard looks up the names of real providers, which must not leave the machine.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests have no DNS")
	}}
	goleak.VerifyTestMain(m)
}

// A user is an Account with the clients of one connection.
type user struct {
	*Account
	clients *httpclient.Client
	http    *http.Client
}

func newUser(s *config.Server, home string) (*user, error) {
	clients, err := httpclient.New(s, nil)
	if err != nil {
		return nil, err
	}
	a := New(s, home, zerolog.Nop())
	return &user{a, clients, clients.HTTP(a.Transport(clients.Plain()))}, nil
}

func (u *user) logIn(ctx context.Context, ui messages.Login) error {
	return u.Login(ctx, u.clients.Plain(), ui)
}

// call succeeds if the request reaches the echo handler with its body.
func (u *user) call(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.server.URL, strings.NewReader("hello"))
	if err != nil {
		return err
	}
	resp, err := u.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != "hello" {
		return fmt.Errorf("%s: %s", resp.Status, body)
	}
	return nil
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// A world is an authorization server, a server that it protects, and a home.
type world struct {
	*oauthtest.Server
	t     *testing.T
	entry config.Server
	home  string
}

func newWorld(t *testing.T, opts oauthtest.Options) *world {
	as := oauthtest.New(t, opts)
	entry := config.Server{Name: "docs", Source: "mcp.toml", URL: as.Protect(http.HandlerFunc(echo)), OAuth: &config.OAuth{}}
	return &world{as, t, entry, t.TempDir()}
}

// user returns what a new process would have.
func (w *world) user() *user {
	w.t.Helper()
	entry := w.entry
	u, err := newUser(&entry, w.home)
	must(w.t, err)
	w.t.Cleanup(u.clients.Close)
	return u
}

func (w *world) loggedIn() *user {
	w.t.Helper()
	u := w.user()
	must(w.t, u.logIn(w.t.Context(), approving()))
	return u
}

func approving() messages.Login { return messages.Login{Browser: oauthtest.Approve} }

func (w *world) path(suffix string) string {
	return filepath.Join(w.home, "mcp-tokens", "docs"+suffix)
}

func (w *world) tokens() map[string]any {
	w.t.Helper()
	data, err := os.ReadFile(w.path(".json"))
	must(w.t, err)
	var fields map[string]any
	must(w.t, json.Unmarshal(data, &fields))
	return fields
}

func (w *world) edit(change func(map[string]any)) {
	w.t.Helper()
	fields := w.tokens()
	change(fields)
	data, err := json.Marshal(fields)
	must(w.t, err)
	must(w.t, os.WriteFile(w.path(".json"), data, 0o600))
}

func (w *world) expireIn(d time.Duration) {
	w.edit(func(f map[string]any) { f["expires_at"] = time.Now().Add(d).Unix() })
}

// fails checks an error's class and words, and that it holds no secret.
func (w *world) fails(err error, class failure.Class, words ...string) {
	w.t.Helper()
	if err == nil {
		w.t.Fatalf("got no error, want one about %q", words)
	}
	got := failure.Of(err)
	text := err.Error() + " " + got.Next
	if got.Class != class {
		w.t.Errorf("class = %d, want %d: %s", got.Class, class, text)
	}
	for _, word := range words {
		if !strings.Contains(text, word) {
			w.t.Errorf("error lacks %q: %s", word, text)
		}
	}
	for _, secret := range w.Secrets() {
		if strings.Contains(text, secret) {
			w.t.Errorf("error holds a secret: %s", text)
		}
	}
}

// redirectOf returns where an authorization page sends the browser.
func redirectOf(ctx context.Context, page string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	if err != nil {
		return "", err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSeeOther {
		return "", errors.New(resp.Status)
	}
	return resp.Header.Get("Location"), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
