package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/hermes-mcp/hermes-mcp/internal/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"
	// maxPollSeconds keeps the polling interval from overflowing a duration.
	maxPollSeconds = 3600
)

// device runs the device flow (RFC 8628).
func (t *attempt) device(ctx context.Context) (tokenstore.Token, error) {
	var none tokenstore.Token
	if t.found.DeviceEndpoint == "" {
		return none, permanent(errors.New("the authorization server has no device flow"), "Use the browser flow, which also takes a pasted redirect.")
	}
	if err := t.identify(ctx, deviceGrant, ""); err != nil {
		return none, err
	}
	conf := t.oauth2Config(t.binding())
	conf.Endpoint.DeviceAuthURL, conf.Scopes = t.found.DeviceEndpoint, strings.Fields(t.scope)
	resource := oauth2.SetAuthURLParam("resource", t.found.resource.Resource)

	grant, err := t.requestCode(ctx, conf, resource)
	if err != nil {
		return none, t.classify(err)
	}
	t.addSecrets(grant.DeviceCode)
	if grant.DeviceCode == "" || grant.UserCode == "" || grant.VerificationURI == "" {
		return none, permanent(errors.New("the authorization server gave no device code, or no page to enter it on"), tellOperator)
	}
	if err := t.vet(ctx, grant.VerificationURI, grant.VerificationURIComplete); err != nil {
		return none, err
	}
	code := messages.DeviceCode{
		UserCode: printable.Line(grant.UserCode), Expires: grant.Expiry,
		URL: grant.VerificationURI, CompleteURL: grant.VerificationURIComplete,
	}
	if err := t.ui.Device(ctx, code); err != nil {
		return none, err
	}
	return t.poll(t.tokenContext(ctx, t.http), conf, grant, resource)
}

// requestCode proves who we are as at the token endpoint (RFC 8628, section 3.1),
// which x/oauth2 does not do.
func (t *attempt) requestCode(ctx context.Context, conf *oauth2.Config, options ...oauth2.AuthCodeOption) (*oauth2.DeviceAuthResponse, error) {
	client := *t.http
	switch {
	case conf.Endpoint.AuthStyle == oauth2.AuthStyleInHeader:
		client.Transport = httpclient.Func(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.SetBasicAuth(url.QueryEscape(conf.ClientID), url.QueryEscape(conf.ClientSecret))
			return t.http.Transport.RoundTrip(req)
		})
	case conf.ClientSecret != "":
		options = append(options, oauth2.SetAuthURLParam("client_secret", conf.ClientSecret))
	}
	return conf.DeviceAuth(t.tokenContext(ctx, &client), options...)
}

// poll waits for the person's decision, through any outage of the token endpoint.
func (t *attempt) poll(ctx context.Context, conf *oauth2.Config, grant *oauth2.DeviceAuthResponse, resource oauth2.AuthCodeOption) (tokenstore.Token, error) {
	if !grant.Expiry.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, grant.Expiry, t.needsLogin(errors.New("the device code expired before it was entered")))
		defer cancel()
	}
	grant.Interval = max(0, min(grant.Interval, maxPollSeconds))
	for {
		token, err := t.accept(conf.DeviceAccessToken(ctx, grant, resource))
		switch {
		case err == nil:
			return token, nil
		case ctx.Err() != nil:
			return token, context.Cause(ctx)
		case failure.Of(err).Class != failure.Transient:
			return token, err
		}
	}
}
