package catalog

import (
	"encoding/json"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Utility is a tool of ours that lets a model use a server's resources or prompts.
type Utility int

// The utilities.
const (
	NotUtility Utility = iota
	ListResources
	ReadResource
	ListPrompts
	GetPrompt
)

var utilities = [...]struct{ name, description, schema string }{
	ListResources: {"list_resources", "List the resources of the MCP server %q.", schema.EmptyObject},
	ReadResource: {
		"read_resource", "Read a resource of the MCP server %q by its URI.",
		`{"type":"object","properties":{"uri":{"type":"string","description":"The URI of the resource."}},"required":["uri"]}`,
	},
	ListPrompts: {"list_prompts", "List the prompts of the MCP server %q.", schema.EmptyObject},
	GetPrompt: {
		"get_prompt", "Get a prompt of the MCP server %q by its name.",
		`{"type":"object","properties":{"name":{"type":"string","description":"The name of the prompt."},` +
			`"arguments":{"type":"object","description":"The prompt's arguments, by name.","additionalProperties":true}},"required":["name"]}`,
	},
}

// String returns the tool's name without a prefix, which is its Original.
func (u Utility) String() string { return utilities[u].name }

func (u Utility) tool(server, name string) messages.Tool {
	description := fmt.Sprintf(utilities[u].description, server)
	input := json.RawMessage(utilities[u].schema)
	return messages.Tool{
		Name: name, Server: server, Original: u.String(), Description: description, InputSchema: input, ReadOnly: true,
		Raw: fmt.Appendf(nil, `{"name":"%s","description":%s,"inputSchema":%s,"annotations":{"readOnlyHint":true}}`,
			u, jsonrpc.Quote(description), input),
	}
}

// offeredUtilities returns those that the entry allows and the server can back.
func offeredUtilities(tools config.Tools, l *Listing) []Utility {
	var offered []Utility
	if !tools.NoResources && l.Can("resources") {
		offered = append(offered, ListResources, ReadResource)
	}
	if !tools.NoPrompts && l.Can("prompts") {
		offered = append(offered, ListPrompts, GetPrompt)
	}
	return offered
}
