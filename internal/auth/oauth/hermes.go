package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
)

// bindHermesLogin binds a login made by Hermes to this server, if it is this server's.
//
// Hermes records the issuer but not the URL, and any server can name any issuer.
// So the issuer must match, and something that the server does not control must
// tie the login to this URL too: the issuer is the server's own origin, or
// Hermes's config has this URL under this name.
func (a *Account) bindHermesLogin(ctx context.Context, client *http.Client, login *tokenstore.Login) error {
	issuer, err := url.Parse(login.Issuer)
	if err != nil || login.Issuer == "" {
		return a.needsLogin(errors.New("the login that Hermes stored does not say who issued it"))
	}
	if httpclient.OriginOf(issuer) != httpclient.OriginOf(a.url) && !a.inHermesConfig() {
		return a.needsLogin(errors.New("nothing shows that the login that Hermes stored under this name is for this URL"))
	}
	challenge, _, err := a.probe(ctx, client)
	if err != nil {
		return err
	}
	found, err := a.discover(ctx, client, mergeChallenges(a.store.Challenge(), challenge), true)
	if err != nil {
		return err
	}
	if !found.issued(login.Binding) {
		return a.needsLogin(fmt.Errorf("the login that Hermes stored is from %s, and the server takes tokens from %s",
			a.sanitize(login.Issuer), a.sanitize(found.Issuer)))
	}
	login.Client.ID = cmp.Or(login.Client.ID, a.conf.ClientID)
	login.Binding, login.Unbound = found.binding(login.Client), false
	if err := a.store.Bind(login.Binding); err != nil {
		return unwritable(fmt.Errorf("binding the login that Hermes stored: %w", err))
	}
	return nil
}

func (a *Account) inHermesConfig() bool {
	hermes, err := config.Load(config.Home(a.home), config.Files(filepath.Join(a.home, "config.yaml")))
	return err == nil && slices.ContainsFunc(hermes.Servers, func(s config.Server) bool {
		return s.Name == a.server.Name && s.URL == a.server.URL
	})
}
