package actors

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/server"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// rounds sends a request, and sends it again with the answers for as long as the server
// comes back for input. It runs on the node that has the server, because the limits on
// questions count for all of that server's callers together.
type rounds struct {
	ref  *server.Ref
	gate *questions.Gate
	call *backend.Call
}

func (r rounds) run(ctx context.Context) (messages.Result, error) {
	call, req := r.call, &r.call.Request
	for round := 0; ; round++ {
		result, err := r.ref.Do(ctx, call)
		// A server that does without a task reports progress, which one that makes a task cannot.
		if err != nil && call.Tasks == backend.TasksIfNeeded && needsTasks(err) {
			call.Tasks = backend.TasksIfOffered
			result, err = r.ref.Do(ctx, call)
		}
		if err != nil || !result.InputRequired {
			return result, err
		}
		inputs := jsonrpc.Get(result.Raw, "inputRequests")
		if req.Caller.TakesInputRequired && !r.asksForOwnRoots(inputs) {
			return r.admit(result, inputs)
		}
		if limit := call.Entry.Policy.MaxInputRounds; round >= limit {
			cause := fmt.Sprintf("it asked for input more than max_input_rounds (%d) times", max(limit, 0))
			return messages.Result{}, failure.MayHaveRun(messages.BadReply, call.Entry.Name, cause)
		}
		answers, err := r.answer(ctx, inputs)
		if err != nil {
			return messages.Result{}, err
		}
		// Each round has its own timeout.
		call.Began, call.Acted = time.Now(), call.Acted || !call.Harmless()
		req.Extra = jsonrpc.Set(req.Extra, "inputResponses", answers)
		req.Extra = jsonrpc.Set(req.Extra, "requestState", jsonrpc.Get(result.Raw, "requestState"))
	}
}

func needsTasks(err error) bool {
	rpc, ok := errors.AsType[*messages.RPCError](err)
	return ok && extension.NeedsTasks(rpc)
}

func (r rounds) question(input json.RawMessage) messages.Question {
	q := messages.Question{Server: r.call.Entry.Name, Method: jsonrpc.GetString(input, "method"), Params: jsonrpc.Get(input, "params")}
	if !jsonrpc.IsObject(q.Params) {
		q.Params = []byte("{}")
	}
	return q
}

// asksForOwnRoots reports whether the server asks for roots that the entry sets, and that
// a caller therefore may not answer.
func (r rounds) asksForOwnRoots(inputs json.RawMessage) bool {
	for _, input := range jsonrpc.Members(inputs) {
		if r.question(input).Method == messages.ListRoots && len(r.call.Entry.Roots) > 0 {
			return true
		}
	}
	return false
}

// answer answers each input request. It returns nil when there are none.
func (r rounds) answer(ctx context.Context, inputs json.RawMessage) (answers json.RawMessage, _ error) {
	for key, input := range jsonrpc.Members(inputs) {
		q := r.question(input)
		answer, err := r.gate.Ask(ctx, r.call.Entry, q, r.call.Request.Caller.Ask)
		switch {
		case ctx.Err() != nil:
			return nil, failure.Cancelled(ctx, q.Server, r.call.Harmless())
		case err != nil:
			return nil, r.refused(q, err)
		}
		answers = jsonrpc.Set(answers, key, answer)
	}
	return answers, nil
}

// admit returns an input_required result whose questions are within the entry's limits,
// for the caller to answer.
func (r rounds) admit(result messages.Result, inputs json.RawMessage) (messages.Result, error) {
	admitted := inputs
	for key, input := range jsonrpc.Members(inputs) {
		q := r.question(input)
		limited, err := r.gate.Admit(r.call.Entry, q)
		if err != nil {
			return messages.Result{}, r.refused(q, err)
		}
		if !bytes.Equal(limited, q.Params) {
			admitted = jsonrpc.Set(admitted, key, jsonrpc.Set(input, "params", limited))
			result.Raw = jsonrpc.Set(result.Raw, "inputRequests", admitted)
		}
	}
	return result, nil
}

func (r rounds) refused(q messages.Question, err error) error {
	cause := fmt.Sprintf("it needs an answer to %q, which was refused: %v", q.Method, err)
	return failure.MayHaveRun(messages.Unsupported, q.Server, r.ref.Spec().Redact(cause))
}
