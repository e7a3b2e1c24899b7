package failure

import (
	"context"
	"errors"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Cancelled is the error of a request whose context has ended.
func Cancelled(ctx context.Context, server string, retrySafe bool) error {
	cause := "the caller gave up"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "the caller's deadline passed"
	}
	return &messages.Error{Kind: messages.Cancelled, Server: server, Cause: cause, RetrySafe: retrySafe, Err: ctx.Err()}
}

// Closed is the error of a request that a shutdown kept from being sent.
func Closed(server string) error {
	return &messages.Error{Kind: messages.Closed, Server: server, Cause: "hermes-mcp is shutting down", RetrySafe: true}
}

// CheckBeforeRetry is the advice for a request that may have had an effect.
const CheckBeforeRetry = "Check whether it took effect before calling it again."

// NotSent is the error of a request that did not reach its server.
func NotSent(kind messages.ErrorKind, server, cause, next string) *messages.Error {
	return &messages.Error{Kind: kind, Server: server, Cause: cause, RetrySafe: true, Next: next}
}

// MayHaveRun is the error of a request that may have had an effect.
func MayHaveRun(kind messages.ErrorKind, server, cause string) *messages.Error {
	return &messages.Error{Kind: kind, Server: server, Cause: cause, Next: CheckBeforeRetry}
}

// ActorPanicked is the error of a request that an actor had when it panicked.
func ActorPanicked(server string, sent bool) error {
	const cause = "an actor of hermes-mcp panicked, and was restarted"
	if sent {
		return MayHaveRun(messages.OutcomeUnknown, server, cause)
	}
	return NotSent(messages.Unavailable, server, cause, "The log has the stack.")
}

// AfterInput is the error of a request whose last round failed with e, after an earlier one
// that may have had an effect.
func AfterInput(e *messages.Error) error {
	own := *e
	own.RetrySafe, own.Cause, own.Next = false, "after it had asked for input: "+e.Cause, CheckBeforeRetry
	return &own
}
