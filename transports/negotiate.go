package transports

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

// A mode is one way to connect: a handshake, and what it is sent over.
type mode uint8

const (
	modeInitialize mode = iota // initialize, over stdio or Streamable HTTP
	modeDiscover               // server/discover
	modeSSE                    // initialize, over legacy SSE
)

// A wrongModeError is an answer after which another mode is worth trying.
type wrongModeError struct{ error }

func (e wrongModeError) Unwrap() error { return e.error }

// modesToTry returns the modes to try, in order.
func modesToTry(s *config.Server, memory Memory, remote bool) []mode {
	if remote && s.Transport == config.SSE {
		return []mode{modeSSE}
	}
	order := []mode{modeInitialize, modeSSE, modeDiscover}
	switch {
	case s.Protocol == config.Legacy, pinnedRevision(s) != "":
		order = []mode{modeInitialize, modeSSE}
	case s.Protocol == config.Stateless:
		order = []mode{modeDiscover, modeInitialize, modeSSE}
	}
	// A server that has spoken Streamable HTTP does not go back to SSE.
	if !remote || s.NoSSE || memory.connected && memory.mode != modeSSE {
		order = slices.DeleteFunc(order, func(m mode) bool { return m == modeSSE })
	}
	if i := slices.Index(order, memory.mode); memory.connected && i > 0 {
		order = slices.Insert(slices.Delete(order, i, i+1), 0, memory.mode)
	}
	return order
}

// A dialFunc makes a fresh connection, with the hello that opts remember.
type dialFunc func(ctx context.Context, opts Options, m mode) (*Conn, error)

// negotiate tries each mode on a fresh connection, for as long as the server
// refuses them.
func negotiate(ctx context.Context, opts Options, remote bool, try dialFunc) (*Conn, error) {
	var first, last error
	modes := modesToTry(opts.Server, opts.Memory, remote)
	if opts.Session != nil {
		modes = modes[:1] // The handshake is the client's, and so is any second try.
	}
	for _, m := range modes {
		if m == modeSSE && last != nil && !suggestsSSE(last) {
			continue
		}
		c, err := tryMode(ctx, opts, m, remote, try)
		if err == nil {
			if !opts.Memory.connected && opts.Session == nil && opts.Server.Protocol == config.Auto {
				opts.handshakeOnly = true
				c.redial = func(ctx context.Context) (*Conn, error) { return try(ctx, opts, modeDiscover) }
			}
			return c, nil
		}
		if first == nil {
			first = err
		} else if !refused(err, m, remote) || saysMore(err, m, last) {
			// The last answer decides what to do.
			first = fmt.Errorf("%s; then %w", first.Error(), err)
		}
		last = err
		if ctx.Err() != nil || !refused(err, m, remote) {
			break
		}
	}
	return nil, first
}

// tryMode connects in one mode. If our own initialize is refused, it tries once more
// with what the server seems able to take.
func tryMode(ctx context.Context, opts Options, m mode, remote bool, try dialFunc) (*Conn, error) {
	c, err := try(ctx, opts, m)
	if _, unopened := errors.AsType[wrongModeError](err); err == nil || unopened || m == modeDiscover || opts.Session != nil || ctx.Err() != nil {
		return c, err
	}
	remembered := opts.Memory.hello
	next, certain := remembered.next(&opts, m, remote, err)
	if next == remembered {
		return nil, err
	}
	opts.Memory.hello = next
	c, again := try(ctx, opts, m)
	if again != nil && next.bare && next.revision == "" && ctx.Err() == nil {
		// A server that could not read the fields only now gets as far as the revision.
		if older, sure := next.next(&opts, m, remote, again); sure && older.revision != "" {
			opts.Memory.hello, next, certain = older, older, true
			c, again = try(ctx, opts, m)
		}
	}
	switch {
	case again == nil && !certain:
		// The server may only have been starting, so the next connection asks for all again.
		info := c.Info()
		info.Memory.hello = remembered
		c.info.Store(&info)
		fallthrough
	case again == nil:
		return c, nil
	case again.Error() != err.Error():
		again = fmt.Errorf("%s; then, asking for less, %w", err.Error(), again)
	}
	if classed := failure.Of(again); classed.Next == "" && certain && next.revision != "" {
		classed.Next = "Set the entry's protocol to a revision that the server speaks."
		return nil, &classed
	}
	return nil, again
}

