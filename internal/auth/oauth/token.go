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
	// rereadInterval is how long another process's login goes unnoticed
	// while our token is accepted.
	rereadInterval = time.Second
	// maxMargin is how long before its expiry a token is refreshed.
	maxMargin = time.Minute
	// renewalWait is how long the request that began a renewal waits for it although
	// its token is still good, or its context has ended. A command that exited
	// during the renewal would lose the rotated token.
	renewalWait = 2 * time.Second

	// After a failed renewal the next waits retryCooldown, or as long as the server
	// asks up to refusedCooldown, which also follows a refusal of the credentials.
	retryCooldown   = time.Second
	refusedCooldown = 5 * time.Minute
	// refusedAgainCooldown follows a new token that the server refused as well.
	refusedAgainCooldown = 10 * time.Second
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

// A cooldown repeats the last error in place of renewing a token again, so that
// failing requests cannot flood the token endpoint.
type cooldown struct {
	stale string
	// all extends it to any token. Otherwise processes whose tokens are all refused
	// would each renew the one that another has just stored, for ever.
	all   bool
	until time.Time
	err   error
}

func (h *cooldown) covers(stale string, now time.Time) bool {
	return (h.stale == stale || h.all && stale != "") && now.Before(h.until)
}

func expired(t *tokenstore.Token, now time.Time) bool {
	return !t.Expiry.IsZero() && !now.Before(t.Expiry)
}

// needsRefresh reports whether it is time to replace t.
func needsRefresh(t *tokenstore.Token, now time.Time) bool {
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

// current returns the stored login as it was no more than maxAge ago. A logout counts at once.
func (a *Account) current(maxAge time.Duration) (*tokenstore.Login, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); now.Sub(a.readAt) >= maxAge || a.login != nil && a.store.Deleted() {
		a.readAt = now
		a.login, a.loginErr = a.read()
		if a.login != nil {
			a.secrets.Add(a.login.Access, a.login.Refresh, a.login.Client.Secret)
		}
	}
	return a.login, a.loginErr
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
	case !needsRefresh(&login.Token, now), login.Refresh == "" && !a.usesClientCredentials():
		// A token that cannot be refreshed is sent anyway, since our clock may be wrong.
		return login.Access, nil
	case expired(&login.Token, now):
		return a.renew(ctx, client, login.Access, "")
	}
	return a.renew(ctx, client, login.Access, login.Access)
}

// replace returns a token to try in place of the refused one. It returns neither a
// token nor an error if only a new login can help.
func (a *Account) replace(ctx context.Context, client *http.Client, token string, refused *refusal) (string, error) {
	login, err := a.current(0)
	switch {
	case login == nil && a.usesClientCredentials():
		return a.renew(ctx, client, "", "")
	case errors.Is(err, tokenstore.ErrNone):
		return "", nil
	case err != nil:
		return "", a.explainUnusable(err)
	case login.Unbound:
		return a.renew(ctx, client, "", "")
	case login.Access != token && !expired(&login.Token, time.Now()):
		return login.Access, nil
	case refused.status == http.StatusForbidden && !a.usesClientCredentials():
		// A refresh cannot widen the scope.
		return "", nil
	}
	return a.renew(ctx, client, login.Access, "")
}

// coolDownAfterRefusal delays the renewal of a new token that was refused like the old.
func (a *Account) coolDownAfterRefusal(token string, refused *refusal) {
	if refused.status == http.StatusForbidden && !a.usesClientCredentials() {
		return
	}
	err := a.needsLogin(errors.New("a new token was refused too"))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cooldown = cooldown{stale: token, all: true, until: time.Now().Add(refusedAgainCooldown), err: err}
}

// renew returns the successor of the stale token. If there is a fallback, it is
// returned in place of any error or long wait.
func (a *Account) renew(ctx context.Context, client *http.Client, stale, fallback string) (string, error) {
	for {
		r, began := a.joinRenewal(client, stale)
		if fallback != "" {
			if began && wait.Closed(r.done, renewalWait) && r.err == nil {
				return r.token, nil
			}
			return fallback, nil
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			if began {
				wait.Closed(r.done, renewalWait)
			}
			return "", ctx.Err()
		}
		// One that was begun for an older token may end with the one we hold.
		if r.stale == stale || r.err == nil && r.token != stale {
			return r.token, r.err
		}
	}
}

// joinRenewal returns the renewal in flight, or begins one. It runs on by itself,
// because abandoning a refresh would lose the token that it rotates.
func (a *Account) joinRenewal(client *http.Client, stale string) (r *renewal, began bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.renewal != nil {
		return a.renewal, false
	}
	r = &renewal{stale: stale, done: make(chan struct{})}
	if a.cooldown.covers(stale, time.Now()) {
		r.err = a.cooldown.err
		close(r.done)
		return r, false
	}
	a.renewal = r
	go func() {
		defer close(r.done)
		// The renewal runs the host's transport and its log writer.
		r.err = task.Try(func() (err error) {
			r.token, err = a.obtainToken(client, stale)
			return err
		})

		a.mu.Lock()
		defer a.mu.Unlock()
		a.renewal, a.readAt = nil, time.Time{}
		if r.err != nil {
			a.cooldown = cooldown{stale: stale, until: time.Now().Add(cooldownAfter(r.err, stale)), err: r.err}
		}
	}()
	return r, true
}

func cooldownAfter(err error, stale string) time.Duration {
	classed := failure.Of(err)
	// With no token to key it by, a long cooldown would outlast a new login.
	if classed.Class == failure.Auth && stale != "" {
		return refusedCooldown
	}
	return min(max(retryCooldown, classed.RetryAfter), refusedCooldown)
}
