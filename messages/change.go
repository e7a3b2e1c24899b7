package messages

import "encoding/json"

// A ToolChange is a tool of an untrusted server that is withheld because its
// definition is not the one that was pinned.
type ToolChange struct {
	// Tool is the server's own name for the tool.
	Tool string `json:"tool"`
	// Before is the pinned definition. It is empty for a tool that is new.
	Before json.RawMessage `json:"before,omitempty"`
	// After is the definition that the server lists now.
	After json.RawMessage `json:"after"`
}
