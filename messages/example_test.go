package messages_test

import (
	"errors"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An error says whether the call may have run.
func Example() {
	// Errors come from a System's Call and Do.
	var err error = &messages.Error{
		Kind: messages.OutcomeUnknown, Server: "mail", Name: "send", Cause: "the process ended with exit status 1",
	}
	if failed, ok := errors.AsType[*messages.Error](err); ok && !failed.RetrySafe {
		fmt.Println(failed)
	}
	// Output: server "mail": "send": outcome unknown: the process ended with exit status 1. It may have taken effect, so a retry is not safe.
}

func ExampleResult_Text() {
	result := messages.Result{Raw: []byte(`{"content":[
		{"type":"text","text":"2 matches"},
		{"type":"image","mimeType":"image/png","data":""},
		{"type":"text","text":"a.txt b.txt"}]}`)}
	fmt.Println(result.Text())
	// Output:
	// 2 matches
	// a.txt b.txt
}
