package oauth

import (
	"cmp"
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

// A discovery is what a server and its authorization server say of themselves,
// with the entry's corrections.
//
// The go-sdk's fetchers would drop the device endpoint and the type of an error,
// and refuse an intranet address even from an intranet server.
type discovery struct {
	issuer
	// resource is what tokens are asked for, or empty if the issuer is not told.
	resource string
	// scopes are those that the server lists.
	scopes    []string
	challenge tokenstore.Challenge
}

func (d *discovery) binding(client tokenstore.Client) tokenstore.Binding {
	return tokenstore.Binding{Issuer: d.Issuer, TokenEndpoint: d.TokenEndpoint, Resource: d.resource, Client: client}
}

// discover finds the authorization server. With guess set, a server that has no
// metadata is taken to use the fixed endpoints of revision 2025-03-26.
func (a *Account) discover(ctx context.Context, client *http.Client, c tokenstore.Challenge, guess bool) (*discovery, error) {
	described, err := a.resourceMetadata(ctx, client, c.Metadata)
	if err != nil {
		return nil, err
	}
	found, err := a.findIssuer(ctx, client, described.AuthorizationServers, guess)
	if err != nil {
		return nil, err
	}
	d := &discovery{issuer: *found, scopes: described.ScopesSupported, challenge: c}
	if a.conf.SendResource.Or(a.conf.Resource != "" || !found.provider.refusesResource) {
		d.resource = cmp.Or(a.conf.Resource, described.Resource)
	}
	return d, a.checkURLs(ctx, d.AuthorizationEndpoint, d.TokenEndpoint, d.RegistrationEndpoint, d.DeviceEndpoint)
}

// resourceMetadata returns what the server says of itself. Its Resource always
// covers the server's URL: tokens for another would be good there, and sent here.
func (a *Account) resourceMetadata(ctx context.Context, client *http.Client, named string) (*oauthex.ProtectedResourceMetadata, error) {
	var described oauthex.ProtectedResourceMetadata
	raw, err := a.fetchFirst(ctx, client, resourceURLs(a.url, named), "resource")
	switch {
	case err != nil:
		return nil, err
	case raw == nil:
	case json.Unmarshal(raw, &described) != nil:
		return nil, permanent(errors.New("the server's resource metadata is malformed"), tellOperator)
	case covers(described.Resource, a.url):
		return &described, nil
	case !a.conf.TrustResourceMetadata && (a.conf.Resource == "" || a.conf.Resource != described.Resource):
		return nil, permanent(fmt.Errorf("the server's metadata describes another resource, %s", a.sanitize(described.Resource)),
			"Check the entry's url. If the provider has a name for each tenant, set oauth.trust_prm_resource to true.")
	}
	described.Resource = httpclient.Display(a.url)
	return &described, nil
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
