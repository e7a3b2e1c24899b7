package oauth

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A mock is how a hosted issuer is reported to behave.
type mock struct {
	// listed is the issuer in the server's metadata, and named the one in its own,
	// if that differs. iss is the one in the redirect, if there is one.
	listed, named, iss string
	promisesIss        bool
	opts               oauthtest.Options
	// refuse returns the error with which a request is refused, or "".
	refuse func(path string, params url.Values, body string) string
}

// A hosted world has a local issuer, which every https URL is dialled to.
type hosted struct {
	*world
	transport *http.Transport
}

func newHosted(t *testing.T, m mock) *hosted {
	origin, opts := originOf(m.listed), m.opts
	opts.Clients = map[string]string{"app": ""}
	opts.ResourceMetadata = func(described map[string]any) {
		described["authorization_servers"] = []string{m.listed}
		if m.opts.ResourceMetadata != nil {
			m.opts.ResourceMetadata(described)
		}
	}
	opts.Metadata = func(metadata map[string]any) {
		for key, path := range map[string]string{"authorization": "/authorize", "token": "/token", "registration": "/register", "device_authorization": "/device"} {
			metadata[key+"_endpoint"] = origin + path
		}
		metadata["issuer"], metadata["authorization_response_iss_parameter_supported"] = cmp.Or(m.named, m.listed), m.promisesIss
		if m.opts.Metadata != nil {
			m.opts.Metadata(metadata)
		}
	}
	h := &hosted{world: newWorld(t, opts)}
	front := httptest.NewServer(m.front(t, h.URL))
	t.Cleanup(front.Close)
	h.transport = &http.Transport{DisableKeepAlives: true, DialTLSContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, front.Listener.Addr().String())
	}}
	return h
}

func (m mock) front(t *testing.T, issuer string) http.HandlerFunc {
	target, err := url.Parse(issuer)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ModifyResponse = func(resp *http.Response) error {
		if back, err := resp.Location(); err == nil {
			answer := back.Query()
			answer.Del("iss")
			if m.iss != "" {
				answer.Set("iss", m.iss)
			}
			back.RawQuery = answer.Encode()
			resp.Header.Set("Location", back.String())
		}
		return nil
	}
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		params, _ := url.ParseQuery(r.URL.RawQuery + "&" + string(body))
		refusal := ""
		if m.refuse != nil {
			refusal = m.refuse(r.URL.Path, params, string(body))
		}
		switch {
		case refusal != "" && r.URL.Path == "/authorize":
			back := url.Values{"error": {refusal}, "state": params["state"]}
			http.Redirect(w, r, params.Get("redirect_uri")+"?"+back.Encode(), http.StatusSeeOther)
		case refusal != "":
			http.Error(w, fmt.Sprintf(`{"error":%q}`, refusal), http.StatusBadRequest)
		case strings.Contains(r.URL.Path, "/.well-known/"):
			r.URL.Path = "/.well-known/oauth-authorization-server"
			fallthrough
		default:
			proxy.ServeHTTP(w, r)
		}
	}
}

// use logs in, and calls the server before and after the first token has ended.
func (h *hosted) use(conf config.OAuth) error {
	ctx, entry := h.t.Context(), h.entry
	entry.OAuth = &conf
	browser := &http.Client{Transport: h.transport}
	clients, err := httpclient.New(&entry, browser)
	must(h.t, err)
	defer clients.Close()
	a := New(&entry, h.home, zerolog.Nop())
	u := &user{a, clients, clients.HTTP(a.Transport(clients.Plain()))}
	err = u.logIn(ctx, messages.Login{Browser: func(_ context.Context, page string) error {
		resp, err := browser.Get(page)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("the browser shows %s", resp.Status)
		}
		return nil
	}})
	if err == nil {
		err = u.call(ctx)
	}
	if err == nil {
		h.Expire()
		err = u.call(ctx)
	}
	return err
}

// when returns code if refused is set.
func when(refused bool, code string) string {
	if refused {
		return code
	}
	return ""
}

func withoutPKCE(metadata map[string]any) { delete(metadata, "code_challenge_methods_supported") }

func google(origin string) mock {
	var offline atomic.Bool
	return mock{listed: origin + "/", named: origin, refuse: func(path string, params url.Values, _ string) string {
		if path == "/authorize" {
			offline.Store(params.Get("access_type") == "offline" && params.Get("prompt") == "consent")
		}
		return when(params.Has("refresh_token") && !offline.Load(), "invalid_grant")
	}}
}

func entra(origin, tenant, named string) mock {
	return mock{
		listed: origin + "/" + tenant + "/v2.0", named: origin + "/" + named + "/v2.0", iss: origin + "/7f3a/v2.0",
		opts: oauthtest.Options{NoResource: true, Metadata: withoutPKCE, Scopes: []string{"api://notes/use"}},
		refuse: func(path string, params url.Values, _ string) string {
			return cmp.Or(
				when(params.Has("resource"), "invalid_target"),
				when(path == "/authorize" && !strings.Contains(params.Get("scope"), "offline_access"), "invalid_scope"),
				when(params.Has("refresh_token") && !params.Has("scope"), "invalid_grant"))
		},
	}
}

