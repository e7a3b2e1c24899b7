package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/search"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// serveCall calls a tool or gets a prompt.
func serveCall(r *request) reply {
	var req messages.Request
	if refusal := r.parseParams(&req, "name"); !refusal.none() {
		return refusal
	}
	e := r.client.endpoint
	if e.search && req.Method == messages.CallTool {
		if answer := serveSearchTool(r, &req); !answer.none() {
			return answer
		}
	}
	if refusal := resolveAppName(r, &req); !refusal.none() {
		return refusal
	}
	res, err := r.relay(&req)
	if err != nil {
		return r.failed(err)
	}
	return reply{result: present(r, req.Method, req.Name, res)}
}

// present returns the result of a tool or a prompt as the request's client needs it.
func present(r *request, method messages.Method, name string, res messages.Result) json.RawMessage {
	if res.Modern && !r.modern && method == messages.CallTool {
		res.Raw = legacyResult(res.Raw, r.client.listing().tools()[name])
	}
	// A search is many times faster if its first byte is rare in text. JSON may escape a slash.
	if r.client.endpoint.merged() && (bytes.Contains(res.Raw, []byte(`_link"`)) || bytes.Contains(res.Raw, []byte(`"ui:`))) {
		return rewriteLinks(res, r.client.listing().uris())
	}
	return res.Raw
}

// serveSearchTool answers a call of search.SearchTool or search.DescribeTool. For
// search.CallTool it replaces req with the call inside, and returns no reply.
func serveSearchTool(r *request, req *messages.Request) reply {
	var text string
	var err error
	switch req.Name {
	case search.SearchTool:
		text, err = r.awaitListing().index().Search(req.Arguments)
	case search.DescribeTool:
		text, err = r.awaitListing().index().Describe(req.Arguments)
	case search.CallTool:
		req.Name, req.Arguments, err = search.Unwrap(req.Arguments)
		if err == nil && isAppOnly(r, req) {
			err = fmt.Errorf("there is no tool %.200q for a model", req.Name)
		}
		if err == nil {
			r.wrapped = true
			return reply{}
		}
	default:
		return reply{}
	}
	if err != nil {
		return toolError(err)
	}
	return reply{result: fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, jsonrpc.Quote(text))}
}

// serveComplete sends a completion to the server that owns its prompt or template.
func serveComplete(r *request) reply {
	var req messages.Request
	if refusal := r.parseParams(&req, "name"); !refusal.none() {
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
		prompt := r.client.listing().prompts()[name]
		if prompt == nil {
			prompt = r.awaitListing().prompts()[name]
		}
		if prompt == nil {
			return invalidParams("there is no prompt %.200q", name)
		}
		req.Server, ref = prompt.Server, jsonrpc.Set(ref, "name", jsonrpc.Quote(prompt.Original))
	default:
		server, own, refusal := locate(r, jsonrpc.GetString(ref, "uri"))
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

func serveList(r *request, kind listKind) reply {
	if jsonrpc.GetString(r.params, "cursor") != "" {
		return invalidParams("the cursor is not ours: every list is one page")
	}
	l := r.awaitListing()
	if !r.modern {
		r.client.notifier.markSeen(l, kind)
	}
	return reply{result: l.list(kind, audience{r.modern, kind == toolList && extension.Declares(r.state.capabilities, extension.Apps)}).result}
}
