package oauth

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
)

// TestDiscovery serves documents from memory, at an address reserved for examples.
func TestDiscovery(t *testing.T) {
	const (
		origin   = "https://203.0.113.1"
		resource = "/.well-known/oauth-protected-resource"
		tenant   = `{"resource":"` + origin + `","authorization_servers":["` + origin + `/tenant"]}`
		metadata = `{"issuer":"` + origin + `/tenant","token_endpoint":"` + origin + `/t"}`
	)
	tests := map[string]struct {
		named     string
		documents map[string]string
		want      string
	}{
		"named in the challenge": {"/elsewhere", map[string]string{"/elsewhere": tenant, "/.well-known/oauth-authorization-server/tenant": metadata}, origin + "/t"},
		"by path":                {"", map[string]string{resource + "/a/mcp": tenant, "/.well-known/openid-configuration/tenant": metadata}, origin + "/t"},
		"at the root, past a page": {"", map[string]string{
			resource + "/a/mcp": "<html>", resource: tenant, "/tenant/.well-known/openid-configuration": metadata}, origin + "/t"},
		"fixed endpoints":    {"", nil, origin + "/token"},
		"no issuer metadata": {"", map[string]string{resource: tenant}, "publishes no OAuth metadata"},
		"outage":             {"", map[string]string{resource: "503"}, "HTTP 503"},
		"another resource":   {"", map[string]string{resource: `{"resource":"` + origin + `/a/m"}`}, "another resource"},
		"private endpoint": {"", map[string]string{
			"/.well-known/oauth-authorization-server": `{"issuer":"` + origin + `","token_endpoint":"https://10.0.0.1/t"}`}, "private address"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			client := &http.Client{Transport: httpclient.Func(func(r *http.Request) (*http.Response, error) {
				equal(t, "query", r.URL.RawQuery, "")
				body, status := test.documents[r.URL.Path], http.StatusOK
				switch body {
				case "":
					status = http.StatusNotFound
				case "503":
					status = http.StatusServiceUnavailable
				}
				return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
			})}
			a := New(&config.Server{URL: origin + "/a/mcp?key=secret"}, "", zerolog.Nop())
			found, err := a.discover(t.Context(), client, tokenstore.Challenge{Metadata: test.named}, true)
			if err == nil {
				equal(t, "token endpoint", found.TokenEndpoint, test.want)
			} else if !strings.Contains(err.Error(), test.want) {
				t.Errorf("err = %v, want %q", err, test.want)
			}
		})
	}
}

func FuzzParsePaste(f *testing.F) {
	for _, seed := range []string{"code", "a&b=c", "?#'", "%zz", "\x00é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, code string) {
		parsePaste(code)
		query := url.Values{"code": {code}}.Encode()
		for _, pasted := range []string{query, "<http://localhost/callback?" + query + "#_=_>"} {
			equal(t, "code", parsePaste(pasted).Get("code"), code)
		}
	})
}

func FuzzChallenge(f *testing.F) {
	f.Add(`Bearer error="insufficient_scope", scope="a b a"`)
	f.Add(`Basic realm="x", Bearer resource_metadata="https://a.test/m", scope=read`)
	f.Add(`Bearer scope="` + strings.Repeat("x", 2*maxScopeBytes) + `"`)
	f.Add(`"`)
	f.Fuzz(func(t *testing.T, header string) {
		c, ok := challengeOf(&http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{"Www-Authenticate": {header}}})
		if !ok || len(c.Scope+c.StepUp) > maxScopeBytes || mergeChallenges(c, c) != c {
			t.Errorf("challenge = %+v, %t", c, ok)
		}
	})
}
