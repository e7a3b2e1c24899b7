package messages

import (
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// ToolResult returns a tool's result as the go-sdk's type. That holds the numbers in structured
// content as float64, and refuses a block of a type that it does not know.
func (r Result) ToolResult() (*mcp.CallToolResult, error) {
	var result mcp.CallToolResult
	if err := json.Unmarshal(r.Raw, &result); err != nil {
		return nil, fmt.Errorf("server %q: decoding the result: %w", r.Server, err)
	}
	return &result, nil
}

// Decode stores a tool's structured content in v, as [json.Unmarshal] does. It fails if
// there is none, or if the tool says that it failed.
func (r Result) Decode(v any) error {
	structured := first(r.Raw, "structuredContent")
	switch {
	case r.IsError:
		return fmt.Errorf("server %q: the tool failed: %.500q", r.Server, r.Text())
	case jsonrpc.IsNull(structured):
		return fmt.Errorf("server %q: the result has no structured content", r.Server)
	}
	if err := json.Unmarshal(structured, v); err != nil {
		return fmt.Errorf("server %q: decoding the structured content: %w", r.Server, err)
	}
	return nil
}
