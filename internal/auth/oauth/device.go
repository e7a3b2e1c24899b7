package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"
	// pollStep is the default interval, and what each slow_down adds to it.
	pollStep       = 5 * time.Second
	maxPollBackoff = time.Minute
	// maxPollSeconds keeps the polling interval from overflowing a duration.
	maxPollSeconds = 3600
)

// device runs the device flow (RFC 8628).
func (t *loginAttempt) device(ctx context.Context) (tokenstore.Token, error) {
	var none tokenstore.Token
	if t.found.DeviceEndpoint == "" {
		return none, permanent(errors.New("the authorization server has no device flow"), "Set oauth.flow to browser, which also takes a pasted redirect.")
	}
	if err := t.chooseClient(ctx, deviceGrant); err != nil {
		return none, err
	}
	grant, err := t.requestCode(ctx)
	if err != nil {
		return none, t.classify(err)
	}
	t.secrets.Add(grant.DeviceCode)
	if grant.DeviceCode == "" || grant.UserCode == "" || grant.VerificationURI == "" {
		return none, permanent(errors.New("the authorization server gave no device code, or no page to enter it on"), tellOperator)
	}
	if err := t.checkURLs(ctx, grant.VerificationURI, grant.VerificationURIComplete); err != nil {
		return none, err
	}
	code := messages.DeviceCode{
		UserCode: printable.Line(grant.UserCode), Expires: grant.Expiry,
		URL: grant.VerificationURI, CompleteURL: grant.VerificationURIComplete,
	}
	if err := t.ui.Device(ctx, code); err != nil {
		return none, err
	}
	return t.poll(ctx, grant)
}

// requestCode authenticates the client as at the token endpoint (RFC 8628, section 3.1),
// which x/oauth2 does not do.
func (t *loginAttempt) requestCode(ctx context.Context) (*oauth2.DeviceAuthResponse, error) {
	conf := t.oauth2Config(t.binding())
	conf.Endpoint.DeviceAuthURL, conf.Scopes = t.found.DeviceEndpoint, strings.Fields(t.scope)
	options := t.authorizeOptions(nil)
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
// x/oauth2's loop ends at an outage, and forgets how far it was told to slow down.
func (t *loginAttempt) poll(ctx context.Context, grant *oauth2.DeviceAuthResponse) (tokenstore.Token, error) {
	if !grant.Expiry.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, grant.Expiry, t.needsLogin(errors.New("the device code expired before it was entered")))
		defer cancel()
	}
	form := url.Values{"grant_type": {deviceGrant}, "device_code": {grant.DeviceCode}}
	interval := cmp.Or(time.Duration(max(0, min(grant.Interval, maxPollSeconds)))*time.Second, pollStep)
	for pause := interval; wait.Sleep(ctx, pause); {
		token, err := t.exchange(ctx, t.http, t.binding(), form)
		switch classed := failure.Of(err); {
		case isOAuthError(err, "authorization_pending"):
			pause = interval
		case isOAuthError(err, "slow_down"):
			interval += pollStep
			pause = interval
		case err != nil && classed.Class == failure.Transient:
			pause = max(interval, backoff.Delay(min(pause, maxPollBackoff), maxPollBackoff, 2), classed.RetryAfter)
		default:
			return token, err
		}
	}
	return tokenstore.Token{}, context.Cause(ctx)
}
