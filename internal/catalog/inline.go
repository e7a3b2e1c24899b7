package catalog

import (
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// InlineRefs returns copies of the tools whose input schemas have no $ref.
func InlineRefs(tools []messages.Tool) []messages.Tool {
	tools = slices.Clone(tools)
	for i := range tools {
		t := &tools[i]
		if inlined := schema.Inline(t.InputSchema); !same(inlined, t.InputSchema) {
			t.InputSchema, t.Raw = inlined, jsonrpc.Set(t.Raw, "inputSchema", inlined)
		}
	}
	return tools
}
