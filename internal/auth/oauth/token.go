package oauth

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	// rereadInterval is how long another process's login or logout goes unnoticed
	// while our token is accepted.
	rereadInterval = time.Second
	// maxMargin is how long before its expiry a token is refreshed.
	maxMargin = time.Minute
	// patience is how long the request that began a renewal stays for it when it
	// need not: its token is still good, or its context has ended. A command that
	// exited meanwhile would lose the rotated token.
	patience = 2 * time.Second

	// After a failed renewal the next waits retryHold, or as long as the server
	// asks up to refusedHold, which also follows a refusal of the credentials.
	retryHold   = time.Second
	refusedHold = 5 * time.Minute
	// distrustHold follows a new token that the server refused as well.
	distrustHold = 10 * time.Second
)

var errOtherClient = errors.New("the stored login was made with another oauth.client_id")

// A renewal is one attempt to replace a token, which all requests share.
type renewal struct {
	// stale is the access token to be replaced, or empty.
	stale string
	done  chan struct{}
	token string
	err   error
}

// A hold answers in place of renewals of one token, so that requests cannot be
// turned into a storm at the token endpoint.
type hold struct {
	stale string
	// all extends it to any token. Otherwise processes whose tokens are all refused
	// would each renew the one that another has just stored, for ever.
	all   bool
	until time.Time
	err   error
}

func (h *hold) covers(stale string, now time.Time) bool {
	return (h.stale == stale || h.all && stale != "") && now.Before(h.until)
}

func expired(t *tokenstore.Token, now time.Time) bool {
	return !t.Expiry.IsZero() && !now.Before(t.Expiry)
}

// due reports whether it is time to replace t.
func due(t *tokenstore.Token, now time.Time) bool {
	margin := maxMargin
	if t.Lifetime > 0 {
		margin = min(margin, t.Lifetime/4)
	}
	return expired(t, now.Add(margin))
}

// read returns the stored login, if this entry may use it.
func (a *Account) read() (*tokenstore.Login, error) {
	login, err := a.store.Read()
	if err == nil && a.conf.ClientID != "" && a.conf.ClientID != login.Client.ID && login.Client.ID != "" {
		return nil, errOtherClient
	}
	return login, err
}

// current returns the stored login as it was no more than maxAge ago.
func (a *Account) current(maxAge time.Duration) (*tokenstore.Login, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); now.Sub(a.readAt) >= maxAge {
		a.readAt = now
		if a.login, a.absent = a.read(); a.login != nil {
			a.addSecretsLocked(a.login.Access, a.login.Refresh, a.login.Client.Secret)
		}
	}
	return a.login, a.absent
}

// token returns the access token to send. Without a login it is empty, and the
// server gets to say whether it wants one.
func (a *Account) token(ctx context.Context, client *http.Client) (string, error) {
	login, _ := a.current(rereadInterval)
	now := time.Now()
	switch {
	case login == nil:
		return "", nil
	case login.Unbound:
		token, err := a.renew(ctx, client, "", "")
		if err != nil && failure.Of(err).Class == failure.Auth {
			return "", nil
		}
		return token, err
	case !due(&login.Token, now), login.Refresh == "" && !a.unattended():
		// Whether a token without a successor has expired is for the server's clock.
		return login.Access, nil
	case expired(&login.Token, now):
		return a.renew(ctx, client, login.Access, "")
	}
	return a.renew(ctx, client, login.Access, login.Access)
}

// replace returns a better token than the refused one. It is empty when there is
// none, and no more to say.
func (a *Account) replace(ctx context.Context, client *http.Client, token string, refused *refusal) (string, error) {
	login, err := a.current(0)
	switch {
	case login == nil && a.unattended():
		return a.renew(ctx, client, "", "")
	case errors.Is(err, tokenstore.ErrNone):
		return "", nil
	case err != nil:
		return "", a.unusable(err)
	case login.Unbound:
		return a.renew(ctx, client, "", "")
	case login.Access != token && !expired(&login.Token, time.Now()):
		return login.Access, nil
	case refused.status == http.StatusForbidden && !a.unattended():
		// A refresh cannot widen the scope.
		return "", nil
	}
	return a.renew(ctx, client, login.Access, "")
}

// distrust holds back the renewal of a new token that was refused like the old.
func (a *Account) distrust(token string, refused *refusal) {
	if refused.status == http.StatusForbidden && !a.unattended() {
		return
	}
	err := a.needsLogin(errors.New("a new token was refused too"))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hold = hold{stale: token, all: true, until: time.Now().Add(distrustHold), err: err}
}

// renew returns the successor of the stale token. If there is a fallback, it is
// returned in place of any error or long wait.
func (a *Account) renew(ctx context.Context, client *http.Client, stale, fallback string) (string, error) {
	for {
		r, began := a.join(client, stale)
		if fallback != "" {
			if began && wait.Closed(r.done, patience) && r.err == nil {
				return r.token, nil
			}
			return fallback, nil
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			if began {
				wait.Closed(r.done, patience)
			}
			return "", ctx.Err()
		}
		// One that was begun for an older token may end with the one we hold.
		if r.stale == stale || r.err == nil && r.token != stale {
			return r.token, r.err
		}
	}
}

// join returns the renewal in flight, or begins one. It runs on by itself,
// because abandoning a refresh would lose the token that it rotates.
func (a *Account) join(client *http.Client, stale string) (r *renewal, began bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.renewal != nil {
		return a.renewal, false
	}
	r = &renewal{stale: stale, done: make(chan struct{})}
	if a.hold.covers(stale, time.Now()) {
		r.err = a.hold.err
		close(r.done)
		return r, false
	}
	a.renewal = r
	go func() {
		defer close(r.done)
		// The renewal runs the host's transport and its log writer.
		r.err = task.Try(func() (err error) {
			r.token, err = a.obtain(client, stale)
			return err
		})

		a.mu.Lock()
		defer a.mu.Unlock()
		a.renewal, a.readAt = nil, time.Time{}
		if r.err != nil {
			a.hold = hold{stale: stale, until: time.Now().Add(holdAfter(r.err, stale)), err: r.err}
		}
	}()
	return r, true
}

func holdAfter(err error, stale string) time.Duration {
	classed := failure.Of(err)
	// With no token to key it by, a long hold would outlast a new login.
	if classed.Class == failure.Auth && stale != "" {
		return refusedHold
	}
	return min(max(retryHold, classed.RetryAfter), refusedHold)
}
