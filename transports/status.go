package transports

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	excerptWait   = 2 * time.Second // for the body of a failure
	maxRetryAfter = time.Hour

	// sessionWords are how servers that do not use 404 say that a session is gone.
	sessionWords = `(mcp[ -])?((invalid|unknown|expired|no valid|no such|invalid or (missing|expired)) session` +
		`|session([ _-]?id)?( \S+)? (is |has |was |has been )?(not found|expired|terminated|invalid|unknown|does not exist)` +
		`|no transport found for session|server not initiali[sz]ed)`
)

var (
	mentionsSession     = lazy.Regexp(`(?i)session|not initiali[sz]ed`)
	mentionsLostSession = lazy.Regexp(`(?i)` + sessionWords)
	statesLostSession   = lazy.Regexp(`(?i)^((bad request|not found|error): )?` + sessionWords)
)

// A statusError is an HTTP response that does not hold what was asked for.
type statusError struct {
	text       string
	code       int
	retryAfter time.Duration
	body       []byte
	// rpc is the JSON-RPC error in the body, or nil, and id whom it is for.
	rpc *messages.RPCError
	id  ID
}

func (e *statusError) Error() string { return e.text }

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }

// excerpt reads the start of a body. If that stalls, it cancels the request.
func excerpt(resp *http.Response, cancel context.CancelFunc) []byte {
	defer time.AfterFunc(excerptWait, cancel).Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 8*excerptSize)) // any part will do
	return body
}

func (l *httpLink) readStatus(resp *http.Response, cancel context.CancelFunc) *statusError {
	return l.newStatus(resp, excerpt(resp, cancel))
}

func (l *httpLink) newStatus(resp *http.Response, body []byte) *statusError {
	body, _ = validUTF8(body)
	e := &statusError{code: resp.StatusCode, body: body, retryAfter: min(httpclient.RetryAfter(resp.Header, time.Now()), maxRetryAfter)}
	if m, err := jsonrpc.Parse(body, l.conn.server.Policy.MaxDepth); err == nil && isMessage(&m) && m.Error != nil {
		e.rpc, e.id = rpcError(m.Error), parseID(m.ID)
	}
	where := l.shown
	if resp.Request != nil {
		where = resp.Request.Method + " " + show(resp.Request.URL)
	}
	e.text = strings.TrimSpace(fmt.Sprintf("%s: HTTP %d %s", where, e.code, http.StatusText(e.code)))
	if quoted := l.conn.quote(body); quoted != "" {
		e.text += ": " + quoted
	}
	return e
}

// failure classes the status.
func (e *statusError) failure() *failure.Error {
	f := &failure.Error{Err: e, RetryAfter: e.retryAfter}
	switch e.code {
	case http.StatusUnauthorized:
		f.Class, f.Unsent = failure.Auth, true
	case http.StatusForbidden:
		f.Class, f.Next = failure.Permanent, "Check that the credentials are allowed to use this server."
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		f.Next = "Check that the URL is the server's MCP endpoint."
	}
	return f
}

// lostSession reports whether the status, given to a request in a session, says
// that the session is gone.
func (e *statusError) lostSession() bool {
	switch {
	case e.code == http.StatusUnauthorized, e.code == http.StatusForbidden:
		return false
	case e.code == http.StatusNotFound, e.code == http.StatusGone:
		// With our id and one of these codes it is the method or resource that is missing.
		return e.id == 0 || e.rpc.Code != jsonrpc.CodeMethodNotFound && e.rpc.Code != jsonrpc.CodeResourceNotFound ||
			statesLostSession().MatchString(e.rpc.Message)
	case e.rpc != nil:
		return rejectsSession(e.rpc, e.id != 0)
	default:
		return mentionsLostSession().Match(e.body)
	}
}

// outgrown reports whether a legacy server now speaks only a later revision, as after
// an upgrade. A tool may use the same codes, so a ping must meet them too.
func (l *httpLink) outgrown(cl *call, e *statusError) bool {
	return !l.conn.modern && !isHandshake(cl.method) && e.code == http.StatusBadRequest && e.rpc != nil &&
		(e.rpc.Code == jsonrpc.CodeUnsupportedVersion || e.rpc.Code == jsonrpc.CodeHeaderMismatch) &&
		(cl.method == methodPing || l.refusesAll(cl, complaint(e.body)))
}

// refusesAll reports whether a ping meets the same complaint as a call did. Then
// it is the session that is refused, and the call did not reach its tool.
func (l *httpLink) refusesAll(cl *call, said string) bool {
	if cl.method == methodPing {
		return false
	}
	ctx, cancel := context.WithTimeout(cl.ctx, excerptWait)
	defer cancel()
	resp, err := l.post(ctx, cl.header.Clone(), l.conn.newCall(methodPing, nil, nil).frame)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return complaint(excerpt(resp, cancel)) == said
}

// complaint returns the message of the JSON-RPC error in a body, or else all of it.
func complaint(body []byte) string {
	if object, _ := jsonrpc.Cut(body[objectStart(body):]); object != nil {
		if m, err := jsonrpc.Parse(object, 0); err == nil && m.Error != nil {
			return rpcError(m.Error).Message
		}
	}
	return string(body)
}

// rejectsSession tells an error about our session from a tool's error about a
// session of its own. One that is addressed to a request must be unmistakable.
func rejectsSession(rpc *messages.RPCError, addressed bool) bool {
	if !addressed {
		return mentionsLostSession().MatchString(rpc.Message)
	}
	transport := rpc.Code == -32000 || rpc.Code == -32001 || rpc.Code == jsonrpc.CodeInvalidRequest
	return transport && statesLostSession().MatchString(rpc.Message)
}

// callFailure returns what a status in answer to a call's own POST means.
func (l *httpLink) callFailure(cl *call, e *statusError) error {
	if l.inSession(cl) && e.lostSession() {
		// A server error may have come after the work was done.
		return l.expire(e, e.code < http.StatusInternalServerError ||
			e.code == http.StatusServiceUnavailable && l.refusesAll(cl, complaint(e.body)))
	}
	if l.inSession(cl) && e.code == http.StatusBadRequest && e.id != cl.id && mentionsSession().Match(e.body) &&
		l.refusesAll(cl, complaint(e.body)) {
		return l.expire(e, true)
	}
	if l.outgrown(cl, e) {
		return l.expire(e, true)
	}
	ownAnswer := e.code == http.StatusBadRequest || e.code == http.StatusNotFound ||
		e.code == http.StatusUnprocessableEntity || e.code == http.StatusInternalServerError
	if ownAnswer && e.rpc != nil && (e.id == cl.id || cl.relayed && e.rpc.Code == jsonrpc.CodeHeaderMismatch) {
		return l.conn.rejection(e.rpc, cl, true)
	}
	return e.failure()
}

// expire makes the Conn refuse new requests, and returns the failure of the one
// that found out.
func (l *httpLink) expire(cause error, unsent bool) error {
	err := &failure.Error{Class: failure.Expired, Err: fmt.Errorf("the session has expired: %w", cause)}
	l.conn.refuseNew(err)
	return classed(err, unsent)
}

// networkFailure explains an error of the client, keeping any class that its
// transport gave it.
func networkFailure(method, shown string, err error, unsent bool) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok && wrapper == err { //nolint:errorlint // only the outermost is the client's
		err = wrapper.Err // the wrapper quotes the query
	}
	f := failure.Of(fmt.Errorf("%s %s: %w", method, shown, err))
	f.Unsent = f.Unsent || unsent
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && f.Next == "" {
		f.Next = "If the server uses a private CA, set ssl_verify to its bundle."
	}
	return &f
}
