package questions

import (
	"context"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestTypedElicit(t *testing.T) {
	const form = `{"message":"Name?"}`
	const withDefaults = `{"message":"Name?","requestedSchema":{"properties":{"name":{"default":"Bo"},"n":{"default":9007199254740993},"age":{}}}}`
	content := map[string]any{"name": "Ada"}
	for _, c := range []struct {
		params string
		result *mcp.ElicitResult
		want   string
	}{
		{form, &mcp.ElicitResult{Action: "accept", Content: content}, `{"action":"accept","content":{"name":"Ada"}}`},
		{form, &mcp.ElicitResult{Action: "accept"}, `{"action":"accept","content":{}}`},
		{withDefaults, &mcp.ElicitResult{Action: "accept", Content: content}, `{"action":"accept","content":{"n":9007199254740993,"name":"Ada"}}`},
		{withDefaults, &mcp.ElicitResult{Action: "decline"}, declined},
		{form, &mcp.ElicitResult{Action: "cancel", Content: content}, cancelled},
		{form, &mcp.ElicitResult{Action: "yes"}, "of another type"},
		{form, nil, "of another type"},
		{`{"mode":"url"}`, &mcp.ElicitResult{Action: "accept"}, declined},
		{`{"message":1}`, nil, "(code -32602)"},
	} {
		answer := Typed(func(_ context.Context, server string, p *mcp.ElicitParams) (*mcp.ElicitResult, error) {
			if server != "s" || p.Message != "Name?" || p.Mode != "form" {
				t.Errorf("%s asked %+v", server, p)
			}
			return c.result, nil
		}, nil)
		want(t, outcome(answer(t.Context(), question(messages.Elicit, c.params))), c.want)
	}
}

func TestTypedSample(t *testing.T) {
	const params = `{"maxTokens":5,"messages":[{"role":"user","content":{"type":"text","text":"hi"}}]}`
	type result = mcp.CreateMessageWithToolsResult
	for _, c := range []struct {
		params     string
		result     *result
		stopReason string
	}{
		{params, &result{}, "endTurn"},
		{params, &result{Content: []mcp.Content{&mcp.TextContent{Text: "he"}}, StopReason: "maxTokens"}, "maxTokens"},
		{params, &result{Content: []mcp.Content{&mcp.TextContent{}, &mcp.ToolUseContent{ID: "1", Name: "t"}}}, "toolUse"},
		{params, nil, ""},
		{`{"messages":[null]}`, &result{}, ""},
	} {
		answer := Typed(nil, func(_ context.Context, _ string, p *mcp.CreateMessageWithToolsParams) (*result, error) {
			if p.MaxTokens != 5 || len(p.Messages[0].Content) != 1 {
				t.Errorf("asked %+v", p)
			}
			return c.result, nil
		})
		got, err := answer(t.Context(), question(messages.Sample, c.params))
		if (err != nil) != (c.stopReason == "") || jsonrpc.GetString(got, "stopReason") != c.stopReason || err == nil && jsonrpc.GetString(got, "role") != "assistant" {
			t.Errorf("got %s, %v; want the stop reason %q", got, err, c.stopReason)
		}
	}
}

func TestTypedWithoutCallbacks(t *testing.T) {
	for _, method := range []string{messages.Elicit, messages.Sample, messages.ListRoots} {
		want(t, outcome(Typed(nil, nil)(t.Context(), question(method, "{}"))), "(code -1)")
	}
}
