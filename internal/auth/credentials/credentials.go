// Package credentials puts the headers that a host supplies on a remote server's requests.
package credentials

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Advice is the next step when a host's credentials are missing or refused.
const Advice = "Have Options.Credentials return credentials that the server accepts."

const (
	// A host may make a new token each time that it is asked. If each is refused, the pause before
	// the next counts doubles up to maxPause.
	maxPause    = time.Minute
	pollTimeout = 10 * time.Second
)

// A Func is the host's callback.
type Func = func(context.Context, messages.Principal) (http.Header, error)

// A HostError is the failure of the host's callback.
type HostError struct{ Err error }

func (e *HostError) Error() string { return "the host has no credentials: " + e.Err.Error() }
func (e *HostError) Unwrap() error { return e.Err }

// A Source has the credentials of one server or instance. It outlives connections, and is safe
// for concurrent use. A nil Source adds none.
type Source struct {
	get      Func
	panicked func(*task.PanicError)
	// owner is whom the requests are for that belong to no call.
	owner   messages.Principal
	secrets redact.Recent

	mu sync.Mutex
	// refused stands for the owner's headers that were last refused. It is zero if there were none to send.
	refused [sha256.Size]byte
	// renewals counts the times in a row that Renewed was true, the last being renewedAt.
	renewals  int
	renewedAt time.Time
}

// New returns the Source of a profile's server, or nil if get is. panicked is told when get
// panics for a request.
func New(get Func, profile, server string, panicked func(*task.PanicError)) *Source {
	if get == nil {
		return nil
	}
	return &Source{get: get, panicked: panicked, owner: messages.Principal{Profile: profile, Server: server}}
}

// ForClient returns the Source of the instance that one caller has to itself.
func (s *Source) ForClient(id string) *Source {
	own := New(s.get, s.owner.Profile, s.owner.Server, s.panicked)
	own.owner.Caller = id
	return own
}

type callerKey struct{}

// WithCaller marks the context of a call.
func WithCaller(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, callerKey{}, id)
}

// Secrets returns the latest header values, for redaction.
func (s *Source) Secrets() []string {
	if s == nil {
		return nil
	}
	return s.secrets.All()
}

// Transport returns the wrapper that authorizes one connection's requests. Those to which the
// host gives no Authorization header go on through login.
func (s *Source) Transport(login func(http.RoundTripper) http.RoundTripper) func(http.RoundTripper) http.RoundTripper {
	if s == nil {
		return login
	}
	return func(next http.RoundTripper) http.RoundTripper {
		loggedIn := login(next)
		return httpclient.Func(func(req *http.Request) (*http.Response, error) { return s.roundTrip(req, next, loggedIn) })
	}
}

func (s *Source) roundTrip(req *http.Request, direct, loggedIn http.RoundTripper) (*http.Response, error) {
	ctx, who := req.Context(), s.owner
	caller, ofCall := ctx.Value(callerKey{}).(string)
	if ofCall {
		who.Caller = caller
	}
	header, err := s.header(ctx, who)
	if p, ok := errors.AsType[*task.PanicError](err); ok {
		s.panicked(p)
	}
	if err != nil && ctx.Err() != nil {
		return httpclient.Refuse(req, &failure.Error{Unsent: true, Err: err})
	} else if err != nil {
		if !ofCall {
			s.setRefused([sha256.Size]byte{})
		}
		return httpclient.Refuse(req, &failure.Error{Class: failure.Auth, Unsent: true, Narrow: ofCall, Next: Advice, Err: err})
	}
	req, next := req.Clone(ctx), loggedIn
	for name, values := range header {
		name = http.CanonicalHeaderKey(name)
		req.Header[name] = values
		if name == "Authorization" {
			next = direct
		}
	}
	resp, err := next.RoundTrip(req)
	s.remember(header) // again, since the requests of others may have displaced them meanwhile
	if !ofCall && (err == nil && resp.StatusCode == http.StatusUnauthorized || failure.Of(err).Class == failure.Auth) {
		s.setRefused(digest(header))
	}
	return resp, err
}

func (s *Source) header(ctx context.Context, who messages.Principal) (header http.Header, err error) {
	err = task.Try(func() (err error) {
		header, err = s.get(ctx, who)
		return err
	})
	if err == nil {
		err = checkHeader(header)
	}
	if err != nil {
		return nil, &HostError{err}
	}
	s.remember(header)
	return header, nil
}

// checkHeader refuses what net/http would. Its refusal looks like a failure of the server, so one
// user's damaged token would open the breaker for the others.
func checkHeader(header http.Header) error {
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("the name of a header is not valid") // It may be a misplaced token.
		}
		if slices.ContainsFunc(values, func(value string) bool { return !httpguts.ValidHeaderFieldValue(value) }) {
			return fmt.Errorf("the value of %s has a line break or another control character", http.CanonicalHeaderKey(name))
		}
	}
	return nil
}

func (s *Source) remember(header http.Header) {
	for _, values := range header {
		for _, value := range values {
			s.secrets.Add(value[strings.IndexByte(value, ' ')+1:]) // without a scheme, such as Bearer
		}
	}
}

func digest(header http.Header) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q", header)) // fmt sorts the keys.
}

func (s *Source) setRefused(sum [sha256.Size]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused = sum
}

// Renewed reports whether the host now has other credentials than those that were refused,
// so that it is worth connecting again.
func (s *Source) Renewed(ctx context.Context) bool {
	if s == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	header, err := s.header(ctx, s.owner)
	s.mu.Lock()
	defer s.mu.Unlock()
	since := time.Since(s.renewedAt)
	if since > 2*maxPause {
		s.renewals = 0
	}
	if err != nil || digest(header) == s.refused || s.renewals > 0 && since < backoff.Delay(time.Second, maxPause, s.renewals) {
		return false
	}
	s.renewals, s.renewedAt = s.renewals+1, time.Now()
	return true
}
