package oauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// stranger returns the URL of a server that names an issuer as its own, and must
// never be sent a token.
func stranger(t *testing.T, issuer string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, "Authorization at another server", r.Header.Get("Authorization"), "")
		if strings.HasPrefix(r.URL.Path, "/.well-known/oauth-protected-resource") {
			fmt.Fprintf(w, `{"resource":"http://%s/mcp","authorization_servers":[%q]}`, r.Host, issuer)
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp"
}

// rewriteAsHermes leaves the token file as Hermes does after a refresh.
func (w *world) rewriteAsHermes() {
	w.edit(func(f map[string]any) {
		delete(f, "hermes_mcp")
		f["hermes_issuer"] = w.URL + "/"
	})
}

// logInAsHermes leaves the files as Hermes does after a login.
func (w *world) logInAsHermes() {
	w.loggedIn()
	w.rewriteAsHermes()
	must(w.t, os.Remove(w.path(".binding.json")))
	w.configureHermes()
}

func (w *world) configureHermes() {
	text := fmt.Sprintf("mcp_servers:\n  docs:\n    url: %s\n    auth: oauth\n", w.entry.URL)
	must(w.t, os.WriteFile(filepath.Join(w.home, "config.yaml"), []byte(text), 0o600))
}

func TestTokensNeverReachAnotherURL(t *testing.T) {
	histories := map[string]func(*world){
		"our login":             func(w *world) { w.loggedIn() },
		"refreshed by Hermes":   func(w *world) { w.loggedIn(); w.rewriteAsHermes() },
		"Hermes's, used before": func(w *world) { w.logInAsHermes(); must(w.t, w.user().call(w.t.Context())) },
	}
	for name, history := range histories {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oauthtest.Options{})
			history(w)
			right := w.user()
			w.entry.URL = stranger(t, w.URL)
			w.configureHermes()
			w.fails(w.user().call(t.Context()), failure.Auth, "for another URL", "login docs")
			must(t, right.call(t.Context()))
		})
	}
}

func TestLoginMadeByHermes(t *testing.T) {
	t.Run("is used and refreshed", func(t *testing.T) {
		w := newWorld(t, oauthtest.Options{})
		w.logInAsHermes()
		u := w.user()
		stamp := u.Stamp()
		must(t, u.calls(t.Context(), 8))
		equal(t, "stamp", u.Stamp(), stamp)
		w.Expire()
		must(t, u.call(t.Context()))
		equal(t, "logins", w.Counts().Logins, 1)
	})
	t.Run("replaces ours for another URL", func(t *testing.T) {
		w := newWorld(t, oauthtest.Options{})
		old := w.loggedIn()
		binding, err := os.ReadFile(w.path(".binding.json"))
		must(t, err)
		w.entry.URL = w.Protect(http.HandlerFunc(echo))
		w.logInAsHermes()
		must(t, os.WriteFile(w.path(".binding.json"), binding, 0o600))
		w.fails(old.call(t.Context()), failure.Auth, "nothing shows")
		must(t, w.user().call(t.Context()))
	})
	t.Run("is kept from a same-named server of another config", func(t *testing.T) {
		w := newWorld(t, oauthtest.Options{})
		w.logInAsHermes()
		w.entry.URL = stranger(t, w.URL)
		w.fails(w.user().call(t.Context()), failure.Auth, "nothing shows")
	})
	t.Run("is kept from another issuer", func(t *testing.T) {
		w := newWorld(t, oauthtest.Options{})
		w.logInAsHermes()
		other := oauthtest.New(t, oauthtest.Options{})
		w.entry.URL = stranger(t, other.URL)
		w.configureHermes()
		w.fails(w.user().call(t.Context()), failure.Auth, "takes tokens from "+other.URL)
		equal(t, "token requests there", other.Counts().TokenRequests, 0)
	})
	t.Run("is not used without an issuer", func(t *testing.T) {
		w := newWorld(t, oauthtest.Options{})
		w.logInAsHermes()
		w.edit(func(f map[string]any) { delete(f, "hermes_issuer") })
		must(t, os.Remove(w.path(".meta.json")))
		w.fails(w.user().call(t.Context()), failure.Auth, "who issued it")
	})
}

func TestAnotherConfiguredClientNeedsALogin(t *testing.T) {
	w := newWorld(t, oauthtest.Options{Clients: map[string]string{"first": "", "second": ""}})
	w.entry.OAuth = &config.OAuth{ClientID: "first"}
	w.loggedIn()
	w.entry.OAuth = &config.OAuth{ClientID: "second"}
	w.fails(w.user().call(t.Context()), failure.Auth, "another oauth.client_id")
}

func TestConfiguredClientStaysWithItsIssuer(t *testing.T) {
	w := newWorld(t, oauthtest.Options{Clients: map[string]string{"ours": "open-sesame"}})
	w.entry.OAuth = &config.OAuth{ClientID: "ours", ClientSecret: "open-sesame"}
	u := w.loggedIn()
	w.edit(func(f map[string]any) { f["hermes_mcp"].(map[string]any)["issuer"] = "https://earlier.test" })
	w.fails(u.logIn(t.Context(), approving()), failure.Permanent, "belongs to https://earlier.test", "logout docs")
}

func TestConfiguredClientStaysWithTheIssuerThatHermesUsed(t *testing.T) {
	w := newWorld(t, oauthtest.Options{Clients: map[string]string{"ours": "open-sesame"}})
	w.entry.OAuth = &config.OAuth{ClientID: "ours", ClientSecret: "open-sesame"}
	w.logInAsHermes()
	w.edit(func(f map[string]any) { f["hermes_issuer"] = "https://earlier.test" })
	w.fails(w.user().logIn(t.Context(), approving()), failure.Permanent, "belongs to https://earlier.test", "logout docs")
}

func TestUnreadableTokenFileIsLeftAlone(t *testing.T) {
	for _, content := range []string{`{"access_token": "cut of`, `{"access_token":"a","hermes_mcp":{"version":2}}`} {
		w := newWorld(t, oauthtest.Options{})
		u := w.loggedIn()
		must(t, os.WriteFile(w.path(".json"), []byte(content), 0o600))
		w.fails(u.call(t.Context()), failure.Auth, "docs.json", "logout docs")
		w.fails(u.logIn(t.Context(), approving()), failure.Auth, "docs.json")
		data, _ := os.ReadFile(w.path(".json"))
		equal(t, "file", string(data), content)

		must(t, u.Logout())
		must(t, w.loggedIn().call(t.Context()))
	}
}

func TestConfiguredAuthorizationIsLeftAlone(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	w.loggedIn()
	w.entry.Headers = map[string]string{"authorization": "Bearer own"}
	must(t, w.user().call(t.Context()))

	w.entry.OAuth = nil
	u := w.user()
	w.fails(u.call(t.Context()), failure.Transient, "401 Unauthorized", "unknown: own")
	w.fails(u.logIn(t.Context(), approving()), failure.Permanent, "credentials of its own")
}
