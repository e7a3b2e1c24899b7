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
