// Package model adapts tools and their results for a language model.
//
// [OpenAI] and [Anthropic] format tools for a request, with each schema as
// [Schema] shows it. [Arguments] turns the model's arguments into the server's,
// and a [Renderer] turns the outcome of the call into text. All are views: the
// definitions and results that they are given stay as they are.
package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog/render"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// OpenAI returns the "tools" array of a Chat Completions request.
func OpenAI(tools []messages.Tool, opts ...Option) json.RawMessage {
	return formatTools(`{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`, tools, opts)
}

// Anthropic returns the "tools" array of a Messages request.
func Anthropic(tools []messages.Tool, opts ...Option) json.RawMessage {
	return formatTools(`{"name":%s,"description":%s,"input_schema":%s}`, tools, opts)
}

func formatTools(layout string, tools []messages.Tool, opts []Option) json.RawMessage {
	tools = slices.DeleteFunc(slices.Clone(tools), func(t messages.Tool) bool { return t.AppOnly })
	elements := make([]json.RawMessage, len(tools))
	for i, tool := range tools {
		description := render.Visible(tool.Description)
		if strings.TrimSpace(description) == "" {
			description = fmt.Sprintf("The tool %q of the MCP server %q.", tool.Original, tool.Server)
		}
		elements[i] = fmt.Appendf(nil, layout, jsonrpc.Quote(tool.Name), jsonrpc.Quote(description), Schema(tool.InputSchema, opts...))
	}
	return jsonrpc.Array(elements...)
}
