package gateway

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// modernReply gives a reply what revision 2026-07-28 requires of it.
func modernReply(method string, r reply) reply {
	if r.err != nil {
		return modernError(r)
	}
	var typed, timed, scoped bool
	cacheable := method == "server/discover" || method == "resources/read" || strings.HasSuffix(method, "/list")
	for key, value := range jsonrpc.Members(r.result) {
		switch key {
		case "resultType":
			typed, cacheable = true, cacheable && string(value) == `"complete"`
		case "ttlMs":
			timed = true
		case "cacheScope":
			scoped = true
		}
	}
	var extraMembers []string
	if !typed {
		extraMembers = append(extraMembers, `"resultType":"complete"`)
	}
	// Any server can change or fail at any time, and tokens see different things.
	if cacheable && !timed {
		extraMembers = append(extraMembers, `"ttlMs":0`)
	}
	if cacheable && !scoped {
		extraMembers = append(extraMembers, `"cacheScope":"private"`)
	}
	r.extraMembers = strings.Join(extraMembers, ",")
	return r
}

func modernError(r reply) reply {
	err := *r.err
	switch code := err.Code; {
	case code == jsonrpc.CodeMethodNotFound:
		r.status = http.StatusNotFound
	case jsonrpc.CodeUnsupportedVersion <= code && code <= jsonrpc.CodeHeaderMismatch:
		r.status = http.StatusBadRequest
	case code == jsonrpc.CodeResourceNotFound:
		err.Code = jsonrpc.CodeInvalidParams
	case -32099 <= code && code < jsonrpc.CodeUnsupportedVersion:
		err.Code = jsonrpc.CodeInternalError // the range is reserved
	}
	r.err = &err
	return r
}

// relayedError returns a server's error without a code that speaks of the hop to
// that server. A client would take it to mean that nothing ran, and send again.
func relayedError(err *messages.RPCError) *messages.RPCError {
	if err.Code != jsonrpc.CodeHeaderMismatch && err.Code != jsonrpc.CodeUnsupportedVersion {
		return err
	}
	return &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: err.Message, Data: err.Data}
}

// urlInputRequired turns the legacy error that sends a user to some URLs into the
// input_required result that replaced it. It returns nil if it cannot.
func urlInputRequired(err *messages.RPCError, capabilities json.RawMessage) json.RawMessage {
	requests, n := []byte("{"), 0
	for params := range jsonrpc.Elements(jsonrpc.Get(err.Data, "elicitations")) {
		q := messages.Question{Method: messages.Elicit, Params: params}
		if checkCapability(capabilities, q) != nil {
			return nil
		}
		n++
		requests = appendInputRequest(requests, strconv.Itoa(n), q)
	}
	if n == 0 {
		return nil
	}
	return fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":%s}}`, requests)
}

func appendInputRequest(open []byte, key string, q messages.Question) []byte {
	params := q.Params
	if jsonrpc.IsNull(params) {
		params = json.RawMessage("{}")
	}
	return appendMember(open, key, fmt.Appendf(nil, `{"method":%s,"params":%s}`, jsonrpc.Quote(q.Method), params))
}

// legacyParams returns a question's params as a legacy client needs them: a URL
// elicitation has an id, which modern servers no longer give it.
func legacyParams(q messages.Question) json.RawMessage {
	if q.Method != messages.Elicit || jsonrpc.GetString(q.Params, "mode") != "url" || jsonrpc.Get(q.Params, "elicitationId") != nil {
		return q.Params
	}
	return jsonrpc.Set(q.Params, "elicitationId", jsonrpc.Quote(rand.Text()))
}

// needsWrapping reports whether a tool's output may be other than an object,
// which legacy clients refuse: some of them along with the whole list.
func needsWrapping(definition json.RawMessage) bool {
	schema := jsonrpc.Get(definition, "outputSchema")
	return !jsonrpc.IsNull(schema) && jsonrpc.GetString(schema, "type") != "object"
}

// legacyDefinition returns a modern tool's definition as a legacy client needs it.
func legacyDefinition(definition json.RawMessage) json.RawMessage {
	if !needsWrapping(definition) {
		return definition
	}
	inner := jsonrpc.Get(definition, "outputSchema")
	outer := []byte(`{"type":"object","required":["result"]`)
	// These only work at the root, where references look for them.
	for _, key := range []string{"$schema", "$defs", "definitions"} {
		if value := jsonrpc.Get(inner, key); value != nil {
			outer, inner = appendMember(outer, key, value), jsonrpc.Set(inner, key, nil)
		}
	}
	return jsonrpc.Set(definition, "outputSchema", fmt.Appendf(outer, `,"properties":{"result":%s}}`, inner))
}

// legacyResult returns a modern tool's result to match legacyDefinition. The
// tool is nil if it is not listed.
func legacyResult(result json.RawMessage, tool *messages.Tool) json.RawMessage {
	content := jsonrpc.Get(result, "structuredContent")
	if content == nil || jsonrpc.IsObject(content) && (tool == nil || !needsWrapping(tool.Raw)) {
		return result
	}
	return jsonrpc.Set(result, "structuredContent", fmt.Appendf(nil, `{"result":%s}`, content))
}
