package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An asker puts a question to a client.
type asker func(context.Context, messages.Question) (json.RawMessage, error)

// undeclared returns an error unless a client's capabilities cover the question.
func undeclared(capabilities json.RawMessage, q messages.Question) error {
	has := func(object json.RawMessage, key string) bool {
		value := jsonrpc.Get(object, key)
		return !jsonrpc.IsNull(value) && string(value) != "false"
	}
	var ok bool
	switch q.Method {
	case messages.Elicit:
		modes := jsonrpc.Get(capabilities, "elicitation")
		if jsonrpc.GetString(q.Params, "mode") == "url" {
			ok = has(modes, "url")
		} else {
			ok = has(capabilities, "elicitation") && (has(modes, "form") || !has(modes, "url"))
		}
	case messages.Sample:
		ok = has(capabilities, "sampling") && (!has(q.Params, "tools") || has(jsonrpc.Get(capabilities, "sampling"), "tools"))
	case messages.ListRoots:
		ok = has(capabilities, "roots")
	}
	if !ok {
		return &messages.RPCError{Code: jsonrpc.CodeMethodNotFound, Message: "the client does not support this kind of " + q.Method}
	}
	return nil
}

func canApprove(capabilities json.RawMessage) bool {
	return jsonrpc.Get(capabilities, "elicitation") != nil &&
		undeclared(capabilities, messages.Question{Method: messages.Elicit}) == nil
}

func unanswered(why string) error {
	return &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the client cannot answer: " + why}
}

// ask sends a legacy client a request, beside the reply that it is waiting for.
func (r *request) ask(ctx context.Context, q messages.Question) (json.RawMessage, error) {
	if err := undeclared(r.terms.capabilities, q); err != nil {
		return nil, err
	}
	if r.modern {
		return nil, unanswered(r.method + " cannot ask for input")
	}
	id, answer := r.client.expect()
	defer r.client.forget(id)
	r.mu.Lock()
	r.questions = append(r.questions, id)
	r.mu.Unlock()
	if !r.out.send(frameOf(jsonrpc.AppendRequest(nil, json.RawMessage(id), q.Method, legacyParams(q)))) {
		return nil, unanswered("it has gone, or takes no event stream")
	}
	select {
	case m := <-answer:
		return answerOf(m)
	case <-r.out.gone():
	case <-ctx.Done():
		r.retract(id)
		return nil, ctx.Err()
	}
	select {
	case m := <-answer: // its last word
		return answerOf(m)
	default:
		return nil, unanswered("it has gone")
	}
}

// retract tells the client that a question, or with no id every question, needs
// no answer any more. The reply waits for it, since over HTTP nothing can follow.
func (r *request) retract(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, open := range r.questions {
		if (id == "" || id == open) && r.client.forget(open) != nil {
			r.notify("notifications/cancelled", fmt.Appendf(nil, `{"requestId":%s}`, open))
		}
	}
}

func answerOf(m jsonrpc.Message) (json.RawMessage, error) {
	if m.Error != nil {
		rpc := &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the client refused"}
		_ = json.Unmarshal(m.Error, rpc) // what is malformed keeps these defaults
		return nil, rpc
	}
	if !jsonrpc.IsObject(m.Result) {
		return nil, unanswered("its result is not an object")
	}
	return m.Result, nil
}

// expect returns the id for a new question, and where its answer will arrive.
func (c *client) expect() (string, <-chan jsonrpc.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.questions == nil {
		c.questions = map[string]chan jsonrpc.Message{}
	}
	c.lastQuestion++
	id := strconv.FormatInt(c.lastQuestion, 10)
	c.questions[id] = make(chan jsonrpc.Message, 1)
	return id, c.questions[id]
}

func (c *client) forget(id string) (answer chan jsonrpc.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer = c.questions[id]
	delete(c.questions, id)
	return answer
}

// answered takes a client's response, even one that made a string of our id.
func (c *client) answered(m jsonrpc.Message) {
	if answer := c.forget(strings.Trim(string(m.ID), `"`)); answer != nil {
		answer <- m
	}
}

// maxShown is the most characters of a call's arguments that a person is shown.
const maxShown = 4000

// approver returns a callback that asks a client's user whether a tool may run,
// and gives them as long as its server's own questions do.
func (e *endpoint) approver(ask asker) func(context.Context, messages.Approval) (bool, error) {
	return func(ctx context.Context, a messages.Approval) (bool, error) {
		var patience time.Duration
		if cfg := e.view.Config(); cfg != nil {
			if i := slices.IndexFunc(cfg.Servers, func(s config.Server) bool { return s.Name == a.Tool.Server }); i >= 0 {
				patience = cfg.Servers[i].Elicitation.Timeout
			}
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		result, err := ask(ctx, approvalForm(a))
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("no answer within %v", patience)
		}
		return err == nil && jsonrpc.GetString(result, "action") == "accept", err
	}
}

// approvalForm has no fields: accepting it is the approval.
func approvalForm(a messages.Approval) messages.Question {
	arguments := []rune(printable.Line(string(a.Arguments)))
	shown := string(arguments[:min(len(arguments), maxShown)])
	switch {
	case len(arguments) == 0:
		shown = "none"
	case len(arguments) > maxShown:
		shown += fmt.Sprintf(" (and %d more characters that are not shown)", len(arguments)-maxShown)
	}
	message := fmt.Sprintf("Allow the untrusted server %q to run its tool %q?\nArguments: %s", a.Tool.Server, a.Tool.Original, shown)
	return messages.Question{
		Method: messages.Elicit,
		Params: fmt.Appendf(nil, `{"message":%s,"requestedSchema":{"type":"object","properties":{}}}`, jsonrpc.Quote(message)),
	}
}
