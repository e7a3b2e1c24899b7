package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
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
	setClient   = "Register a client with the provider, and set oauth.client_id in the entry."
	setRedirect = "If the issuer refuses the redirect URI, set oauth.redirect_host and oauth.redirect_port, or oauth.redirect_uri."
)

// chooseClient picks the OAuth client: the configured one, a metadata document, or a
// registered client.
func (t *loginAttempt) chooseClient(ctx context.Context, grant string) error {
	client := &oauthex.ClientRegistrationResponse{ClientRegistrationMetadata: oauthex.ClientRegistrationMetadata{
		ClientName:              cmp.Or(t.conf.ClientName, "hermes-mcp"),
		ApplicationType:         cmp.Or(t.conf.ApplicationType, "native"),
		GrantTypes:              []string{grant, "refresh_token"},
		RedirectURIs:            []string{t.redirect},
		ResponseTypes:           []string{"code"},
		Scope:                   t.scope,
		TokenEndpointAuthMethod: cmp.Or(t.conf.TokenEndpointAuthMethod, authMethod(t.found, authNone, authPost, authBasic)),
	}}
	if t.redirect == "" {
		// Hermes, like many servers, takes no registration without one.
		unused := "http://" + strings.TrimSuffix(net.JoinHostPort(t.redirectHost(), ""), ":") + "/callback"
		client.RedirectURIs, client.ResponseTypes = []string{unused}, nil
	}
	switch {
	case t.conf.ClientID != "":
		client.ClientID, client.ClientSecret = t.conf.ClientID, t.clientSecret()
		client.TokenEndpointAuthMethod = t.configuredClient(t.found).AuthMethod
	case t.usesDocument():
		client.ClientID, client.TokenEndpointAuthMethod = t.conf.ClientMetadataURL, authNone
	default:
		var err error
		client, err = t.registered(ctx, &client.ClientRegistrationMetadata)
		if err != nil {
			return err
		}
	}
	t.secrets.Add(client.ClientSecret)
	t.client = client
	return nil
}

func (t *loginAttempt) usesDocument() bool {
	return t.conf.ClientID == "" && t.conf.ClientMetadataURL != "" && !t.conf.NoMetadataDocument &&
		t.found.ClientIDMetadataDocumentSupported && !t.store.DocumentRefused()
}

// configuredClient leaves out the secret, which stays in the config.
func (a *Account) configuredClient(d *discovery) tokenstore.Client {
	method := authNone
	if a.conf.ClientSecret != "" {
		method = authMethod(d, authPost, authBasic)
	}
	return tokenstore.Client{ID: a.conf.ClientID, AuthMethod: cmp.Or(a.conf.TokenEndpointAuthMethod, method)}
}

// authMethod returns the first of the methods that the server lists, or else the
// first of all.
func authMethod(d *discovery, methods ...string) string {
	return methods[max(0, slices.IndexFunc(methods, func(m string) bool {
		return slices.Contains(d.TokenEndpointAuthMethodsSupported, m)
	}))]
}

// registered returns a dynamically registered client, and settles the redirect.
func (t *loginAttempt) registered(ctx context.Context, want *oauthex.ClientRegistrationMetadata) (*oauthex.ClientRegistrationResponse, error) {
	redirects := want.RedirectURIs
	if rest, ok := strings.CutPrefix(redirects[0], "http://127.0.0.1"); ok && t.conf.RedirectHost == "" && t.conf.RedirectURI == "" {
		// Some firewalls refuse a request that holds an address, and let its name by.
		redirects = []string{redirects[0], "http://localhost" + rest}
	}
	choose := func(client *oauthex.ClientRegistrationResponse, redirect string) (*oauthex.ClientRegistrationResponse, error) {
		if t.redirect != "" {
			t.redirect = redirect
		}
		return client, nil
	}

	stored, usable := t.storedClient(), -1
	if stored != nil && (len(stored.GrantTypes) == 0 || slices.Contains(stored.GrantTypes, want.GrantTypes[0])) {
		usable = slices.IndexFunc(redirects, func(uri string) bool { return t.redirect == "" || slices.Contains(stored.RedirectURIs, uri) })
	}
	if usable >= 0 && (stored.Scope == "" || union(stored.Scope, want.Scope) == union(stored.Scope)) && t.isStillKnown(ctx) {
		return choose(stored, redirects[usable])
	}
	var first error
	for _, redirect := range redirects {
		want.RedirectURIs = []string{redirect}
		client, err := t.register(ctx, want)
		if err == nil {
			return choose(client, redirect)
		}
		first = cmp.Or(first, err)
		if failure.Of(err).Class != failure.Auth {
			break
		}
	}
	if usable >= 0 {
		return choose(stored, redirects[usable])
	}
	return nil, first
}

// isStillKnown reports whether the previous login can be refreshed. An issuer that
// has forgotten a client otherwise says so only in the browser, and the login hangs.
func (t *loginAttempt) isStillKnown(ctx context.Context) bool {
	_, err := t.renew(ctx, t.http, t.previous.Access, "")
	return err == nil
}

// storedClient returns the registration behind the previous login, or nil.
func (t *loginAttempt) storedClient() *oauthex.ClientRegistrationResponse {
	stored := t.store.Registration()
	if t.previous == nil || stored == nil || stored.ClientID != t.previous.Client.ID || stored.ClientID == t.conf.ClientMetadataURL ||
		!stored.ClientSecretExpiresAt.IsZero() && stored.ClientSecretExpiresAt.Before(time.Now()) {
		return nil
	}
	return stored
}

func (t *loginAttempt) register(ctx context.Context, want *oauthex.ClientRegistrationMetadata) (*oauthex.ClientRegistrationResponse, error) {
	if t.found.RegistrationEndpoint == "" {
		return nil, permanent(errors.New("the authorization server does not register clients"), setClient)
	}
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	client, err := oauthex.RegisterClient(ctx, t.found.RegistrationEndpoint, want, t.http)
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return nil, fmt.Errorf("registering a client: %w", httpclient.WithRequest(err))
	} else if err != nil {
		next := setClient + " " + setRedirect
		if t.found.guessed {
			next = "The server publishes no OAuth metadata, so its endpoints were guessed. " + setMetadata
		}
		return nil, &failure.Error{Class: failure.Auth, Next: next, Err: errors.New(t.sanitize(err.Error()))}
	}
	// Some servers answer with little but the ID.
	client.TokenEndpointAuthMethod = cmp.Or(client.TokenEndpointAuthMethod, want.TokenEndpointAuthMethod)
	if len(client.RedirectURIs) == 0 {
		client.RedirectURIs = want.RedirectURIs
	}
	return client, nil
}
