package transports

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A dialect is one way to open a conversation.
type dialect uint8

const (
	stateful    dialect = iota // initialize
	stateless                  // server/discover
	eventSource                // initialize, over legacy SSE
)

// A dialectError is an answer after which another dialect is worth trying.
type dialectError struct{ error }

func (e dialectError) Unwrap() error { return e.error }

// plan returns the dialects to try, in order.
func plan(s *config.Server, memory Memory, remote bool) []dialect {
	if remote && s.Transport == config.SSE {
		return []dialect{eventSource}
	}
	order := []dialect{stateful, eventSource, stateless}
	switch s.Protocol {
	case config.Legacy:
		order = []dialect{stateful, eventSource}
	case config.Stateless:
		order = []dialect{stateless, stateful, eventSource}
	default:
	}
	// A server that has spoken Streamable HTTP does not go back to SSE.
	if !remote || s.NoSSE || memory.connected && memory.dialect != eventSource {
		order = slices.DeleteFunc(order, func(d dialect) bool { return d == eventSource })
	}
	if i := slices.Index(order, memory.dialect); memory.connected && i > 0 {
		order = slices.Insert(slices.Delete(order, i, i+1), 0, memory.dialect)
	}
	return order
}

// negotiate tries each dialect on a fresh connection, for as long as the server
// refuses them.
func negotiate(ctx context.Context, opts Options, remote bool, try func(dialect) (*Conn, error)) (*Conn, error) {
	var first, last error
	for _, d := range plan(opts.Server, opts.Memory, remote) {
		if d == eventSource && last != nil && !suggestsSSE(last) {
			continue
		}
		c, err := try(d)
		if err == nil {
			return c, nil
		}
		if first == nil {
			first = err
		} else if !refused(err, d, remote) {
			// The first answer usually says more, but the last one decides what to do.
			first = fmt.Errorf("%s; then %w", first.Error(), err)
		}
		if last = err; ctx.Err() != nil || !refused(err, d, remote) {
			break
		}
	}
	return nil, first
}

// refused reports whether err says that the server does not speak d. Silence, a
// demand for credentials and a server error say nothing about that.
func refused(err error, d dialect, remote bool) bool {
	if isPanic(err) {
		return false
	}
	_, rejected := rpcCode(err)
	if _, ok := errors.AsType[dialectError](err); ok || rejected {
		return true
	}
	of := failure.Of(err)
	if status, ok := errors.AsType[*statusError](err); ok {
		return of.Class != failure.Expired && status.refusal()
	}
	// Old servers answer server/discover with nonsense, or by exiting.
	return d == stateless && (of.Class == failure.BadReply || !remote && of.Class == failure.Transient)
}

// suggestsSSE reports whether a POST was refused as a legacy SSE server would.
func suggestsSSE(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && (status.rpc == nil || status.rpc.Code > jsonrpc.CodeHeaderMismatch || status.rpc.Code < jsonrpc.CodeUnsupportedVersion)
}

func (e *statusError) refusal() bool {
	switch e.code {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusLengthRequired:
		return true
	default:
		return false
	}
}
