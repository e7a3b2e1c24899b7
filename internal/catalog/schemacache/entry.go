package schemacache

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// An entry is the format of a file.
type entry struct {
	Revision     string        `json:"revision"`
	Info         verbatim      `json:"info,omitempty"`
	Capabilities verbatim      `json:"capabilities,omitempty"`
	Instructions string        `json:"instructions,omitempty"`
	Tools        []verbatim    `json:"tools,omitempty"`
	Prompts      []verbatim    `json:"prompts,omitempty"`
	Resources    []verbatim    `json:"resources,omitempty"`
	Templates    []verbatim    `json:"templates,omitempty"`
	TTL          time.Duration `json:"ttlNs,omitempty"`
	Private      bool          `json:"private,omitempty"`
}

// verbatim is JSON stored inside a string. Stored as itself it would lose its
// spacing, and a cached listing would then differ from the same one live.
type verbatim []byte

func (v verbatim) MarshalText() ([]byte, error) { return v, nil }

func (v *verbatim) UnmarshalText(text []byte) error {
	if jsonrpc.Validate(text, 0) != nil {
		return errors.New("an item is not JSON")
	}
	*v = slices.Clone(text)
	return nil
}

func entryOf(r catalog.Raw) entry {
	return entry{
		Revision: r.Revision, Instructions: r.Instructions, TTL: r.TTL, Private: r.Private,
		Info: verbatim(r.Info), Capabilities: verbatim(r.Capabilities),
		Tools: convert[verbatim](r.Tools), Prompts: convert[verbatim](r.Prompts),
		Resources: convert[verbatim](r.Resources), Templates: convert[verbatim](r.Templates),
	}
}

func (e *entry) raw() catalog.Raw {
	return catalog.Raw{
		Revision: e.Revision, Instructions: e.Instructions, TTL: e.TTL, Private: e.Private,
		Info: json.RawMessage(e.Info), Capabilities: json.RawMessage(e.Capabilities),
		Tools: convert[json.RawMessage](e.Tools), Prompts: convert[json.RawMessage](e.Prompts),
		Resources: convert[json.RawMessage](e.Resources), Templates: convert[json.RawMessage](e.Templates),
	}
}

func convert[To, From ~[]byte](items []From) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = To(item)
	}
	return out
}

func holdsSecret(raw catalog.Raw, r *redact.Redactor) bool {
	items := slices.Concat([]json.RawMessage{raw.Info, raw.Capabilities}, raw.Tools, raw.Prompts, raw.Resources, raw.Templates)
	return r.Contains(raw.Revision) || r.Contains(raw.Instructions) || slices.ContainsFunc(items, r.ContainsJSON)
}
