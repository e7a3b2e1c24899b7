package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

const (
	maxDocumentBytes = 1 << 20
	tellOperator     = "Check the entry's url, or tell the server's operator."
)

// A discovery is what a server and its authorization server say of themselves.
//
// The go-sdk's fetchers would drop the device endpoint and the type of an error,
// and refuse an intranet address even from an intranet server.
type discovery struct {
	issuerMetadata
	// raw is the authorization server's metadata, for Hermes.
	raw       json.RawMessage
	resource  oauthex.ProtectedResourceMetadata
	challenge tokenstore.Challenge
}

type issuerMetadata struct {
	oauthex.AuthServerMeta
	DeviceEndpoint string `json:"device_authorization_endpoint,omitempty"`
}

func (d *discovery) binding(client tokenstore.Client) tokenstore.Binding {
	return tokenstore.Binding{Issuer: d.Issuer, TokenEndpoint: d.TokenEndpoint, Resource: d.resource.Resource, Client: client}
}

// discover finds the authorization server. With guess set, a server that has no
// metadata is taken to use the fixed endpoints of revision 2025-03-26.
func (a *Account) discover(ctx context.Context, client *http.Client, c tokenstore.Challenge, guess bool) (*discovery, error) {
	d := &discovery{challenge: c}
	origin := (&url.URL{Scheme: a.url.Scheme, Host: a.url.Host}).String()

	raw, err := a.fetchFirst(ctx, client, resourceURLs(a.url, c.Metadata), "resource")
	switch {
	case err != nil:
		return nil, err
	case raw == nil:
		d.resource.Resource = httpclient.Display(a.url)
	case json.Unmarshal(raw, &d.resource) != nil:
		return nil, permanent(errors.New("the server's resource metadata is malformed"), tellOperator)
	case !covers(d.resource.Resource, a.url):
		// Its tokens would be good at that other resource, and would be sent here.
		return nil, permanent(fmt.Errorf("the server's metadata describes another resource, %s", a.sanitize(d.resource.Resource)), tellOperator)
	}

	issuer := origin
	if len(d.resource.AuthorizationServers) > 0 {
		issuer, guess = d.resource.AuthorizationServers[0], false
	}
	urls, err := issuerURLs(issuer)
	if err != nil {
		return nil, permanent(fmt.Errorf("the server's authorization server %q is not a URL", a.sanitize(issuer)), tellOperator)
	}
	d.raw, err = a.fetchFirst(ctx, client, urls, "issuer")
	switch {
	case err != nil:
		return nil, err
	case d.raw == nil && guess:
		d.AuthServerMeta = oauthex.AuthServerMeta{
			Issuer: origin, AuthorizationEndpoint: origin + "/authorize", TokenEndpoint: origin + "/token",
			RegistrationEndpoint: origin + "/register", ResponseTypesSupported: []string{"code"},
			CodeChallengeMethodsSupported: []string{"S256"},
		}
		d.raw, err = json.Marshal(d.issuerMetadata)
		return d, err
	case d.raw == nil:
		return nil, permanent(fmt.Errorf("%s publishes no OAuth metadata", a.sanitize(issuer)),
			"The server may need no login, or a key in the entry's headers.")
	case json.Unmarshal(d.raw, &d.issuerMetadata) != nil || d.TokenEndpoint == "":
		return nil, permanent(fmt.Errorf("the metadata of %s is malformed, or has no token endpoint", a.sanitize(issuer)), tellOperator)
	case !tokenstore.SameIssuer(d.Issuer, issuer):
		return nil, permanent(fmt.Errorf("the metadata of %s names another issuer, %s", a.sanitize(issuer), a.sanitize(d.Issuer)), tellOperator)
	}
	return d, a.checkURLs(ctx, d.AuthorizationEndpoint, d.TokenEndpoint, d.RegistrationEndpoint, d.DeviceEndpoint)
}

// checkURLs checks URLs from the server before they are used, or shown to a browser.
func (a *Account) checkURLs(ctx context.Context, urls ...string) error {
	guard := httpclient.NewGuard(a.url)
	for _, raw := range urls {
		if raw == "" {
			continue
		}
		u, err := url.Parse(raw)
		if err != nil || strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return permanent(fmt.Errorf("the server points to %q, which is not a URL", a.sanitize(raw)), tellOperator)
		}
		if err := guard.Check(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// resourceURLs lists where a server's resource metadata may be (RFC 9728).
func resourceURLs(server *url.URL, named string) []string {
	root := (&url.URL{Scheme: server.Scheme, Host: server.Host}).String() + "/.well-known/oauth-protected-resource"
	urls := []string{root + strings.TrimSuffix(server.EscapedPath(), "/"), root}
	if u, err := server.Parse(named); named != "" && err == nil {
		u.User = nil
		urls = slices.Insert(urls, 0, u.String())
	}
	return slices.Compact(urls)
}

// issuerURLs lists where an issuer's metadata may be (RFC 8414, OpenID Connect).
func issuerURLs(issuer string) ([]string, error) {
	u, err := url.Parse(issuer)
	if err != nil {
		return nil, err
	}
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	return slices.Compact([]string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
	}), nil
}

// covers reports whether resource is the server's URL or a parent of it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && httpclient.OriginOf(u) == httpclient.OriginOf(server) &&
		strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// fetchFirst returns the first JSON object with the given member, or nil. Many
// sites answer any path with a page or an error object. A URL that is down ends
// the search, so that an outage is not taken for a server without metadata.
func (a *Account) fetchFirst(ctx context.Context, client *http.Client, urls []string, member string) (json.RawMessage, error) {
	for _, u := range urls {
		data, err := fetch(ctx, client, u)
		if err != nil {
			return nil, fmt.Errorf("fetching %s: %w", a.sanitize(u), err)
		}
		var members map[string]json.RawMessage
		if json.Unmarshal(data, &members) == nil && members[member] != nil {
			return data, nil
		}
	}
	return nil, nil
}

// fetch returns the document at u, or nothing if there is none.
func fetch(ctx context.Context, client *http.Client, u string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u, nil)
	if err != nil {
		return nil, httpclient.WithoutURL(err)
	}
	req.Header.Set("Accept", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return nil, httpclient.WithoutURL(err)
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case status == http.StatusOK:
		return io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes))
	case status >= 500, status == http.StatusTooManyRequests:
		return nil, &failure.Error{RetryAfter: httpclient.RetryAfter(resp.Header, time.Now()), Err: fmt.Errorf("HTTP %d", status)}
	}
	return nil, nil
}
