package gateway

import (
	"errors"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// complete sends a completion to the server that owns its prompt or template.
func (r *request) complete() reply {
	var req messages.Request
	if refusal := r.split(&req, "name"); !refusal.none() {
		return refusal
	}
	req.Name = ""
	ref := jsonrpc.Get(req.Extra, "ref")
	switch kind := jsonrpc.GetString(ref, "type"); {
	case kind != "ref/prompt" && kind != "ref/resource":
		return invalidParams(`ref must have the type "ref/prompt" or "ref/resource"`)
	case !r.client.endpoint.merged():
	case kind == "ref/prompt":
		name := jsonrpc.GetString(ref, "name")
		prompt := r.client.endpoint.listing().prompts()[name]
		if prompt == nil {
			prompt = r.settled().prompts()[name]
		}
		if prompt == nil {
			return invalidParams("there is no prompt %.200q", name)
		}
		req.Server, ref = prompt.Server, jsonrpc.Set(ref, "name", jsonrpc.Quote(prompt.Original))
	default:
		server, own, refusal := r.locate(jsonrpc.GetString(ref, "uri"))
		if !refusal.none() {
			refusal.err.Code = jsonrpc.CodeInvalidParams
			return refusal
		}
		req.Server, ref = server, jsonrpc.Set(ref, "uri", jsonrpc.Quote(own))
	}
	req.Extra = jsonrpc.Set(req.Extra, "ref", ref)

	res, err := r.relay(&req)
	switch rpc, _ := errors.AsType[*messages.RPCError](err); {
	case isKind(err, messages.Unsupported), rpc != nil && rpc.Code == jsonrpc.CodeMethodNotFound:
		// We advertise completion for every server, so the method must not fail.
		return success(`{"completion":{"values":[]}}`)
	case err != nil:
		return r.failed(err)
	}
	return reply{result: res.Raw}
}
