package oauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// The ways in which a client proves itself to a token endpoint.
const (
	authNone  = "none"
	authPost  = "client_secret_post"
	authBasic = "client_secret_basic"
)

// exchange trades the grant in form for a token for the binding's resource.
func (a *Account) exchange(ctx context.Context, client *http.Client, b tokenstore.Binding, form url.Values) (tokenstore.Token, error) {
	if b.Resource != "" {
		form = maps.Clone(form)
		form.Set("resource", b.Resource)
	}
	// Of x/oauth2's token requests this is the one that takes any grant with any
	// parameters. Its refresh cannot send a resource.
	conf := a.oauth2Config(b)
	token, err := (&clientcredentials.Config{
		ClientID: conf.ClientID, ClientSecret: conf.ClientSecret,
		TokenURL: b.TokenEndpoint, AuthStyle: conf.Endpoint.AuthStyle, EndpointParams: form,
	}).Token(a.tokenContext(ctx, client))
	return a.convertToken(token, err)
}

func (a *Account) oauth2Config(b tokenstore.Binding) *oauth2.Config {
	conf := &oauth2.Config{ClientID: b.Client.ID, ClientSecret: b.Client.Secret}
	method := b.Client.AuthMethod
	if a.conf.ClientID != "" {
		conf.ClientSecret, method = a.clientSecret(), cmp.Or(a.conf.TokenEndpointAuthMethod, method)
	}
	if a.conf.TokenEndpointAuthMethod == authNone {
		conf.ClientSecret = ""
	}
	// The style is never left to detection, which sends a refused grant twice.
	conf.Endpoint = oauth2.Endpoint{AuthStyle: oauth2.AuthStyleInParams}
	if method == authBasic && conf.ClientSecret != "" {
		conf.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return conf
}

// tokenContext hands x/oauth2 the client for token requests.
func (a *Account) tokenContext(ctx context.Context, client *http.Client) context.Context {
	tokens := *client
	tokens.Transport = httpclient.Func(func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithTimeout(req.Context(), exchangeTimeout)
		defer cancel()
		req = req.Clone(ctx)
		req.Header.Set("Accept", "application/json")
		if a.conf.UserAgent != "" {
			req.Header.Set("User-Agent", a.conf.UserAgent)
		}
		resp, err := client.Transport.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		// x/oauth2 leaves the body of a device authorization open.
		defer resp.Body.Close()
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes))
		if err != nil {
			return nil, err
		}
		buffered := *resp
		// An answer that x/oauth2 cannot read would lose the refresh token that it replaces.
		if object := bytes.TrimSpace(body); jsonrpc.IsObject(object) && jsonrpc.Validate(object, 0) == nil {
			buffered.Header.Set("Content-Type", "application/json")
			body = wholeSeconds(wholeSeconds(object, "expires_in"), "interval")
		}
		buffered.Body = io.NopCloser(bytes.NewReader(body))
		return &buffered, nil
	})
	return context.WithValue(ctx, oauth2.HTTPClient, &tokens)
}

// wholeSeconds makes a member an integer, or removes it. Servers also send
// fractions and strings.
func wholeSeconds(object []byte, key string) []byte {
	seconds, err := strconv.ParseFloat(strings.Trim(string(jsonrpc.Get(object, key)), `"`), 64)
	if err != nil || !(seconds > 0) {
		return jsonrpc.Set(object, key, nil)
	}
	return jsonrpc.Set(object, key, strconv.AppendInt(nil, int64(min(math.Ceil(seconds), math.MaxInt32)), 10))
}

// convertToken turns the outcome of a token request into a token or a classed error.
func (a *Account) convertToken(t *oauth2.Token, err error) (tokenstore.Token, error) {
	if err != nil {
		return tokenstore.Token{}, a.classify(err)
	}
	a.secrets.Add(t.AccessToken, t.RefreshToken)
	if !httpguts.ValidHeaderFieldValue(t.AccessToken) {
		return tokenstore.Token{}, errors.New("the access token holds characters that a header cannot")
	}
	token := tokenstore.Token{Access: t.AccessToken, Refresh: t.RefreshToken}
	token.Scope, _ = t.Extra("scope").(string)
	// A lifetime that is already over would have every request refresh.
	if lifetime := time.Until(t.Expiry).Round(time.Second); lifetime > 0 {
		token.Expiry, token.Lifetime = t.Expiry, lifetime
	}
	return token, nil
}

// An oauthError is an authorization server's refusal, as opposed to an outage.
type oauthError struct{ code, description string }

func (d *oauthError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the authorization server answered %s: %s", d.code, d.description), ": ")
}

// refused returns an authorization server's refusal, with the key that mends it.
func (a *Account) refused(code, description string) error {
	classed := failure.Of(a.needsLogin(&oauthError{a.sanitize(code), a.sanitize(description)}))
	switch {
	case code == "invalid_target":
		classed.Next = "Set the entry's oauth.resource to the URL that the issuer knows the server by, or to false. " + classed.Next
	case a.usesClientCredentials():
	case code == "invalid_scope":
		classed.Next += " If that fails too, set the entry's oauth.scope."
	case code == "redirect_uri_mismatch", code == "invalid_redirect_uri":
		classed.Next = setRedirect + " " + classed.Next
	case a.conf.ClientID != "" && (code == "invalid_client" || code == "unauthorized_client"):
		classed.Next = "Check the entry's oauth.client_id, oauth.client_secret and oauth.token_endpoint_auth_method. " + classed.Next
	}
	return &classed
}

func isOAuthError(err error, codes ...string) bool {
	d, ok := errors.AsType[*oauthError](err)
	return ok && slices.Contains(codes, d.code)
}

// classify tells an oauthError, which needs a person, from an endpoint that is down.
func (a *Account) classify(err error) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("reaching the authorization server: %w", httpclient.WithRequest(err))
	}
	status := answer.Response.StatusCode
	down := status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout ||
		answer.ErrorCode == "temporarily_unavailable" || answer.ErrorCode == "server_error"
	switch {
	case down:
	case answer.ErrorCode != "":
		return a.refused(answer.ErrorCode, answer.ErrorDescription)
	case status == http.StatusBadRequest, status == http.StatusUnauthorized:
		return a.refused(fmt.Sprintf("HTTP %d", status), string(answer.Body))
	}
	where := ""
	if req := answer.Response.Request; req != nil {
		where = " at " + a.sanitize(httpclient.Display(req.URL))
	}
	return &failure.Error{
		RetryAfter: httpclient.RetryAfter(answer.Response.Header, time.Now()),
		Err:        fmt.Errorf("the authorization server answered HTTP %d%s: %s", status, where, a.sanitize(string(answer.Body))),
	}
}
