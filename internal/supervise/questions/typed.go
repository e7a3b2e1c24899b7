package questions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

type (
	elicitFunc = func(ctx context.Context, server string, params *mcp.ElicitParams) (*mcp.ElicitResult, error)
	sampleFunc = func(ctx context.Context, server string, params *mcp.CreateMessageWithToolsParams) (*mcp.CreateMessageWithToolsResult, error)
)

var errNoResult = errors.New("the callback returned neither a result nor an error")

// Typed answers with a host's callbacks, and refuses a question whose callback is
// nil. It declines an elicitation in URL mode.
func Typed(elicit elicitFunc, sample sampleFunc) Answerer {
	return func(ctx context.Context, q messages.Question) (json.RawMessage, error) {
		switch {
		case q.Method == messages.Elicit && elicit != nil:
			return typedElicit(ctx, q, elicit)
		case q.Method == messages.Sample && sample != nil:
			return typedSample(ctx, q, sample)
		}
		return nil, &messages.RPCError{Code: codeRefused, Message: errNobody.Error()}
	}
}

func typedElicit(ctx context.Context, q messages.Question, elicit elicitFunc) (json.RawMessage, error) {
	var params mcp.ElicitParams
	if err := json.Unmarshal(q.Params, &params); err != nil {
		return nil, invalid("the params are not those of %s", messages.Elicit)
	}
	if params.Mode = cmp.Or(params.Mode, "form"); params.Mode != "form" {
		return json.RawMessage(declined), nil
	}
	result, err := elicit(ctx, q.Server, &params)
	switch {
	case err != nil:
		return nil, err
	case result == nil:
		return nil, errNoResult
	case !slices.Contains([]string{"accept", "decline", "cancel"}, result.Action):
		return nil, errors.New("the callback's action is not accept, decline or cancel")
	case result.Action != "accept":
		// What was typed before the user thought better of it stays here.
		return json.Marshal(&mcp.ElicitResult{Meta: result.Meta, Action: result.Action})
	}
	// The SDK's type omits an empty form, which servers take for a missing one.
	accepted := struct {
		*mcp.ElicitResult
		Content map[string]any `json:"content"`
	}{result, formDefaults(q.Params)}
	maps.Copy(accepted.Content, result.Content)
	return json.Marshal(accepted)
}

// formDefaults returns the defaults of a form's fields, which the protocol leaves
// to the client to fill in.
func formDefaults(params json.RawMessage) map[string]any {
	defaults := map[string]any{}
	for name, field := range jsonrpc.Members(jsonrpc.Get(jsonrpc.Get(params, "requestedSchema"), "properties")) {
		if value := jsonrpc.Get(field, "default"); !jsonrpc.IsNull(value) {
			defaults[name] = value
		}
	}
	return defaults
}

func typedSample(ctx context.Context, q messages.Question, sample sampleFunc) (json.RawMessage, error) {
	var params mcp.CreateMessageWithToolsParams
	if err := json.Unmarshal(q.Params, &params); err != nil || slices.Contains(params.Messages, nil) {
		return nil, invalid("the params are not those of %s", messages.Sample)
	}
	result, err := sample(ctx, q.Server, &params)
	switch {
	case err != nil:
		return nil, err
	case result == nil:
		return nil, errNoResult
	}
	reply := *result
	reply.Role = cmp.Or(reply.Role, "assistant")
	if len(reply.Content) == 0 {
		reply.Content = []mcp.Content{&mcp.TextContent{}}
	}
	if slices.ContainsFunc(reply.Content, isToolUse) {
		reply.StopReason = cmp.Or(reply.StopReason, "toolUse")
	}
	reply.StopReason = cmp.Or(reply.StopReason, "endTurn")
	return json.Marshal(&reply)
}

func isToolUse(c mcp.Content) bool {
	_, ok := c.(*mcp.ToolUseContent)
	return ok
}
