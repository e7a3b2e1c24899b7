package gateway

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A modern client cannot be sent a request. When a legacy server or the trust
// gate has a question for one, its request is answered with input_required while
// the call stays open upstream, suspended until the client comes back. A task is
// such a call too, which no request waits for.

// relayModern carries out, or resumes, the request of a modern client.
func relayModern(r *request, req *messages.Request) (messages.Result, error) {
	var taskAfter time.Duration
	if r.tasks == backend.TasksIfOffered {
		if entry := r.client.listing().entryOf(req); entry != nil {
			taskAfter = max(entry.Policy.TaskAfter, 0)
		}
	}
	// A call that may become a task at any moment has its rounds of input run by us.
	req.Caller.TakesInputRequired = taskAfter == 0
	if raw := jsonrpc.Get(req.Extra, "requestState"); !jsonrpc.IsNull(raw) {
		if state, _ := jsonrpc.String(raw); r.g.suspended.issued(state) {
			return resume(r, req, state)
		}
		// Only a modern server issues state. Another would run the tool anew.
		offer := r.client.listing().target(req)
		if offer.Starting && !offer.Listed {
			offer = r.awaitListing().target(req)
		}
		if !isModern(offer) {
			return messages.Result{}, badState()
		}
	}
	if r.tasks != backend.TasksIfOffered && !canBeAsked(r.state.capabilities) {
		return r.do(r.ctx, r.newCall(req))
	}
	call := startResumable(r, *req)
	call.taskAt = lifecycle.After(time.Now(), taskAfter)
	return awaitCall(r, call)
}

func canBeAsked(capabilities json.RawMessage) bool {
	return slices.ContainsFunc([]string{"elicitation", "sampling", "roots"}, func(key string) bool { return jsonrpc.Get(capabilities, key) != nil })
}

func badState() error {
	return &messages.RPCError{
		Code:    jsonrpc.CodeInvalidParams,
		Message: "the requestState has expired, has given way to others, has been used, or belongs to another request",
	}
}

// resume hands a retry's answers to the call that state stands for.
func resume(r *request, req *messages.Request, state string) (messages.Result, error) {
	call := r.g.suspended.take(state, bindingOf(r, req))
	if call == nil {
		return messages.Result{}, badState()
	}
	call.setCurrent(r)
	call.answer(jsonrpc.Get(req.Extra, "inputResponses"))
	return awaitCall(r, call)
}

// awaitCall has r wait for the call's outcome, its next question, or its becoming a task.
func awaitCall(r *request, call *resumableCall) (messages.Result, error) {
	r.out.yield()
	defer call.setCurrent(nil)
	var slow <-chan time.Time
	if !call.taskAt.IsZero() {
		slow = time.After(time.Until(call.taskAt))
	}
	for isSlow, mayDetach := false, r.tasks == backend.TasksIfOffered; ; {
		task, open, changed := call.state()
		if mayDetach && (task.Status != "" || isSlow && !wait.IsClosed(call.done)) {
			if handle, ok := detach(r, call); ok {
				return handle, nil
			}
			mayDetach = false // With no room for a task, the client waits for the result.
		}
		switch {
		case wait.IsClosed(call.done):
			return call.outcome()
		case len(open) > 0:
			result := fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":%s,"requestState":%q}`, inputRequests(open), r.g.suspended.put(call))
			return messages.Result{Raw: result, InputRequired: true, Modern: true}, nil
		}
		select {
		case <-changed:
		case <-slow:
			isSlow = true
		case <-r.ctx.Done():
			call.cancel()
			return call.outcome()
		}
	}
}

func inputRequests(open []*question) json.RawMessage {
	requests := []byte("{")
	for _, q := range open {
		requests = appendInputRequest(requests, q.key, q.Question)
	}
	return append(requests, '}')
}
