package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
)

const (
	// anyTenant stands for one segment of an issuer's path, as in Entra's metadata.
	anyTenant = "{tenantid}"

	setIssuer   = "If you know that to be the right issuer, set the entry's oauth.issuer to it."
	setMetadata = "Set the entry's oauth.metadata_url, or its oauth.client_id, oauth.authorization_url and oauth.token_url."
)

// An issuer is an authorization server, as its metadata and the entry describe it.
type issuer struct {
	issuerMetadata
	// raw is the metadata, for Hermes.
	raw      json.RawMessage
	provider provider
	// aliases are the names, besides its own, that it may give in a redirect.
	aliases []string
	// renamed is set if its name is not the one under which its metadata was found.
	renamed bool
	// guessed is set if nothing names its endpoints.
	guessed bool
	// unnamed is set if the entry has its endpoints, and nothing has its name.
	unnamed bool
}

type issuerMetadata struct {
	oauthex.AuthServerMeta
	DeviceEndpoint string `json:"device_authorization_endpoint,omitempty"`
}

// answersAs reports whether iss, from a redirect, is this issuer's. Endpoints that
// the entry names cannot have been mixed up with another's, whatever it is called.
func (i *issuer) answersAs(iss string) bool {
	return i.unnamed || iss == i.Issuer || slices.ContainsFunc(i.aliases, func(alias string) bool { return matchesIssuer(alias, iss) })
}

// issued reports whether a stored login, and so its client, is from this issuer. Any
// metadata could claim a name that the entry accepts, so there the name is not enough.
func (i *issuer) issued(b tokenstore.Binding) bool {
	sameEndpoint := originOf(b.TokenEndpoint) == originOf(i.TokenEndpoint)
	return i.unnamed && sameEndpoint ||
		tokenstore.SameIssuer(b.Issuer, i.Issuer) && (!i.renamed || sameEndpoint || b.TokenEndpoint == "")
}

// findIssuer returns the issuer of a server whose metadata lists the given ones,
// with the entry's endpoints in place of its own.
func (a *Account) findIssuer(ctx context.Context, client *http.Client, listed []string, guess bool) (found *issuer, err error) {
	switch c := &a.conf; {
	case c.MetadataURL != "":
		found, err = a.fetchIssuer(ctx, client, c.MetadataURL)
		if found == nil && err == nil {
			err = permanent(fmt.Errorf("there is no OAuth metadata at %s", a.sanitize(c.MetadataURL)), "Correct the entry's oauth.metadata_url.")
		}
	case cmp.Or(c.ClientID, c.RegistrationURL) != "" && c.TokenURL != "" && (c.AuthorizationURL != "" || a.usesClientCredentials()):
		location := cmp.Or(c.AuthorizationURL, c.TokenURL)
		found = assumedIssuer(cmp.Or(c.Issuer, originOf(location)))
		found.provider, found.unnamed = providerAt(location), c.Issuer == ""
	default:
		found, err = a.discoverIssuer(ctx, client, listed, guess)
	}
	if err != nil {
		return nil, err
	}
	found.aliases = append(found.aliases, a.conf.Issuer, found.provider.issuer)
	found.AuthorizationEndpoint = cmp.Or(a.conf.AuthorizationURL, found.AuthorizationEndpoint)
	found.TokenEndpoint = cmp.Or(a.conf.TokenURL, found.TokenEndpoint)
	found.RegistrationEndpoint = cmp.Or(a.conf.RegistrationURL, found.RegistrationEndpoint)
	if found.raw == nil || a.conf.AuthorizationURL != "" || a.conf.TokenURL != "" {
		found.raw, err = json.Marshal(found.issuerMetadata)
	}
	return found, err
}

// discoverIssuer looks at the well-known URLs, where an issuer must name itself.
func (a *Account) discoverIssuer(ctx context.Context, client *http.Client, listed []string, guess bool) (*issuer, error) {
	origin := originOf(a.server.URL)
	names := []string{origin}
	if len(listed) > 0 {
		accepted := slices.IndexFunc(listed, func(name string) bool { return matchesIssuer(a.conf.Issuer, name) })
		names, guess = []string{listed[max(0, accepted)]}, false
	} else if named := cmp.Or(a.conf.Issuer, originOf(a.conf.AuthorizationURL)); named != "" {
		names = slices.Compact(append(names, named))
	}
	for _, name := range names {
		urls, err := issuerURLs(name)
		if err != nil {
			return nil, permanent(fmt.Errorf("the server's authorization server %q is not a URL", a.sanitize(name)), setMetadata)
		}
		switch found, err := a.fetchIssuer(ctx, client, urls...); {
		case err != nil:
			return nil, err
		case found == nil:
		case tokenstore.SameIssuer(found.Issuer, name):
			return found, nil
		case matchesIssuer(a.conf.Issuer, found.Issuer), matchesIssuer(found.provider.issuer, found.Issuer):
			found.renamed, found.aliases = true, []string{name}
			return found, nil
		default:
			return nil, permanent(fmt.Errorf("the metadata of %s names another issuer, %s", a.sanitize(name), a.sanitize(found.Issuer)), setIssuer)
		}
	}
	if !guess {
		return nil, permanent(fmt.Errorf("%s publishes no OAuth metadata", a.sanitize(names[0])),
			setMetadata+" Or the server may need no login, or a key in the entry's headers.")
	}
	found := assumedIssuer(origin)
	found.AuthorizationEndpoint, found.TokenEndpoint, found.RegistrationEndpoint = origin+"/authorize", origin+"/token", origin+"/register"
	found.guessed = true
	return found, nil
}

// fetchIssuer reads the first metadata at the URLs, which are on one host. It
// returns nil if there is none.
func (a *Account) fetchIssuer(ctx context.Context, client *http.Client, urls ...string) (*issuer, error) {
	raw, err := a.fetchFirst(ctx, client, urls, "issuer")
	if raw == nil {
		return nil, err
	}
	found := &issuer{raw: raw, provider: providerAt(urls[0])}
	if json.Unmarshal(raw, &found.issuerMetadata) != nil || cmp.Or(a.conf.TokenURL, found.TokenEndpoint) == "" {
		return nil, permanent(fmt.Errorf("the metadata at %s is malformed, or has no token endpoint", a.sanitize(originOf(urls[0]))), setMetadata)
	}
	return found, nil
}

// assumedIssuer returns an issuer without metadata, which does what the specification demands.
func assumedIssuer(name string) *issuer {
	found := &issuer{}
	found.Issuer, found.ResponseTypesSupported, found.CodeChallengeMethodsSupported = name, []string{"code"}, []string{"S256"}
	return found
}

// matchesIssuer reports whether name is the issuer that pattern stands for.
func matchesIssuer(pattern, name string) bool {
	segments := func(s string) []string { return strings.Split(strings.TrimSuffix(s, "/"), "/") }
	return pattern != "" && slices.EqualFunc(segments(pattern), segments(name), func(want, got string) bool {
		return want == got || want == anyTenant
	})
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

// originOf returns the scheme and host of a URL, or "" if it is not one.
func originOf(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host}).String()
}