func slack(origin string) mock {
	return mock{listed: origin, named: "https://slack.com", refuse: func(path string, params url.Values, _ string) string {
		return when(path == "/authorize" && !strings.HasPrefix(params.Get("redirect_uri"), "http://localhost:"), "redirect_uri_mismatch")
	}}
}

func TestKnownProvidersNeedNoKeys(t *testing.T) {
	const microsoft = "https://login.microsoftonline.com"
	for name, m := range map[string]mock{
		"Google":             google("https://accounts.google.com"),
		"Atlassian":          {listed: "https://auth.atlassian.com/VCeD", named: "https://auth.atlassian.com", iss: "https://auth.atlassian.com/VCeD"},
		"Atlassian's first":  {listed: "https://mcp.atlassian.com", named: "https://cf.mcp.atlassian.com"},
		"Strava":             {listed: "https://www.strava.com/mcp-issuer", named: "https://www.strava.com", iss: "https://www.strava.com"},
		"Figma":              {listed: "https://api.figma.com", promisesIss: true},
		"Entra":              entra(microsoft, "organizations", "{tenantid}"),
		"Entra, by a domain": entra(microsoft, "contoso.example", "7f3a"),
		"Cognito":            {listed: "https://cognito-idp.eu-west-1.amazonaws.com/pool", opts: oauthtest.Options{Metadata: withoutPKCE}},
		"Slack":              slack("https://mcp.slack.com"),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHosted(t, m)
			must(t, h.use(config.OAuth{ClientID: "app"}))
			equal(t, "token requests", h.Counts().TokenRequests, 2)
			must(t, h.use(config.OAuth{ClientID: "app"}))
		})
	}
}

func TestARefusalNamesTheKeyThatMendsIt(t *testing.T) {
	const other = "https://login.test"
	noMetadata := func(path string, _ url.Values, _ string) string {
		return when(strings.Contains(path, "well-known"), "none")
	}
	otherResource := oauthtest.Options{ResourceMetadata: func(d map[string]any) { d["resource"] = "https://app.test/mcp" }}
	for name, test := range map[string]struct {
		mock mock
		// The entry before fails, with advice that names key. The entry after works.
		before config.OAuth
		key    string
		after  config.OAuth
	}{
		"issuer without its path": {mock: mock{listed: other + "/t", named: other}, key: "oauth.issuer", after: config.OAuth{Issuer: other}},
		"a provider's name at another host": {
			mock: mock{listed: "https://auth.atlassian.com.test/t", named: "https://auth.atlassian.com"},
			key:  "oauth.issuer", after: config.OAuth{Issuer: "https://auth.atlassian.com"}},
		"another issuer than the key's": {
			mock: mock{listed: other + "/t", named: other}, before: config.OAuth{Issuer: other + "/u"},
			key: "oauth.issuer", after: config.OAuth{Issuer: other + "/"}},
		"no iss":             {mock: mock{listed: other, promisesIss: true}, key: "oauth.issuer", after: config.OAuth{Issuer: other}},
		"wrong iss at Figma": {mock: mock{listed: "https://api.figma.com", iss: other}, key: "oauth.issuer", after: config.OAuth{Issuer: other}},
		"no PKCE at a bucket": {
			mock: mock{listed: "https://cognito-idp.s3.amazonaws.com", opts: oauthtest.Options{Metadata: withoutPKCE}},
			key:  "oauth.assume_pkce", after: config.OAuth{AssumePKCE: config.Yes}},
		"resource refused": {
			mock:   entra(other, "common", "{tenantid}"),
			before: config.OAuth{Issuer: other + "/{tenantid}/v2.0", AssumePKCE: config.Yes, Scope: "use offline_access"},
			key:    "oauth.resource",
			after:  config.OAuth{Issuer: other + "/{tenantid}/v2.0", AssumePKCE: config.Yes, Scope: "use offline_access", SendResource: config.No}},
		"the entry overrides the table": {
			mock:   entra("https://login.microsoftonline.com", "common", "{tenantid}"),
			before: config.OAuth{SendResource: config.Yes}, key: "oauth.resource", after: config.OAuth{Scope: "use"}},
		"redirect by address": {
			mock: slack(other), before: config.OAuth{Issuer: "https://slack.com"},
			key: "oauth.redirect_host", after: config.OAuth{Issuer: "https://slack.com", RedirectHost: "localhost"}},
		"a name for each tenant": {
			mock: mock{listed: other, opts: otherResource}, key: "oauth.trust_prm_resource", after: config.OAuth{TrustResourceMetadata: true}},
		"metadata elsewhere": {
			mock: mock{listed: other, iss: other, refuse: func(path string, params url.Values, body string) string {
				return noMetadata(strings.TrimPrefix(path, "/v2/.well-known/"), params, body)
			}},
			key: "oauth.metadata_url", after: config.OAuth{MetadataURL: other + "/v2/.well-known/config"}},
		"no metadata": {
			mock: mock{listed: other, iss: other + "/realm", refuse: noMetadata},
			key:  "oauth.token_url", after: config.OAuth{AuthorizationURL: other + "/authorize", TokenURL: other + "/token"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHosted(t, test.mock)
			test.before.ClientID, test.after.ClientID = "app", "app"
			err := h.use(test.before)
			if err == nil || !strings.Contains(failure.Of(err).Next, test.key) {
				t.Errorf("err = %v, with the advice %q; want one that names %s", err, failure.Of(err).Next, test.key)
			}
			equal(t, "tokens issued", h.Counts().Logins, 0)
			must(t, h.use(test.after))
		})
	}
}

