package oauth

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// watching approves, and returns what the authorization page was asked.
func (w *world) watching(u *user) url.Values {
	w.t.Helper()
	pages := make(chan string, 1)
	must(w.t, u.logIn(w.t.Context(), messages.Login{Browser: func(ctx context.Context, page string) error {
		pages <- page
		return oauthtest.Approve(ctx, page)
	}}))
	return parsePaste(<-pages)
}

// pasting is a browser on another machine, whose redirect is changed and pasted.
func pasting(change func(url.Values)) messages.Login {
	var redirect string
	return messages.Login{
		Browser: func(ctx context.Context, page string) (err error) {
			redirect, err = redirectOf(ctx, page)
			return err
		},
		Paste: func(context.Context) (string, error) {
			answer := parsePaste(redirect)
			change(answer)
			return " 'http://127.0.0.1/callback?" + answer.Encode() + "'\n", nil
		},
	}
}

func TestLoginAndLogoutWithoutAnAuthKey(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	w.entry.OAuth = nil
	u := w.user()
	must(t, u.Logout())
	files, _ := os.ReadDir(w.home)
	equal(t, "files after a needless logout", len(files), 0)
	w.fails(u.call(t.Context()), failure.Auth, "HTTP 401", "invalid_token", "`hermes-mcp login docs`")
	equal(t, "stamp", u.Stamp(), "")

	w.loggedIn()
	equal(t, "stamp changed", u.Stamp() != "", true)
	must(t, u.call(t.Context()))

	must(t, u.Logout())
	left, _ := filepath.Glob(w.path("*"))
	equal(t, "files left", strings.Join(left, " "), w.path(".json.refresh.lock"))
	w.fails(u.call(t.Context()), failure.Auth, "login docs")
}

func TestPastedRedirect(t *testing.T) {
	tests := map[string]struct {
		change func(url.Values)
		class  failure.Class
		want   string
	}{
		"wrong state":    {func(v url.Values) { v.Set("state", "old") }, failure.Auth, "what was pasted"},
		"no issuer":      {func(v url.Values) { v.Del("iss") }, failure.Permanent, "without the issuer"},
		"similar issuer": {func(v url.Values) { v.Set("iss", v.Get("iss")+"/") }, failure.Permanent, "from the issuer"},
		"foreign error":  {func(v url.Values) { v.Set("iss", "x"); v.Set("error", "e") }, failure.Permanent, "from the issuer"},
		"denied":         {func(v url.Values) { v.Set("error", "access_denied\x1b[2J") }, failure.Auth, `access_denied\x1b`},
		"no code":        {func(v url.Values) { v.Del("code") }, failure.Auth, "without a code"},
	}
	w := newWorld(t, oauthtest.Options{})
	u := w.user()
	must(t, u.logIn(t.Context(), pasting(func(url.Values) {})))
	for _, test := range tests {
		w.fails(u.logIn(t.Context(), pasting(test.change)), test.class, test.want)
	}
	equal(t, "codes exchanged", w.Counts().TokenRequests-w.Counts().Refreshes, 1)
	must(t, u.call(t.Context()))
}

func TestStrayRequestDoesNotEndALogin(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	must(t, w.user().logIn(t.Context(), messages.Login{
		Browser: func(ctx context.Context, page string) error {
			if oauthtest.Approve(ctx, parsePaste(page).Get("redirect_uri")+"?state=other&error=access_denied") == nil {
				t.Error("a redirect with another state was accepted")
			}
			return oauthtest.Approve(ctx, page)
		},
		Paste: func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() },
	}))
}

func TestLoginEnds(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	with := func(f func() error) messages.Login {
		return messages.Login{Browser: func(context.Context, string) error { return f() }}
	}
	ctx, cancel := context.WithCancel(t.Context())
	equal(t, "cancelled", w.user().logIn(ctx, with(func() error { cancel(); return nil })), context.Canceled)
	declined := errors.New("declined")
	equal(t, "callback's error", w.user().logIn(t.Context(), with(func() error { return declined })), declined)
	w.fails(w.user().logIn(t.Context(), with(func() error { panic("oops") })), failure.Transient, "panic: oops")
	w.fails(w.user().logIn(t.Context(), messages.Login{}), failure.Permanent, "Login.Browser")
	w.fails(w.user().logIn(t.Context(), messages.Login{Flow: "device"}), failure.Permanent, "Login.Device")
	w.fails(w.user().logIn(t.Context(), messages.Login{Flow: "fax"}), failure.Permanent, `"fax"`)
	w.entry.OAuth.Timeout = time.Millisecond
	w.fails(w.user().logIn(t.Context(), with(func() error { return nil })), failure.Auth, "within 1ms", "oauth.timeout")
}

func TestDeviceFlowOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oauthtest.Options{})
	var polls atomic.Int32
	w.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		return polls.Add(1) == 1 && answering(502, "")(rw, r)
	})
	u := w.user()
	must(t, u.logIn(t.Context(), messages.Login{Flow: "device", Device: func(ctx context.Context, code messages.DeviceCode) error {
		return oauthtest.Approve(ctx, code.URL+"?user_code="+code.UserCode)
	}}))
	w.Expire()
	must(t, u.call(t.Context()))
}

func TestClientProvesItselfAsConfiguredAtEveryEndpoint(t *testing.T) {
	for method, opts := range map[string]oauthtest.Options{
		authBasic: {Clients: map[string]string{"ours": "open-sesame"}, BasicOnly: true},
		authPost:  {Clients: map[string]string{"ours": "open-sesame"}},
		authNone:  {Clients: map[string]string{"ours": ""}},
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, opts)
			w.entry.OAuth = &config.OAuth{ClientID: "ours", ClientSecret: "open-sesame", TokenEndpointAuthMethod: method}
			u := w.user()
			must(t, u.logIn(t.Context(), messages.Login{Flow: "device", Device: func(ctx context.Context, code messages.DeviceCode) error {
				return oauthtest.Approve(ctx, code.CompleteURL)
			}}))
			w.Expire()
			must(t, u.call(t.Context()))
		})
	}
}

func TestClientIdentity(t *testing.T) {
	const document = "https://app.test/client.json"
	tests := map[string]struct {
		conf config.OAuth
		want string
	}{
		"configured":       {config.OAuth{ClientID: "ours", ClientSecret: "open-sesame", ClientMetadataURL: document}, "ours"},
		"document":         {config.OAuth{ClientMetadataURL: document}, document},
		"document is off":  {config.OAuth{ClientMetadataURL: document, NoMetadataDocument: true}, "client-"},
		"registered":       {config.OAuth{}, "client-"},
		"redirect by name": {config.OAuth{RedirectHost: "localhost"}, "client-"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oauthtest.Options{Clients: map[string]string{"ours": "open-sesame"}})
			test.conf.UserAgent = "agent/1"
			w.entry.OAuth = &test.conf
			w.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				equal(t, "User-Agent", r.UserAgent(), "agent/1")
				return false
			})
			if id := w.watching(w.user()).Get("client_id"); !strings.HasPrefix(id, test.want) {
				t.Errorf("client_id = %q, want %q", id, test.want)
			}
			w.Expire()
			must(t, w.user().call(t.Context()))
		})
	}
}

func TestRefusedDocumentGivesWayToRegistration(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	w.entry.OAuth.ClientMetadataURL = "https://app.test/client.json"
	w.Intercept(answering(401, `{"error":"invalid_client"}`))
	w.fails(w.user().logIn(t.Context(), approving()), failure.Auth, "invalid_client")
	w.Intercept(nil)
	w.loggedIn()
	equal(t, "registrations", w.Counts().Registrations, 1)
}

func TestRedirectPortIsReusedOrRegisteredAnew(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	first := w.watching(w.user())
	second := w.watching(w.user())
	// Another program may take the port in between.
	equal(t, "same client", second.Get("client_id") == first.Get("client_id"), second.Get("redirect_uri") == first.Get("redirect_uri"))

	redirect, err := url.Parse(second.Get("redirect_uri"))
	must(t, err)
	if taken, err := net.Listen("tcp", redirect.Host); err == nil {
		defer taken.Close()
	}
	equal(t, "new client", w.watching(w.user()).Get("client_id") != second.Get("client_id"), true)

	w.entry.OAuth.RedirectURI = redirect.String()
	w.fails(w.user().logIn(t.Context(), approving()), failure.Permanent, "oauth.redirect_port")
}

func TestLoginAfterTheIssuerForgotTheClientRegistersAgain(t *testing.T) {
	for name, opts := range map[string]oauthtest.Options{"refresh tokens": {}, "none": {NoRefresh: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, opts)
			u := w.loggedIn()
			w.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
				return r.FormValue("grant_type") == "refresh_token" && answering(400, `{"error":"invalid_grant"}`)(rw, r)
			})
			w.Forget()
			must(t, w.loggedIn().call(t.Context()))
			w.Forget()
			w.fails(u.call(t.Context()), failure.Auth, "login docs")
			must(t, u.logIn(t.Context(), approving()))
			must(t, u.call(t.Context()))
			equal(t, "registrations", w.Counts().Registrations, 3)
		})
	}
}

