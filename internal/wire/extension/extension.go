// Package extension knows the protocol's extensions: which of them can be relayed, and the
// wire forms of tasks and of Apps.
package extension

import (
	"encoding/json"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// The identifiers of the extensions that need more than passing on.
const (
	Tasks = "io.modelcontextprotocol/tasks"
	Apps  = "io.modelcontextprotocol/ui"
	// Skills and Events run no tools, so they pass where unknown extensions may not.
	Skills = "io.modelcontextprotocol/skills"
	Events = "io.modelcontextprotocol/events"
	// Files would need us to carry its transfers.
	Files = "io.modelcontextprotocol/files"
)

// AppSettings are those of a client that renders Apps.
const AppSettings = `{"mimeTypes":["text/html;profile=mcp-app"]}`

// Declares reports whether a capabilities object has an extension.
func Declares(capabilities json.RawMessage, id string) bool {
	return jsonrpc.IsObject(jsonrpc.Get(jsonrpc.Get(capabilities, "extensions"), id))
}

// With returns capabilities that have an extension with those settings.
func With(capabilities json.RawMessage, id, settings string) json.RawMessage {
	return jsonrpc.Set(capabilities, "extensions", jsonrpc.Set(jsonrpc.Get(capabilities, "extensions"), id, json.RawMessage(settings)))
}

// Keep returns capabilities with only the extensions that keep accepts. If that is all of them,
// it returns capabilities itself.
func Keep(capabilities json.RawMessage, keep func(id string) bool) json.RawMessage {
	for id := range jsonrpc.Members(jsonrpc.Get(capabilities, "extensions")) {
		if !keep(id) {
			capabilities = jsonrpc.Set(capabilities, "extensions", jsonrpc.Set(jsonrpc.Get(capabilities, "extensions"), id, nil))
		}
	}
	return capabilities
}

// ModernOnly reports whether a server's capabilities have an extension that is of no use in a
// legacy revision. Of the protocol's own, only Apps is defined for both eras.
func ModernOnly(capabilities json.RawMessage) bool {
	for id := range jsonrpc.Members(jsonrpc.Get(capabilities, "extensions")) {
		if strings.HasPrefix(id, "io.modelcontextprotocol/") && id != Apps && id != Files {
			return true
		}
	}
	return false
}

// IsStream reports whether a request stays open to carry notifications, and is no work that ends.
func IsStream(method string) bool {
	return method == "subscriptions/listen" || method == "events/stream"
}

// An Exchange takes what an extension sends about one request. Its methods must not block.
type Exchange interface {
	// Task is told that the request has become a task, and then of each sign of its life.
	Task(Task)
	// Notify takes a notification that bears the request's id.
	Notify(method string, params json.RawMessage)
}