func TestNamedEndpointsNeedNoClient(t *testing.T) {
	const issuer = "https://login.test"
	conf := config.OAuth{AuthorizationURL: issuer + "/authorize", TokenURL: issuer + "/token"}
	unlisted := oauthtest.Options{ResourceMetadata: func(d map[string]any) { delete(d, "authorization_servers") }}
	var registrations atomic.Int32
	count := func(path string, _ url.Values, _ string) string {
		if path == "/register" {
			registrations.Add(1)
		}
		return ""
	}
	must(t, newHosted(t, mock{listed: issuer, opts: unlisted, refuse: count}).use(conf))
	equal(t, "registrations at the issuer", registrations.Load(), 1)

	conf.RegistrationURL = issuer + "/register"
	must(t, newHosted(t, mock{listed: issuer, refuse: func(path string, _ url.Values, _ string) string {
		return when(strings.Contains(path, "well-known"), "none")
	}}).use(conf))
}

func TestAuthorizeParams(t *testing.T) {
	h := newHosted(t, mock{listed: "https://login.test", opts: oauthtest.Options{NoRefresh: true}})
	h.fails(h.use(config.OAuth{}), failure.Auth, "oauth.authorize_params")
	must(t, newHosted(t, google("https://login.test")).use(config.OAuth{AuthorizeParams: "access_type=offline&prompt=consent"}))

	h = newHosted(t, google("https://accounts.google.com"))
	must(t, h.use(config.OAuth{ClientID: "app", AuthorizationURL: "https://accounts.google.com/authorize", TokenURL: "https://oauth.test/token"}))
	h.fails(h.use(config.OAuth{AuthorizeParams: "prompt="}), failure.Auth, "invalid_grant")
}

func TestConfiguredResourceIsTheOneAskedFor(t *testing.T) {
	const api = "api://notes"
	w := newWorld(t, oauthtest.Options{ResourceMetadata: func(d map[string]any) { d["resource"] = api }})
	w.entry.OAuth.Resource = api
	equal(t, "resource", w.watching(w.user()).Get("resource"), api)
}

func TestFirewallThatRefusesAnAddress(t *testing.T) {
	h := newHosted(t, mock{listed: "https://login.test", refuse: func(path string, _ url.Values, body string) string {
		return when(path == "/register" && strings.Contains(body, "127.0.0.1"), "forbidden")
	}})
	h.fails(h.use(config.OAuth{RedirectHost: "127.0.0.1"}), failure.Auth, "oauth.redirect_host")
	must(t, h.use(config.OAuth{}))
	must(t, h.use(config.OAuth{}))
}

func TestRefreshFindsWhetherTheScopeIsWanted(t *testing.T) {
	for _, wanted := range []bool{true, false} {
		h := newHosted(t, mock{listed: "https://login.test", opts: oauthtest.Options{NoResource: true}, refuse: func(_ string, params url.Values, _ string) string {
			return when(params.Has("refresh_token") && params.Has("scope") != wanted, "invalid_request")
		}})
		must(t, h.use(config.OAuth{Scope: "use"}))
		must(t, h.use(config.OAuth{Scope: "use", SendResource: config.No}))
	}
}

func TestAnAcceptedNameDoesNotWinTheClient(t *testing.T) {
	var moved atomic.Bool
	h := newHosted(t, mock{listed: "https://login.test/t", named: "https://login.test", opts: oauthtest.Options{Metadata: func(m map[string]any) {
		if moved.Load() {
			m["token_endpoint"] = "https://other.test/token"
		}
	}}})
	conf := config.OAuth{ClientID: "app", Issuer: "https://login.test"}
	must(t, h.use(conf))
	moved.Store(true)
	h.fails(h.use(conf), failure.Permanent, "belongs to https://login.test/token", "https://other.test/token")
}
