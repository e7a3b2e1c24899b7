package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const defaultLoginTimeout = 5 * time.Minute

// A loginAttempt is one login in progress.
type loginAttempt struct {
	*Account
	http  *http.Client
	ui    messages.Login
	found *discovery
	// scope is what we ask for.
	scope string
	// previous is the login that this one replaces, if it is from the same issuer.
	previous *tokenstore.Login
	// redirect is where the browser returns. It is empty in the device flow.
	redirect string
	// client is the OAuth client that we log in as, once it is chosen.
	client *oauthex.ClientRegistrationResponse
}

// Login gets a new token with a person's consent, and stores it. A failed login
// leaves the old one as it was. With client credentials it only checks them.
// A panic in a callback or in the transport is the login's error.
func (a *Account) Login(ctx context.Context, plain *http.Client, ui messages.Login) error {
	flow, err := a.flow(ui)
	if err != nil {
		return err
	}
	timeout := a.conf.Timeout
	if timeout <= 0 {
		timeout = defaultLoginTimeout
	}
	late := &failure.Error{Class: failure.Auth, Err: fmt.Errorf("the login was not finished within %s", timeout),
		Next: "Try again, or raise the entry's oauth.timeout. " + setRedirect}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, late)
	defer cancel()
	defer a.reset()

	t := &loginAttempt{Account: a, http: a.endpointClient(plain), ui: ui}
	err = task.Try(func() error { return t.run(ctx, flow) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// flow returns the flow to run, if the entry and the interface allow it.
func (a *Account) flow(ui messages.Login) (config.Flow, error) {
	if a.server.URL == "" {
		return "", permanent(errors.New("only a server with a url has a login"), "Give a command its credentials in the entry's env.")
	}
	if !a.OwnsAuthorization() {
		return "", permanent(errors.New("the entry has credentials of its own, so a login would not be used"),
			"Remove its Authorization header or the password in its url, or add auth: oauth.")
	}
	flow := a.conf.Flow
	switch {
	case ui.Flow != "" && ui.Flow != "browser" && ui.Flow != "device":
		return "", permanent(fmt.Errorf("there is no login flow %q", ui.Flow), "Choose browser or device.")
	case a.usesClientCredentials():
	case ui.Flow == "browser":
		flow = config.BrowserFlow
	case ui.Flow == "device":
		flow = config.DeviceFlow
	}
	if flow == config.BrowserFlow && ui.Browser == nil {
		return "", permanent(errors.New("the browser flow has no way to show its page"), "Set Login.Browser.")
	}
	if flow == config.DeviceFlow && ui.Device == nil {
		return "", permanent(errors.New("the device flow has no way to show its code"), "Set Login.Device.")
	}
	return flow, nil
}

func (t *loginAttempt) run(ctx context.Context, flow config.Flow) error {
	if flow == config.ClientCredentialsFlow {
		return t.checkClient(ctx)
	}
	if err := t.prepare(ctx); err != nil {
		return err
	}
	authorize := t.browser
	if flow == config.DeviceFlow {
		authorize = t.device
	}
	token, err := authorize(ctx)
	if isOAuthError(err, "invalid_client", "unauthorized_client") && t.client != nil && t.client.ClientID == t.conf.ClientMetadataURL {
		// The next login registers a client in its place.
		err = errors.Join(err, t.store.RefuseDocument())
	}
	if c := t.store.Challenge(); isOAuthError(err, "invalid_scope") && c.StepUp != "" {
		// The next login does without what 403s have asked for.
		c.StepUp = ""
		err = errors.Join(err, t.store.Remember(c))
	}
	if err != nil {
		return err
	}
	token.Scope = cmp.Or(token.Scope, t.scope)
	// The user has consented, so the token is saved even if ctx ends now.
	return t.saveLogin(context.WithoutCancel(ctx), token)
}

func (t *loginAttempt) checkClient(ctx context.Context) error {
	challenge, _, err := t.probe(ctx, t.http)
	if err != nil {
		return err
	}
	t.saveChallenge(challenge)
	_, err = t.clientCredentialsLogin(ctx, t.http)
	return err
}

// prepare finds where to log in and what to ask for.
func (t *loginAttempt) prepare(ctx context.Context) error {
	old, err := t.store.Read()
	if err != nil && !errors.Is(err, tokenstore.ErrNone) && !errors.Is(err, tokenstore.ErrElsewhere) {
		return t.explainUnusable(err)
	}
	if err := t.checkDiskSpace(ctx); err != nil {
		return unwritable(fmt.Errorf("a login could not be saved: %w", err))
	}
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	challenge, challenged, err := t.probe(ctx, t.http)
	if err != nil {
		return err
	}
	remembered := t.store.Challenge()
	if challenged {
		remembered.Metadata = "" // It may have moved since.
	}
	t.found, err = t.discover(ctx, t.http, mergeChallenges(remembered, challenge), challenged || t.server.OAuth != nil)
	if err != nil {
		return err
	}

	granted := ""
	switch {
	case old == nil:
	case t.found.issued(old.Binding):
		t.previous, granted = old, old.Scope
	case old.Issuer != "" && t.conf.ClientID != "" && t.conf.ClientID == old.Client.ID:
		return t.issuerChanged(old.Binding, &t.found.issuer,
			fmt.Sprintf("If that is right, give the entry a client of the new one. %s too.", t.advise("logout")))
	}
	t.scope = t.scopeFor(t.found, granted)
	return nil
}

// checkDiskSpace fails before a person is asked for a consent that would be lost.
func (t *loginAttempt) checkDiskSpace(ctx context.Context) error {
	unlock, err := t.store.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	release, err := t.store.Reserve()
	release()
	return err
}

// scopeFor returns what to ask for, given what an earlier login was granted.
func (a *Account) scopeFor(d *discovery, granted string) string {
	c := d.challenge
	scope, offline := union(a.conf.Scope), d.provider.needsOfflineScope
	switch {
	case scope == "":
		scope = union(cmp.Or(c.Scope, strings.Join(d.scopes, " ")), granted, c.StepUp)
		offline = offline || slices.Contains(d.ScopesSupported, "offline_access")
	case c.StepUp != "":
		scope = union(scope, granted, c.StepUp) // or each step up would undo the last
	}
	// On its own it would displace the authorization server's default scope.
	if offline && scope != "" && !a.usesClientCredentials() {
		scope = union(scope, "offline_access")
	}
	return scope
}

// binding returns what the new token is bound to.
func (t *loginAttempt) binding() tokenstore.Binding {
	client := tokenstore.Client{ID: t.client.ClientID, AuthMethod: t.client.TokenEndpointAuthMethod}
	if t.conf.ClientID == "" {
		client.Secret = t.client.ClientSecret
	}
	return t.found.binding(client)
}

func (t *loginAttempt) saveLogin(ctx context.Context, token tokenstore.Token) error {
	unlock, err := t.store.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	binding := t.binding()
	if err := t.store.Save(&tokenstore.Login{Token: token, Binding: binding}); err != nil {
		return unwritable(fmt.Errorf("saving the login: %w", err))
	}
	// The token file is enough for us, so the login has succeeded whatever follows.
	described := *t.client
	if t.clientSecret() != t.conf.ClientSecret {
		described.ClientSecret = "" // One that is fetched goes in no file.
	}
	err = errors.Join(t.store.Bind(binding), t.store.Describe(&described, t.found.raw), t.store.Remember(tokenstore.Challenge{}))
	if err != nil {
		t.log.Warn().Err(err).Msg("logged in, but Hermes may be unable to refresh this login")
	}
	return nil
}
