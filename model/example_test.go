package model_test

import (
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

// A host offers a tool to its model, passes on the model's call, and reports back.
func Example() {
	// Tools come from a System's catalog.
	tool := messages.Tool{
		Name:        "mcp__crm__search",
		Description: "Finds customers.",
		InputSchema: []byte(`{"type":"object","properties":{"$top":{"type":["integer","null"]}}}`),
	}
	fmt.Printf("%s\n", model.Anthropic([]messages.Tool{tool}))

	// The model uses the names that it was shown.
	fmt.Printf("%s\n", model.Arguments(tool, []byte(`{"_top":1}`)))

	// A result, or an error, comes from the System's Call.
	result := messages.Result{Raw: []byte(`{"content":[{"type":"text","text":"1 match"}],"structuredContent":{"id":7}}`)}
	fmt.Println(model.Renderer{}.Render(nil, result, nil))

	// Output:
	// [{"name":"mcp__crm__search","description":"Finds customers.","input_schema":{"type":"object","properties":{"_top":{"type":"integer","nullable":true}},"required":[]}}]
	// {"$top":1}
	// {"result":"1 match","structuredContent":{"id":7}}
}
