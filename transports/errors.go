package transports

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	excerptSize = 8 << 10 // bytes of a server's text are searched for secrets
	quoteSize   = 300     // bytes of it are shown in an error
)

// Unsent reports whether err, the outcome of a request, proves that the server did
// not act on it. Only then is it safe to send again a request that has effects.
func Unsent(err error) bool { return failure.Of(err).Unsent }

// requestFailure returns the failure of one request that err brought about.
func requestFailure(err error, unsent bool) *failure.Error {
	of := failure.Of(err)
	of.Unsent = unsent
	return &of
}

// connectFailure makes err the failure of an attempt to connect. BadReply and Expired
// describe one request on a live connection, so they become Transient.
func connectFailure(err error) error {
	of := failure.Of(err)
	if of.Class == failure.BadReply || of.Class == failure.Expired {
		of.Class = failure.Transient
	}
	return &of
}

func permanent(next string, err error) error {
	return &failure.Error{Class: failure.Permanent, Next: next, Err: err}
}

func badReply(err error) error {
	of := &failure.Error{Class: failure.BadReply, Err: fmt.Errorf("the reply is unusable: %w", err)}
	if _, ok := errors.AsType[*jsonrpc.TooLargeError](err); ok {
		of.Next = "Ask for less, or raise max_message_bytes."
	}
	return of
}

func noAnswer(ctx context.Context, method string) error {
	return fmt.Errorf("no answer to %s: %w", method, context.Cause(ctx))
}

func methodNotFound() error {
	return &messages.RPCError{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"}
}

func isPanic(err error) bool {
	_, ok := errors.AsType[*task.PanicError](err)
	return ok
}

// rpcCode returns the code of the server's own error, if err is one.
func rpcCode(err error) (int64, bool) {
	if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
		return rpc.Code, true
	}
	return 0, false
}

// rpcOf returns the server's own error in err, whether or not it came with our id, or nil.
func rpcOf(err error) *messages.RPCError {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.rpc
	}
	rpc, _ := errors.AsType[*messages.RPCError](err)
	return rpc
}

// rpcError reads an error member, however loosely it is written.
func rpcError(raw json.RawMessage) *messages.RPCError {
	e := &messages.RPCError{Code: int64(parseID(jsonrpc.Get(raw, "code"))), Data: jsonrpc.Get(raw, "data")}
	if e.Code == 0 {
		e.Code = jsonrpc.CodeInternalError
	}
	if message, ok := jsonrpc.String(jsonrpc.Get(raw, "message")); ok {
		e.Message = message
	} else if message, ok := jsonrpc.String(raw); ok {
		e.Message = message
	} else {
		e.Message = string(raw)
	}
	return e
}

// quote makes a server's text fit for an error. It redacts before it shortens,
// since half a secret would not be recognised later.
func quote(text []byte, opts Options) string {
	text = bytes.TrimSpace(text[:min(len(text), excerptSize)])
	r := redact.New(opts.Server.Secrets)
	if opts.Secrets != nil {
		r = r.With(opts.Secrets()...)
	}
	s := r.String(string(text))
	if len(s) > quoteSize {
		s = strings.ToValidUTF8(s[:quoteSize], "") + "..."
	}
	return printable.Line(s)
}
