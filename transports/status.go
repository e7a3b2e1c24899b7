package transports

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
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
)

// A statusError is an HTTP response that does not hold what was asked for.
type statusError struct {
	text       string
	code       int
	retryAfter time.Duration
	body       []byte
	// rpc is the JSON-RPC error in the body, or nil, and id is the id that came with it.
	rpc *messages.RPCError
	id  ID
}

func (e *statusError) Error() string { return e.text }

// HTTPStatus is for callers that tell a refusal from a failure of the server.
func (e *statusError) HTTPStatus() int { return e.code }

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }

// excerpt reads the start of a body. If that stalls, it cancels the request.
func excerpt(resp *http.Response, cancel context.CancelFunc) []byte {
	defer time.AfterFunc(excerptWait, cancel).Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 8*excerptSize)) // any part will do
	return body
}

// failure returns the status as an error with a class.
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

// temporary reports whether the same request may get another status later.
func (e *statusError) temporary() bool {
	return e.code >= http.StatusInternalServerError && e.code != http.StatusNotImplemented ||
		slices.Contains([]int{http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, e.code)
}

// unsupported reports whether the status says that the server does not take such a request.
func (e *statusError) unsupported() bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusLengthRequired}, e.code)
}

// networkFailure explains an error of the client, keeping any class that its
// transport gave it.
func networkFailure(method, shown string, err error, unsent bool) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok && wrapper == err { //nolint:errorlint // only the outermost is the client's
		err = wrapper.Err // the wrapper quotes the query
		// After a redirect it names the last request, or the place that was refused.
		if last, invalid := url.Parse(wrapper.URL); invalid == nil && last.IsAbs() && !strings.Contains(err.Error(), httpclient.Display(last)) {
			shown = httpclient.Display(last)
		}
	}
	f := failure.Of(fmt.Errorf("%s %s: %w", method, shown, err))
	f.Unsent = f.Unsent || unsent
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && f.Next == "" {
		f.Next = "If the server uses a private CA, set ssl_verify to its bundle."
	}
	return &f
}

// sessionWords are how servers that do not use 404 say that a session is gone.
const sessionWords = `(mcp[ -])?((invalid|unknown|expired|no valid|no such|invalid or (missing|expired)) session` +
	`|session([ _-]?id)?( \S+)? (is |has |was |has been )?(not found|expired|terminated|invalid|unknown|does not exist)` +
	`|no transport found for session|server not initiali[sz]ed)`

var (
	mentionsSession     = lazy.Regexp(`(?i)session|not initiali[sz]ed`)
	mentionsLostSession = lazy.Regexp(`(?i)` + sessionWords)
	statesLostSession   = lazy.Regexp(`(?i)^((bad request|not found|error): )?` + sessionWords)
)

// classifyStatus returns what a status in answer to a call's own POST means.
func (h httpCall) classifyStatus(e *statusError) error {
	if h.session.inSession(h.call) && lostSession(e) {
		// A server error may have come after the work was done.
		return h.session.expire(e, e.code < http.StatusInternalServerError ||
			e.code == http.StatusServiceUnavailable && h.pingFailsAlike(errorMessage(e.body)))
	}
	if h.session.inSession(h.call) && e.code == http.StatusBadRequest && e.id != h.id && mentionsSession().Match(e.body) &&
		h.pingFailsAlike(errorMessage(e.body)) || h.revisionDropped(e) {
		return h.session.expire(e, true)
	}
	ownAnswer := e.code == http.StatusBadRequest || e.code == http.StatusNotFound ||
		e.code == http.StatusUnprocessableEntity || e.code == http.StatusInternalServerError
	if ownAnswer && e.rpc != nil && (e.id == h.id || h.relayed && e.rpc.Code == jsonrpc.CodeHeaderMismatch) {
		return h.classifyError(e.rpc, true)
	}
	// The statuses that may pass by themselves are no reason to give up a session's state.
	lasting := !e.temporary() || e.code == http.StatusConflict || e.code == http.StatusInternalServerError && e.rpc != nil
	if lasting && (e.rpc != nil || h.session.inSession(h.call)) && h.refusesEverything(e) {
		return h.session.expire(e, false)
	}
	return e.failure()
}

// classifyError returns the server's error, unless it is one by which HTTP servers
// speak of the session or the headers. hasID says that it came with the call's id.
func (h httpCall) classifyError(rpc *messages.RPCError, hasID bool) error {
	if h.conn.modern && rpc.Code == jsonrpc.CodeHeaderMismatch && h.relayed {
		// Our copy of the tool's schema is probably stale.
		h.conn.handler.Notify(nil, Tools.changed(), nil)
		return &failure.Error{
			Unsent: true, InputSchema: h.currentSchema(),
			Err: fmt.Errorf("the server refused our headers: %s", h.conn.quote([]byte(rpc.Message))),
		}
	}
	inSession := h.session.inSession(h.call)
	confirmed := inSession && mentionsSession().MatchString(rpc.Message) && h.pingFailsAlike(rpc.Message)
	if confirmed || inSession && rejectsSession(rpc, hasID) || h.refusesEverything(rpc) {
		return h.session.expire(fmt.Errorf("%s answered: %s", h.session.shownURL, h.conn.quote([]byte(rpc.Message))), confirmed)
	}
	return rpc
}

// revisionDropped reports whether a legacy server now speaks only a later revision, as after
// an upgrade. A tool may use the same codes, so a ping must get them too.
func (h httpCall) revisionDropped(e *statusError) bool {
	return !h.conn.modern && !isHandshake(h.method) && e.code == http.StatusBadRequest && e.rpc != nil &&
		(e.rpc.Code == jsonrpc.CodeUnsupportedVersion || e.rpc.Code == jsonrpc.CodeHeaderMismatch) &&
		(h.method == methodPing || h.pingFailsAlike(errorMessage(e.body)))
}

// pingFailsAlike reports whether a ping gets the same error message as the call did. Then
// it is the session that is refused, and the call did not reach its tool.
func (h httpCall) pingFailsAlike(message string) bool {
	if h.method == methodPing {
		return false
	}
	ctx, cancel := context.WithTimeout(h.ctx, excerptWait)
	defer cancel()
	resp, err := h.session.post(ctx, h.header.Clone(), h.conn.newCall(methodPing, nil, nil).frame)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return errorMessage(excerpt(resp, cancel)) == message
}

// errorMessage returns the message of the JSON-RPC error in a body, or else all of it.
func errorMessage(body []byte) string {
	if object, _ := jsonrpc.Cut(body[objectStart(body):]); object != nil {
		if m, err := jsonrpc.Parse(object, 0); err == nil && m.Error != nil {
			return rpcError(m.Error).Message
		}
	}
	return string(body)
}

// rejectsSession tells an error about our session from a tool's error about a
// session of its own. One that has a request's id must be unmistakable.
func rejectsSession(rpc *messages.RPCError, hasID bool) bool {
	if !hasID {
		return mentionsLostSession().MatchString(rpc.Message)
	}
	transport := rpc.Code == -32000 || rpc.Code == -32001 || rpc.Code == jsonrpc.CodeInvalidRequest
	return transport && statesLostSession().MatchString(rpc.Message)
}

// lostSession reports whether a status, given to a request in a session, says
// that the session is gone.
func lostSession(e *statusError) bool {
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
