package questions

import (
	"encoding/json"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// Advertised returns the clientCapabilities for an entry: what it allows and
// somebody can answer. Roots are declared too when the entry has its own.
func Advertised(s *config.Server, canElicit, canSample bool) json.RawMessage {
	var members []string
	if canElicit && !s.Elicitation.Disabled {
		members = append(members, `"elicitation":{"form":{}}`)
	}
	if len(s.Roots) > 0 {
		members = append(members, `"roots":{}`)
	}
	switch {
	case !canSample || !maySample(s):
	case mayUseTools(s):
		members = append(members, `"sampling":{"tools":{}}`)
	default:
		members = append(members, `"sampling":{}`)
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// Relayed returns what [Advertised] did, with what only a gateway's clients can take up: URLs to open.
func Relayed(advertised json.RawMessage) json.RawMessage {
	if jsonrpc.Get(advertised, "elicitation") == nil {
		return advertised
	}
	return jsonrpc.Set(advertised, "elicitation", []byte(`{"form":{},"url":{}}`))
}

// Narrow returns a caller's clientCapabilities, which must be valid JSON or empty,
// less what the entry forbids or we cannot relay, and with the roots that the entry sets.
// Tasks are declared only on the requests that may become one.
// When there is nothing to change it returns caller itself, and does not allocate.
func Narrow(s *config.Server, caller json.RawMessage) json.RawMessage {
	caller = without(caller, "tasks")
	caller = extension.Keep(caller, func(id string) bool { return id != extension.Tasks && id != extension.Files })
	if len(s.Roots) > 0 {
		caller = jsonrpc.Set(caller, "roots", []byte("{}"))
	}
	if s.Elicitation.Disabled {
		caller = without(caller, "elicitation")
	}
	switch {
	case !maySample(s):
		return without(caller, "sampling")
	case !mayUseTools(s):
		return withoutInner(caller, "sampling", "tools")
	}
	return caller
}

func maySample(s *config.Server) bool   { return s.Sampling.Enabled.Or(!s.Untrusted) }
func mayUseTools(s *config.Server) bool { return s.Sampling.MaxToolRounds > 0 }

func without(object json.RawMessage, key string) json.RawMessage {
	if jsonrpc.Get(object, key) == nil {
		return object
	}
	return jsonrpc.Set(object, key, nil)
}

func withoutInner(object json.RawMessage, outer, key string) json.RawMessage {
	inner := jsonrpc.Get(object, outer)
	if jsonrpc.Get(inner, key) == nil {
		return object
	}
	return jsonrpc.Set(object, outer, jsonrpc.Set(inner, key, nil))
}
