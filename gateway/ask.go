package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An asker puts a question to a client.
type asker func(context.Context, messages.Question) (json.RawMessage, error)

// checkCapability returns an error unless a client's capabilities cover the question.
func checkCapability(capabilities json.RawMessage, q messages.Question) error {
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
		checkCapability(capabilities, messages.Question{Method: messages.Elicit}) == nil
}

func cannotAnswer(why string) error {
	return &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the client cannot answer: " + why}
}

func answerOf(m jsonrpc.Message) (json.RawMessage, error) {
	if m.Error != nil {
		rpc := &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the client refused"}
		_ = json.Unmarshal(m.Error, rpc) // what is malformed keeps these defaults
		return nil, rpc
	}
	if !jsonrpc.IsObject(m.Result) {
		return nil, cannotAnswer("its result is not an object")
	}
	return m.Result, nil
}

// openQuestions are those that one client has yet to answer.
type openQuestions struct {
	mu     sync.Mutex
	byID   map[string]chan jsonrpc.Message
	lastID int64
	opened chan struct{} // closed by the next question; nil if nobody waits for one
}

// expect returns the id for a new question, and where its answer will arrive.
func (q *openQuestions) expect() (string, <-chan jsonrpc.Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byID == nil {
		q.byID = map[string]chan jsonrpc.Message{}
	}
	if q.opened != nil {
		close(q.opened)
		q.opened = nil
	}
	q.lastID++
	id := strconv.FormatInt(q.lastID, 10)
	q.byID[id] = make(chan jsonrpc.Message, 1)
	return id, q.byID[id]
}

// anyOpen returns a channel that is closed if, or when, a question is open.
func (q *openQuestions) anyOpen() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.byID) > 0 {
		open := make(chan struct{})
		close(open)
		return open
	}
	if q.opened == nil {
		q.opened = make(chan struct{})
	}
	return q.opened
}

// forget returns where the answer to a question was awaited, or nil if it no longer was.
func (q *openQuestions) forget(id string) (answer chan jsonrpc.Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	answer = q.byID[id]
	delete(q.byID, id)
	return answer
}

// answered takes a client's response, even one that made a string of our id.
func (q *openQuestions) answered(m jsonrpc.Message) {
	if answer := q.forget(strings.Trim(string(m.ID), `"`)); answer != nil {
		answer <- m
	}
}

// maxShown is the most characters of a call's arguments that a person is shown.
const maxShown = 4000

// approver returns a callback that asks a client's user whether a tool may run,
// and gives them as long as its server's own questions do.
func approver(e *endpoint, ask asker) func(context.Context, messages.Approval) (bool, error) {
	return func(ctx context.Context, a messages.Approval) (bool, error) {
		var timeout time.Duration
		if cfg := e.view.Config(); cfg != nil {
			if i := slices.IndexFunc(cfg.Servers, func(s config.Server) bool { return s.Name == a.Tool.Server }); i >= 0 {
				timeout = cfg.Servers[i].Elicitation.Timeout
			}
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		result, err := ask(ctx, approvalForm(a))
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("no answer within %v", timeout)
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