func TestStepUpReachesALoginInAnotherProcess(t *testing.T) {
	w := newWorld(t, oauthtest.Options{
		Scopes:   []string{"read"},
		Metadata: func(m map[string]any) { m["scopes_supported"] = []string{"offline_access"} },
	})
	u := w.user()
	equal(t, "scope", w.watching(u).Get("scope"), "read offline_access")
	w.Require("write")
	w.fails(u.call(t.Context()), failure.Auth, "HTTP 403", `"write"`, "login docs")
	equal(t, "refreshes", w.Counts().Refreshes, 0)

	equal(t, "scope", w.watching(w.user()).Get("scope"), "read offline_access write")
	must(t, u.call(t.Context()))
	equal(t, "scope of a later login", w.watching(w.user()).Get("scope"), "read offline_access write")

	w.entry.OAuth.Scope = "mine"
	equal(t, "configured scope", w.watching(w.user()).Get("scope"), "mine")
}

func TestStepUpsFromAConfiguredScopeAddUp(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	w.entry.OAuth.Scope = "read"
	u, want := w.loggedIn(), "read"
	for _, scope := range []string{"write", "admin"} {
		w.Require(scope)
		w.fails(u.call(t.Context()), failure.Auth, scope)
		want += " " + scope
		equal(t, "scope", w.watching(u).Get("scope"), want)
	}
}

func TestRefusedStepUpDoesNotBarLaterLogins(t *testing.T) {
	w := newWorld(t, oauthtest.Options{Scopes: []string{"read"}})
	u := w.loggedIn()
	w.Require("admin")
	w.fails(u.call(t.Context()), failure.Auth, `"admin"`)
	w.fails(u.logIn(t.Context(), pasting(func(v url.Values) { v.Set("error", "invalid_scope") })), failure.Auth, "invalid_scope")
	equal(t, "scope", w.watching(u).Get("scope"), "read")
}

func TestLoginSendsHeadersToTheConfiguredOriginOnly(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	inner, err := url.Parse(w.entry.URL)
	must(t, err)
	inner.Path = ""
	proxy := httputil.NewSingleHostReverseProxy(inner)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	gate := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		equal(t, "X-Gate", r.Header.Get("X-Gate"), "pass")
		equal(t, "Authorization", r.Header.Get("Authorization"), "")
		proxy.ServeHTTP(rw, r)
	}))
	defer gate.Close()
	w.entry.URL, w.entry.Headers = gate.URL+"/mcp", map[string]string{"X-Gate": "pass", "Authorization": "Bearer old"}
	w.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		equal(t, "headers at the issuer", r.Header.Get("X-Gate")+r.Header.Get("Authorization"), "")
		return false
	})
	w.loggedIn()
}

func TestBadMetadataEndsALoginBeforeTheBrowser(t *testing.T) {
	tests := []struct {
		key   string
		value any
		want  string
	}{
		{"issuer", "https://other.test", "another issuer"},
		{"code_challenge_methods_supported", nil, "PKCE"},
		{"code_challenge_methods_supported", "S256", "malformed"},
		{"authorization_endpoint", "file:///page", "not a web address"},
		{"authorization_endpoint", "javascript:alert(1)", "not a web address"},
		{"authorization_endpoint", "http://as.test/authorize", "plain HTTP"},
		{"authorization_endpoint", "http://localhost/?a b", "not a URL"},
		{"authorization_endpoint", nil, "no browser flow"},
		{"token_endpoint", nil, "no token endpoint"},
		{"registration_endpoint", nil, "oauth.client_id"},
	}
	for _, test := range tests {
		w := newWorld(t, oauthtest.Options{Metadata: func(m map[string]any) { m[test.key] = test.value }})
		w.fails(w.user().logIn(t.Context(), messages.Login{Browser: func(context.Context, string) error {
			return errors.New("the browser was opened")
		}}), failure.Permanent, test.want)
	}
}

func TestLoginThatCouldNotBeSavedAsksNobody(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	must(t, os.MkdirAll(filepath.Join(w.path(".json.reserve"), "in the way"), 0o700))
	w.fails(w.user().logIn(t.Context(), approving()), failure.Transient, "could not be saved")
	equal(t, "logins", w.Counts().Logins, 0)
}

func TestAdviceNamesTheProfile(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	u := w.user()
	u.Profile = "work"
	w.fails(u.call(t.Context()), failure.Auth, "`hermes-mcp login --profile work docs`")
}
