package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

func answering(status int, body string, header ...string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
		return true
	}
}

func TestSloppyAnswerDoesNotCostTheRotatedToken(t *testing.T) {
	for lifetime, want := range map[string]bool{`3600.0`: true, `"3599.5"`: true, `""`: false, `"NaN"`: false} {
		w := newWorld(t, oauthtest.Options{})
		w.loggedIn()
		w.expireIn(-time.Hour)
		w.Intercept(answering(200, `{"access_token":"next","refresh_token":"rotated","expires_in":`+lifetime+`}`, "Content-Type", "text/plain"))
		u := w.user()
		_, err := u.token(t.Context(), u.clients.Plain())
		must(t, err)
		equal(t, "refresh token", w.tokens()["refresh_token"], any("rotated"))
		equal(t, "has a lifetime", w.tokens()["expires_in"] != nil, want)
	}
}

// settle waits for the renewal in flight.
func (u *user) settle() {
	u.mu.Lock()
	r := u.renewal
	u.mu.Unlock()
	if r != nil {
		<-r.done
	}
}

func TestConcurrentRefusalsShareOneRefresh(t *testing.T) {
	for _, where := range []string{"disk", "memory"} {
		t.Run(where, func(t *testing.T) {
			w := newWorld(t, oauthtest.Options{})
			if where == "memory" {
				w.home = ""
			}
			u := w.loggedIn()
			must(t, u.call(t.Context()))
			w.Expire()
			must(t, u.calls(t.Context(), 64))
			equal(t, "token requests", w.Counts().TokenRequests, 2)
			for _, secret := range w.Secrets() {
				equal(t, "secret is known", slices.Contains(u.Secrets(), secret), true)
			}
		})
	}
}

func TestRefreshComesBeforeExpiryAndKeepsWhatItIsNotGiven(t *testing.T) {
	w := newWorld(t, oauthtest.Options{NoRotation: true, Scopes: []string{"read"}})
	w.loggedIn()
	w.edit(func(f map[string]any) { f["future"] = "kept" })
	w.expireIn(50 * time.Second)
	before := w.tokens()

	u := w.user()
	must(t, u.call(t.Context()))
	u.settle()
	after := w.tokens()
	equal(t, "refreshes", w.Counts().Refreshes, 1)
	equal(t, "access token changed", after["access_token"] != before["access_token"], true)
	for _, key := range []string{"refresh_token", "scope", "future", "hermes_issuer"} {
		equal(t, key, after[key], before[key])
	}
}

func TestRotatedTokenIsSavedBeforeUse(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	w.entry.URL = w.Protect(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		equal(t, "token in use", r.Header.Get("Authorization"), "Bearer "+w.tokens()["access_token"].(string))
		echo(rw, r)
	}))
	u := w.loggedIn()
	w.Expire()
	must(t, u.call(t.Context()))
	equal(t, "refreshes", w.Counts().Refreshes, 1)
}

func TestTokenEndpointOutageIsNotALostLogin(t *testing.T) {
	outages := map[string]func(http.ResponseWriter, *http.Request) bool{
		"503":                     answering(503, `{"error":"invalid_grant"}`),
		"429":                     answering(429, "slow down"),
		"404 from a proxy":        answering(404, "<html>"),
		"temporarily_unavailable": answering(400, `{"error":"temporarily_unavailable"}`),
		"garbage":                 answering(200, "<html>"),
		"unusable token":          answering(200, `{"access_token":"a\r\nX: y"}`),
		"reset":                   func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) },
	}
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oauthtest.Options{})
			w.loggedIn()
			w.Intercept(outage)

			w.expireIn(50 * time.Second)
			early := w.user()
			must(t, early.call(t.Context()))
			early.settle()

			w.expireIn(-time.Second)
			stamp := early.Stamp()
			err := w.user().call(t.Context())
			w.fails(err, failure.Transient, "refreshing")
			equal(t, "unsent", failure.Of(err).Unsent, true)
			equal(t, "stamp", early.Stamp(), stamp)

			w.Intercept(nil)
			must(t, w.user().call(t.Context()))
		})
	}
}

func TestRevokedLoginNeedsAPersonAndIsTriedOnce(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.loggedIn()
	stamp := u.Stamp()
	w.Revoke()
	for range 10 {
		err := u.call(t.Context())
		w.fails(err, failure.Auth, "HTTP 401", "invalid_grant", "`hermes-mcp login docs`")
		equal(t, "unsent", failure.Of(err).Unsent, true)
	}
	equal(t, "token requests", w.Counts().TokenRequests, 2)
	equal(t, "stamp", u.Stamp(), stamp)

	w.loggedIn()
	equal(t, "stamp changed", u.Stamp() != stamp, true)
	must(t, u.call(t.Context()))
}

func TestExpiryWithoutRefreshTokenNeedsLogin(t *testing.T) {
	w := newWorld(t, oauthtest.Options{NoRefresh: true})
	u := w.loggedIn()
	w.Expire()
	w.fails(u.call(t.Context()), failure.Auth, "no refresh token")
}

func TestForgottenClientIsDropped(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.loggedIn()
	w.Expire()
	w.Intercept(answering(401, `{"error":"invalid_client"}`))
	w.fails(u.call(t.Context()), failure.Auth, "invalid_client")
	w.Intercept(nil)
	w.loggedIn()
	equal(t, "registrations", w.Counts().Registrations, 2)
}

func TestRefreshLeavesOutAResourceThatIsRefused(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.loggedIn()
	w.Expire()
	w.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("resource") != "" {
			return answering(400, `{"error":"invalid_target"}`)(rw, r)
		}
		r.Form.Set("resource", w.entry.URL)
		return false
	})
	must(t, u.call(t.Context()))
}

