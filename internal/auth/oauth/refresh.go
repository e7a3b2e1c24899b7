package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

// exchangeTimeout bounds the requests of one step: discovery, registration, or
// the exchange of a grant for a token.
const exchangeTimeout = 30 * time.Second

var errNoRefreshToken = errors.New("the stored login has no refresh token, which some issuers give only for " +
	"offline_access in oauth.scope, or access_type: offline in oauth.authorize_params")

// unsaved is a rotated login that could not be written. It is all that is left
// of the stored one, whose refresh token is spent.
type unsaved struct {
	usedRefreshToken string
	login            *tokenstore.Login
}

// obtainToken returns a token other than stale. Under the store's lock it first looks
// for one that another process has got meanwhile.
func (a *Account) obtainToken(client *http.Client, stale string) (string, error) {
	unlock, err := a.store.Lock(context.Background())
	if err != nil {
		return "", err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()

	login, err := a.read()
	if err != nil && !a.usesClientCredentials() {
		return "", a.explainUnusable(err)
	}
	if login != nil && login.Unbound {
		if err := a.bindHermesLogin(ctx, client, login); err != nil {
			return "", err
		}
	}
	if login != nil && a.unsaved != nil && a.unsaved.usedRefreshToken == login.Refresh {
		login, err = a.save(a.unsaved)
		if err != nil {
			return "", err
		}
	}
	switch {
	case login != nil && login.Access != stale && !expired(&login.Token, time.Now()):
	case a.usesClientCredentials():
		login, err = a.clientCredentialsLogin(ctx, client)
	case login.Refresh == "":
		err = a.needsLogin(errNoRefreshToken)
	default:
		login, err = a.refresh(ctx, client, login)
	}
	if err != nil {
		return "", err
	}
	a.secrets.Add(login.Access, login.Refresh)
	return login.Access, nil
}

// refresh never removes a token: a refusal may be the server's mistake, and the
// next login replaces the file anyway.
func (a *Account) refresh(ctx context.Context, client *http.Client, old *tokenstore.Login) (*tokenstore.Login, error) {
	release, err := a.store.Reserve()
	if err != nil {
		return nil, unwritable(fmt.Errorf("the token is not refreshed, because its successor could not be saved: %w", err))
	}
	defer release()

	a.secrets.Add(old.Refresh, old.Client.Secret)
	token, err := a.exchangeRefreshToken(ctx, client, old)
	if isOAuthError(err, "invalid_client") && a.conf.ClientID == "" {
		err = errors.Join(err, a.store.DropRegistration(old.Client.ID))
	}
	if err != nil {
		return nil, fmt.Errorf("refreshing the token: %w", err)
	}
	token.Refresh = cmp.Or(token.Refresh, old.Refresh)
	token.Scope = cmp.Or(token.Scope, old.Scope)
	a.log.Debug().Msg("refreshed the OAuth token")
	return a.save(&unsaved{usedRefreshToken: old.Refresh, login: &tokenstore.Login{Token: token, Binding: old.Binding}})
}

// exchangeRefreshToken asks as the login did. Issuers disagree on what a refresh may
// carry, so it asks again if that is what was refused, which spends nothing.
func (a *Account) exchangeRefreshToken(ctx context.Context, client *http.Client, old *tokenstore.Login) (tokenstore.Token, error) {
	b := old.Binding
	ask := func(withScope bool) (tokenstore.Token, error) {
		form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {old.Refresh}}
		if withScope && old.Scope != "" {
			form.Set("scope", old.Scope)
		}
		return a.exchange(ctx, client, b, form)
	}
	// Without a resource, only the scope says what the token is for.
	withScope := b.Resource == ""
	token, err := ask(withScope)
	if isOAuthError(err, "invalid_target") && b.Resource != "" {
		b.Resource = ""
		token, err = ask(withScope)
	}
	if isOAuthError(err, "invalid_request", "invalid_scope") && old.Scope != "" {
		token, err = ask(!withScope)
	}
	return token, err
}

func (a *Account) save(u *unsaved) (*tokenstore.Login, error) {
	if err := a.store.Save(u.login); err != nil {
		a.unsaved = u
		return nil, unwritable(fmt.Errorf("the refreshed token is kept in memory, unused, until it can be saved: %w", err))
	}
	a.unsaved = nil
	return u.login, nil
}

// clientCredentialsLogin gets a token with the entry's client credentials.
func (a *Account) clientCredentialsLogin(ctx context.Context, client *http.Client) (*tokenstore.Login, error) {
	found, err := a.discover(ctx, client, a.store.Challenge(), true)
	if err != nil {
		return nil, err
	}
	binding := found.binding(a.configuredClient(found))
	if old, err := a.read(); err == nil && !found.issued(old.Binding) {
		next := "Restart hermes-mcp to accept the new one."
		if a.server.Source == "" {
			next = "Call View.Remove and View.Add to accept the new one."
		}
		return nil, a.issuerChanged(old.Binding, &found.issuer, next)
	}
	ask := func() (tokenstore.Token, error) {
		form := url.Values{"grant_type": {"client_credentials"}}
		if scope := a.scopeFor(found, ""); scope != "" {
			form.Set("scope", scope)
		}
		return a.exchange(ctx, client, binding, form)
	}
	token, err := ask()
	if isOAuthError(err, "invalid_scope") && found.challenge.StepUp != "" {
		// A scope that one tool needs and this client may not have must not break the other tools.
		found.challenge.StepUp = ""
		token, err = ask()
	}
	if err != nil {
		return nil, fmt.Errorf("getting a token with client credentials: %w", err)
	}
	login := &tokenstore.Login{Token: token, Binding: binding}
	return login, a.store.Save(login)
}

func (a *Account) issuerChanged(b tokenstore.Binding, found *issuer, next string) error {
	old, now := b.Issuer, found.Issuer
	if tokenstore.SameIssuer(old, now) {
		old, now = b.TokenEndpoint, found.TokenEndpoint
	}
	return permanent(fmt.Errorf("the configured client belongs to %s, and the server now names %s as its authorization server",
		a.sanitize(old), a.sanitize(now)), next)
}

// explainUnusable explains why the store's login cannot be used.
func (a *Account) explainUnusable(err error) error {
	_, damaged := errors.AsType[*store.DamagedError](err)
	_, later := errors.AsType[*store.VersionError](err)
	switch {
	case damaged, later:
		return &failure.Error{Class: failure.Auth, Err: err,
			Next: fmt.Sprintf("%s to remove it, then %s.", a.advise("logout"), advice.Action("login", a.Profile, a.server))}
	case errors.Is(err, tokenstore.ErrNone), errors.Is(err, tokenstore.ErrElsewhere), errors.Is(err, errOtherClient):
		return a.needsLogin(err)
	}
	return fmt.Errorf("reading the login: %w", err)
}

func unwritable(err error) error {
	return &failure.Error{Err: err, Next: "Free some disk space, and check that the directory can be written."}
}
