package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const codeGrant = "authorization_code"

// browser runs the authorization code flow, with PKCE.
func (t *loginAttempt) browser(ctx context.Context) (tokenstore.Token, error) {
	var none tokenstore.Token
	if t.found.AuthorizationEndpoint == "" {
		return none, permanent(errors.New("the authorization server has no browser flow"),
			"Set the entry's oauth.flow to device or client_credentials, or name the page in oauth.authorization_url.")
	}
	if !slices.Contains(t.found.CodeChallengeMethodsSupported, "S256") && !t.conf.AssumePKCE.Or(t.found.provider.omitsPKCE) {
		return none, permanent(errors.New("the authorization server does not offer PKCE with S256, without which a login is not safe"),
			"If it does S256 without saying so, set the entry's oauth.assume_pkce to true.")
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	callback, err := t.listen(state)
	if err != nil {
		return none, err
	}
	defer callback.close()
	t.redirect = callback.uri
	if err := t.chooseClient(ctx, codeGrant); err != nil {
		return none, err
	}

	page := (&oauth2.Config{
		ClientID: t.client.ClientID, RedirectURL: t.redirect, Scopes: strings.Fields(t.scope),
		Endpoint: oauth2.Endpoint{AuthURL: t.found.AuthorizationEndpoint},
	}).AuthCodeURL(state, append(t.authorizeOptions(t.found.provider.authorizeParams), oauth2.S256ChallengeOption(verifier))...)
	answer, err := t.await(ctx, page, state, callback)
	if err != nil {
		return none, err
	}
	code, err := t.code(answer)
	if err != nil {
		return none, err
	}
	t.secrets.Add(code, verifier)
	return t.exchange(ctx, t.http, t.binding(), url.Values{
		"grant_type": {codeGrant}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {t.redirect},
	})
}

// authorizeOptions returns the resource, and the entry's parameters over the given
// defaults. An empty value leaves its parameter out.
func (t *loginAttempt) authorizeOptions(defaults url.Values) []oauth2.AuthCodeOption {
	configured, _ := url.ParseQuery(t.conf.AuthorizeParams) // The config has checked it.
	params := url.Values{}
	maps.Copy(params, defaults)
	maps.Copy(params, configured)
	params.Set("resource", t.found.resource)
	var options []oauth2.AuthCodeOption
	for name := range params {
		if value := params.Get(name); value != "" {
			options = append(options, oauth2.SetAuthURLParam(name, value))
		}
	}
	return options
}

// await shows the page, and returns the redirect's parameters from the listener
// or a paste. It does not wait for a callback, which may be stuck in a read.
func (t *loginAttempt) await(ctx context.Context, page, state string, callback *callback) (url.Values, error) {
	failed := make(chan error, 1)
	go func() {
		if err := task.Try(func() error { return t.runCallbacks(ctx, page, state, callback) }); err != nil {
			failed <- err
		}
	}()
	select {
	case answer := <-callback.answers:
		return answer, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *loginAttempt) runCallbacks(ctx context.Context, page, state string, callback *callback) error {
	if err := t.ui.Browser(ctx, page); err != nil || t.ui.Paste == nil || ctx.Err() != nil {
		return err
	}
	pasted, err := t.ui.Paste(ctx)
	pasted = strings.TrimSpace(pasted)
	if err != nil || pasted == "" {
		return err
	}
	answer := parsePaste(pasted)
	if answer.Get("state") != state {
		return t.needsLogin(errors.New("what was pasted is not the whole address that this login sent the browser back to"))
	}
	callback.deliver(answer)
	return nil
}

// parsePaste takes a URL or only its query, in quotes or not.
func parsePaste(pasted string) url.Values {
	query, _, _ := strings.Cut(strings.Trim(pasted, `"'<>`), "#")
	if _, after, ok := strings.Cut(query, "?"); ok {
		query = after
	}
	values, _ := url.ParseQuery(query)
	return values
}

// code returns the authorization code in a redirect. The issuer is checked
// first (RFC 9207): even an error from another one is not to be believed.
func (t *loginAttempt) code(answer url.Values) (string, error) {
	switch {
	case answer.Has("iss") && !t.found.answersAs(answer.Get("iss")):
		return "", permanent(fmt.Errorf("the browser came back from the issuer %q, not from %q",
			t.sanitize(answer.Get("iss")), t.sanitize(t.found.Issuer)), setIssuer)
	case !answer.Has("iss") && t.found.AuthorizationResponseIssParameterSupported && t.conf.Issuer == "" && !t.found.provider.omitsIss:
		return "", permanent(errors.New("the browser came back without the issuer that the authorization server promises to name"),
			fmt.Sprintf("To do without it, set the entry's oauth.issuer to %s.", t.sanitize(t.found.Issuer)))
	case answer.Has("error"):
		return "", t.refused(answer.Get("error"), answer.Get("error_description"))
	case answer.Get("code") == "":
		return "", t.needsLogin(errors.New("the browser came back without a code"))
	}
	return answer.Get("code"), nil
}