// refused reports whether err says that the server does not support m. Silence, a
// demand for credentials and a server error say nothing about that.
func refused(err error, m mode, remote bool) bool {
	_, rejected := rpcCode(err)
	if _, ok := errors.AsType[wrongModeError](err); ok || rejected {
		return true
	}
	of := failure.Of(err)
	if status, ok := errors.AsType[*statusError](err); ok {
		return of.Class != failure.Expired && status.unsupported()
	}
	// Old servers answer server/discover with nonsense, or by exiting.
	return m == modeDiscover && !isPanic(err) && (of.Class == failure.BadReply || !remote && of.Class == failure.Transient)
}

// saysMore reports whether a refusal of m tells anything but that m is the wrong mode,
// or than the answer before it did.
func saysMore(err error, m mode, before error) bool {
	_, unopened := errors.AsType[wrongModeError](err)
	status, hasStatus := errors.AsType[*statusError](err)
	switch rpc, earlier := rpcOf(err), rpcOf(before); {
	case unopened:
		// Many servers have no stream, and say so with any status.
		return hasStatus && earlier == nil && status.code >= http.StatusBadRequest && !status.unsupported()
	case m == modeSSE:
		return true // The server has named an endpoint, and that has failed.
	case rpc != nil:
		return rpc.Code != jsonrpc.CodeMethodNotFound && !mentionsSession().MatchString(rpc.Message) &&
			(earlier == nil || earlier.Message != rpc.Message)
	default:
		return false
	}
}

// suggestsSSE reports whether a POST was refused as a legacy SSE server would.
func suggestsSSE(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && (status.rpc == nil || status.rpc.Code > jsonrpc.CodeHeaderMismatch || status.rpc.Code < jsonrpc.CodeUnsupportedVersion)
}

const preflightWait = 5 * time.Second

// diagnose makes the failure of a first handshake permanent if the URL is a web
// page. The check comes after the handshake, so a real server never pays for it.
func diagnose(ctx context.Context, client *http.Client, target *url.URL, opts Options, err error) error {
	s := opts.Server
	if opts.Memory.connected || s.SkipPreflight || s.OAuth != nil || s.Transport == config.SSE || !unlikeMCP(err) {
		return err
	}
	kind := pageType(ctx, client, target)
	if kind == "" || kind == sse.ContentType || strings.HasSuffix(kind, "json") {
		return err
	}
	return permanent("Point the url at the MCP endpoint, which often ends in /mcp, or set skip_preflight.",
		fmt.Errorf("%s is not an MCP endpoint: it serves %.64s (%w)", httpclient.Display(target), printable.Line(kind), err))
}

// unlikeMCP reports whether a handshake was answered, and not in a way that
// an MCP server in trouble would.
func unlikeMCP(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return failure.Of(err).Class == failure.BadReply || ok && status.rpc == nil && !status.temporary()
}

// pageType returns the media type that a browser would get, or "" if it would fail.
func pageType(ctx context.Context, client *http.Client, target *url.URL) string {
	ctx, cancel := context.WithTimeout(ctx, preflightWait)
	defer cancel()
	for _, method := range []string{http.MethodHead, http.MethodGet} {
		resp, err := client.Do(newRequest(ctx, method, target, http.Header{}))
		if err != nil {
			break
		}
		resp.Body.Close()
		if succeeded(resp) {
			return mediaType(resp)
		}
		if resp.StatusCode != http.StatusMethodNotAllowed && resp.StatusCode != http.StatusNotImplemented {
			break
		}
	}
	return ""
}