func TestCancelledCallDoesNotLoseTheRotation(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.loggedIn()
	w.Expire()
	ctx, cancel := context.WithCancel(t.Context())
	w.Intercept(func(http.ResponseWriter, *http.Request) bool { cancel(); return false })
	if err := u.call(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("err = %v, want it cancelled", err)
	}
	u.settle()
	must(t, w.user().call(t.Context()))
	equal(t, "token requests", w.Counts().TokenRequests, 2)
}

// block makes path unwritable, even for root.
func block(t *testing.T, path string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Join(path, "full"), 0o700); err != nil {
		t.Error(err)
	}
}

func TestRefreshTokenIsNotSpentWithoutRoomForTheNext(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.loggedIn()
	w.Expire()
	block(t, w.path(".json.reserve"))
	w.fails(u.call(t.Context()), failure.Transient, "disk space")
	equal(t, "refreshes", w.Counts().Refreshes, 0)

	must(t, os.RemoveAll(w.path(".json.reserve")))
	must(t, w.user().call(t.Context()))
}

func TestRotationThatCannotBeSavedWaitsInMemory(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.loggedIn()
	w.Expire()
	w.Intercept(func(http.ResponseWriter, *http.Request) bool {
		equal(t, "removing the reserve", os.Remove(w.path(".json.reserve")), nil)
		block(t, w.path(".json.reserve"))
		return false
	})
	w.fails(u.call(t.Context()), failure.Transient, "until it can be saved")

	must(t, os.RemoveAll(w.path(".json.reserve")))
	u.reset()
	must(t, u.call(t.Context()))
	must(t, w.user().call(t.Context()))
	equal(t, "token requests", w.Counts().TokenRequests, 2)
}

// TestRenewalsArePaced sends a request every 100 ms for a minute, to a server
// that refuses every token.
func TestRenewalsArePaced(t *testing.T) {
	tests := map[string]struct {
		endpoint func(http.ResponseWriter, *http.Request) bool
		// rival stores a new token every second.
		rival bool
		want  int32
	}{
		"down":                            {answering(503, ""), false, 60},
		"Retry-After":                     {answering(429, "", "Retry-After", "30"), false, 2},
		"refused":                         {answering(400, `{"error":"invalid_grant"}`), false, 1},
		"useless":                         {answering(200, `{"access_token":"no-better"}`), false, 6},
		"useless, to another process too": {answering(200, `{"access_token":"no-better"}`), true, 6},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				serve := func(h func(http.ResponseWriter, *http.Request) bool, count *atomic.Int32) http.RoundTripper {
					return httpclient.Func(func(r *http.Request) (*http.Response, error) {
						count.Add(1)
						w := httptest.NewRecorder()
						h(w, r)
						return w.Result(), nil
					})
				}
				var renewals, calls atomic.Int32
				a := New(&config.Server{Name: "docs", URL: "https://mcp.test/"}, "", zerolog.Nop())
				store := func(access string) {
					must(t, a.store.Save(&tokenstore.Login{
						Token:   tokenstore.Token{Access: access, Refresh: "refresh"},
						Binding: tokenstore.Binding{TokenEndpoint: "https://as.test/token"},
					}))
				}
				store("access")
				authorize := a.Transport(&http.Client{Transport: serve(test.endpoint, &renewals)})
				u := &user{Account: a, http: &http.Client{Transport: authorize(serve(answering(401, ""), &calls))}}
				for i := range 600 {
					if test.rival && i%10 == 0 {
						store(fmt.Sprint("access-", i))
						_, _ = a.current(0) // as a reconnect would
					}
					equal(t, "unsent", failure.Of(u.call(t.Context())).Unsent, true)
					time.Sleep(100 * time.Millisecond)
				}
				equal(t, "renewals", renewals.Load(), test.want)
				equal(t, "at most one resend a renewal", calls.Load() <= 600+test.want, true)
			})
		})
	}
}

func TestClientCredentialsNeedNoLogin(t *testing.T) {
	for _, method := range []string{"", authBasic} {
		w := newWorld(t, oauthtest.Options{Clients: map[string]string{"robot": "open-sesame"}})
		w.entry.OAuth = &config.OAuth{Flow: config.ClientCredentialsFlow, ClientID: "robot", ClientSecret: "open-sesame", TokenEndpointAuthMethod: method}
		w.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			_, _, basic := r.BasicAuth()
			equal(t, "basic", basic, method == authBasic)
			return false
		})
		u := w.user()
		must(t, u.calls(t.Context(), 8))
		w.Expire()
		must(t, u.call(t.Context()))
		w.Require("write")
		must(t, u.call(t.Context()))
		equal(t, "grants", w.Counts().Logins, 3)
		must(t, u.logIn(t.Context(), approving()))
		files, _ := os.ReadDir(w.home)
		equal(t, "files", len(files), 0)

		w.entry.OAuth.ClientSecret = "wrong-secret"
		w.fails(w.user().call(t.Context()), failure.Auth, "invalid_client: wrong: [REDACTED]", "oauth.client_secret")
	}
}

func TestClientCredentialsOutliveARefusedStepUp(t *testing.T) {
	w := newWorld(t, oauthtest.Options{Clients: map[string]string{"robot": "open-sesame"}})
	w.entry.OAuth = &config.OAuth{Flow: config.ClientCredentialsFlow, ClientID: "robot", ClientSecret: "open-sesame"}
	w.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		return r.FormValue("scope") == "admin" && answering(400, `{"error":"invalid_scope"}`)(rw, r)
	})
	u := w.user()
	must(t, u.call(t.Context()))
	w.Require("admin")
	w.fails(u.call(t.Context()), failure.Auth, `"admin"`)

	w.Require("")
	w.Expire()
	u.reset() // as when the hold has passed
	must(t, u.call(t.Context()))
}
