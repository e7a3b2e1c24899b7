package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const (
	maxRefusalBytes = 16 << 10
	refusalTimeout  = time.Second
)

// Transport returns the wrapper that authorizes one connection's requests, with
// plain as its client for OAuth endpoints. A request that the server refuses is
// sent once more if there is a better token to be had. Every error of its own
// is marked Unsent.
func (a *Account) Transport(plain *http.Client) func(http.RoundTripper) http.RoundTripper {
	if !a.OwnsAuthorization() {
		return func(next http.RoundTripper) http.RoundTripper { return next }
	}
	a.mu.Lock()
	a.readAt = time.Time{}
	a.mu.Unlock()
	client := a.endpointClient(plain)
	return func(next http.RoundTripper) http.RoundTripper {
		return &transport{account: a, client: client, next: next}
	}
}

// endpointClient lets OAuth endpoints at the configured origin see the configured
// headers, which a gate in front of that origin may demand.
func (a *Account) endpointClient(plain *http.Client) *http.Client {
	headers := map[string]string{}
	for name, value := range a.filled.Load().Headers {
		if http.CanonicalHeaderKey(name) != "Authorization" {
			headers[name] = value
		}
	}
	client := *plain
	client.Transport = httpclient.WithHeaders(cmp.Or(plain.Transport, http.DefaultTransport), httpclient.OriginOf(a.url), headers)
	return &client
}

type transport struct {
	account *Account
	client  *http.Client
	next    http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	a, ctx := t.account, req.Context()
	token, err := a.token(ctx, t.client)
	if err != nil {
		return httpclient.Refuse(req, unsent(err))
	}
	resp, refused, err := t.send(req, req.Body, token)
	if refused == nil {
		return resp, err
	}

	better, err := a.replace(ctx, t.client, token, refused)
	if err != nil {
		return nil, refused.failure(fmt.Errorf("%w; %w", refused, err))
	}
	if better == "" {
		return nil, refused.failure(a.needsLogin(refused))
	}
	body, err := rewind(req)
	if err != nil {
		return nil, refused.failure(fmt.Errorf("%w; %w", refused, err))
	}
	resp, refused, err = t.send(req, body, better)
	if refused == nil {
		return resp, err
	}
	a.coolDownAfterRefusal(better, refused)
	return nil, refused.failure(a.needsLogin(refused))
}

// send returns a response, a refusal or an error.
func (t *transport) send(req *http.Request, body io.ReadCloser, token string) (*http.Response, *refusal, error) {
	req = req.Clone(req.Context())
	req.Body = body
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	challenge, ok := challengeOf(resp)
	if !ok {
		return resp, nil, nil
	}
	t.account.saveChallenge(challenge)
	return nil, &refusal{status: resp.StatusCode, challenge: challenge, body: t.account.sanitize(excerpt(resp))}, nil
}

func rewind(req *http.Request) (io.ReadCloser, error) {
	switch {
	case req.Body == nil || req.Body == http.NoBody:
		return req.Body, nil
	case req.GetBody == nil:
		return nil, errors.New("the request cannot be sent again with the new token")
	}
	return req.GetBody()
}

// excerpt reads the start of a body and closes it, without waiting long for a
// server that leaves it open.
func excerpt(resp *http.Response) string {
	defer resp.Body.Close()
	// The body may be the host's, and the timer has a goroutine of its own.
	defer time.AfterFunc(refusalTimeout, func() { _ = task.Try(resp.Body.Close) }).Stop()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes))
	return string(data)
}

// A refusal is a 401, or a 403 for lack of scope.
type refusal struct {
	status    int
	challenge tokenstore.Challenge
	body      string
}

// failure marks err, which ends the request that was refused.
func (r *refusal) failure(err error) error {
	classed := failure.Of(err)
	classed.Unsent, classed.Narrow = true, r.status == http.StatusForbidden
	return &classed
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status))
	if r.status == http.StatusForbidden {
		text += fmt.Sprintf(", for lack of the scope %.200q", r.challenge.StepUp)
	}
	if r.body != "" {
		text += ": " + r.body
	}
	return text
}
