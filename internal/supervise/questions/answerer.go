package questions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

var (
	errNobody     = errors.New("nobody is there to answer")
	errUnanswered = errors.New("no answer came")
)

// An Answerer returns the result object for a question.
type Answerer func(context.Context, messages.Question) (json.RawMessage, error)

// within runs the host's code on a goroutine of its own, so that it can neither
// outstay the timeout nor bring the process down.
func (answer Answerer) within(ctx context.Context, timeout time.Duration, q messages.Question) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v", timeout))
	defer cancel()
	type outcome struct {
		result json.RawMessage
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			if p := recover(); p != nil {
				o.err = fmt.Errorf("the callback panicked: %v", p)
			}
			done <- o
		}()
		if o.err = ctx.Err(); o.err == nil {
			o.result, o.err = answer(ctx, q)
		}
	}()

	var o outcome
	select {
	case o = <-done:
	case <-ctx.Done():
		o.err = ctx.Err()
	}
	switch {
	case o.err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w: %w", errUnanswered, context.Cause(ctx))
	case o.err != nil:
		return nil, o.err
	case !isObject(o.result):
		return nil, errors.New("the answer is not a JSON object")
	}
	return o.result, nil
}

func isObject(raw json.RawMessage) bool {
	return json.Valid(raw) && jsonrpc.IsObject(raw)
}
