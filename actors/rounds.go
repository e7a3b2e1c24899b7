package actors

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A course is what a request keeps through all its rounds and routes.
type course struct {
	// began is where the present round's timeout counts from.
	began time.Time
	// acted is set once a round that may have had an effect has been answered.
	acted bool
}

// qualify takes back an error's word that a retry is safe, if that holds only for
// the last round.
func (c *course) qualify(err error) error {
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || !c.acted || !e.RetrySafe {
		return err
	}
	own := *e
	own.RetrySafe, own.Cause, own.Next = false, "after it had asked for input: "+e.Cause, checkBeforeRetry
	return &own
}

func questionIn(input json.RawMessage) (method string, params json.RawMessage) {
	method = jsonrpc.GetString(input, "method")
	if params = jsonrpc.Get(input, "params"); !jsonrpc.IsObject(params) {
		params = []byte("{}")
	}
	return method, params
}

// ownsRoots reports whether the server asks for roots that the entry sets, and
// that a caller therefore may not answer.
func (c *call) ownsRoots(inputs json.RawMessage) bool {
	for _, input := range jsonrpc.Members(inputs) {
		if method, _ := questionIn(input); method == messages.ListRoots && len(c.entry.Roots) > 0 {
			return true
		}
	}
	return false
}

// gather answers each input request. It returns nil when there are none.
func (c *call) gather(inputs json.RawMessage) (json.RawMessage, error) {
	var answers json.RawMessage
	for key, input := range jsonrpc.Members(inputs) {
		method, params := questionIn(input)
		answer, err := c.ask(c.ctx, method, params)
		switch {
		case c.ctx.Err() != nil:
			return nil, failure.Cancelled(c.ctx, c.to.name, c.harmless)
		case err != nil:
			return nil, c.refusedInput(method, err)
		case answers == nil:
			answers = []byte("{}")
		}
		answers = jsonrpc.Set(answers, key, answer)
	}
	return answers, nil
}

// handOver returns an input_required result whose questions are within the
// entry's limits, for the caller to answer.
func (c *call) handOver(result messages.Result, inputs json.RawMessage) (messages.Result, error) {
	admitted := inputs
	for key, input := range jsonrpc.Members(inputs) {
		method, params := questionIn(input)
		limited, err := c.to.questions.Admit(c.entry, messages.Question{Server: c.to.name, Method: method, Params: params})
		if err != nil {
			return messages.Result{}, c.refusedInput(method, err)
		}
		if string(limited) != string(params) {
			admitted = jsonrpc.Set(admitted, key, jsonrpc.Set(input, "params", limited))
			result.Raw = jsonrpc.Set(result.Raw, "inputRequests", admitted)
		}
	}
	return result, nil
}

func (c *call) refusedInput(method string, err error) error {
	return unfinished(c.to.name, messages.Unsupported, c.to.redact(fmt.Sprintf("it needs an answer to %q, which was refused: %v", method, err)))
}
