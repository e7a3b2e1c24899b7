package actors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/jsonrpc"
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

// converse sends a request, and sends it again with the answers for as long as
// the server comes back for input. Each round has its own timeout.
func (v *View) converse(ctx context.Context, r route, req *messages.Request, course *course) (messages.Result, error) {
	for round := 0; ; round++ {
		c, err := v.newCall(ctx, r, req, course.began)
		if err != nil {
			return messages.Result{}, err
		}
		result, err := c.run()
		if err != nil || !result.InputRequired {
			return result, err
		}
		inputs := jsonrpc.Get(result.Raw, "inputRequests")
		if req.Caller.TakesInputRequired && !c.ownsRoots(inputs) {
			return c.handOver(result, inputs)
		}
		if limit := c.entry.Policy.MaxInputRounds; round >= limit {
			return messages.Result{}, unfinished(c.to.name, messages.BadReply, fmt.Sprintf("it asked for input more than max_input_rounds (%d) times", max(limit, 0)))
		}
		answers, err := c.gather(inputs)
		if err != nil {
			return messages.Result{}, err
		}
		course.began, course.acted = time.Now(), course.acted || !c.harmless
		if req.Extra == nil {
			req.Extra = []byte("{}")
		}
		req.Extra = jsonrpc.Set(req.Extra, "inputResponses", answers)
		req.Extra = jsonrpc.Set(req.Extra, "requestState", jsonrpc.Get(result.Raw, "requestState"))
	}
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
