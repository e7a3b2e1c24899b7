package actors

import (
	"encoding/json"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func invalidRequest(server, cause string) error {
	return failure.NotSent(messages.InvalidRequest, server, cause, "Correct the request.")
}

func checkMethod(call *backend.Call) error {
	req := &call.Request
	switch req.Method {
	case messages.CallTool, messages.GetPrompt:
	case messages.ReadResource, messages.Complete:
		if req.Server == "" {
			return invalidRequest("", fmt.Sprintf("%s needs the name of a server", req.Method))
		}
	default:
		if !call.Open || req.Server == "" {
			return invalidRequest(req.Server, fmt.Sprintf("%q is not a method that can be relayed", req.Method))
		}
	}
	return nil
}

// checkJSON makes sure that nothing but valid objects, within the entry's limits, is
// spliced into a message.
func checkJSON(req *messages.Request, entry *config.Server) error {
	size := len(req.Name)
	for _, part := range [...]struct {
		name string
		raw  *json.RawMessage
	}{{"arguments", &req.Arguments}, {"_meta", &req.Meta}, {"extra parameters", &req.Extra}, {"capabilities", &req.Caller.Capabilities}} {
		if jsonrpc.IsNull(*part.raw) {
			*part.raw = nil
			continue
		}
		size += len(*part.raw)
		if size > entry.Policy.MaxMessageBytes {
			return invalidRequest(entry.Name, fmt.Sprintf("the request is larger than max_message_bytes (%d)", entry.Policy.MaxMessageBytes))
		}
		if err := jsonrpc.Validate(*part.raw, entry.Policy.MaxDepth); err != nil {
			return invalidRequest(entry.Name, fmt.Sprintf("the %s: %v", part.name, err))
		}
		if !jsonrpc.IsObject(*part.raw) {
			return invalidRequest(entry.Name, fmt.Sprintf("the %s must be a JSON object", part.name))
		}
	}
	return nil
}
