package actors

import (
	"context"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type elicitFunc = func(ctx context.Context, server string, params *mcp.ElicitParams) (*mcp.ElicitResult, error)

// withFormDefaults fills the fields that an accepted form leaves out with their
// schema's defaults, which the protocol makes the client's job.
func withFormDefaults(elicit elicitFunc) elicitFunc {
	if elicit == nil {
		return nil
	}
	return func(ctx context.Context, server string, params *mcp.ElicitParams) (*mcp.ElicitResult, error) {
		result, err := elicit(ctx, server, params)
		if err != nil || result == nil || result.Action != "accept" {
			return result, err
		}
		filled := *result
		filled.Content = map[string]any{}
		schema, _ := params.RequestedSchema.(map[string]any)
		fields, _ := schema["properties"].(map[string]any)
		for name, field := range fields {
			if field, _ := field.(map[string]any); field["default"] != nil {
				filled.Content[name] = field["default"]
			}
		}
		maps.Copy(filled.Content, result.Content)
		return &filled, nil
	}
}
