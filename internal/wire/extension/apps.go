package extension

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// ViewScheme begins the URI of every view.
const ViewScheme = "ui://"

// flatViewKey is the older key of a view, which servers still send beside the newer.
const flatViewKey = "ui/resourceUri"

// View returns the URI of the view that a tool or a result names in its _meta, or "".
func View(meta json.RawMessage) string {
	return cmp.Or(jsonrpc.GetString(jsonrpc.Get(meta, "ui"), "resourceUri"), jsonrpc.GetString(meta, flatViewKey))
}

// RenameView returns a tool or a result with its view's URI changed. If there is no change, it
// returns the object itself.
func RenameView(object json.RawMessage, rename func(uri string) string) json.RawMessage {
	renamed := func(object json.RawMessage, key string) json.RawMessage {
		if uri := jsonrpc.GetString(object, key); uri != "" && rename(uri) != uri {
			return jsonrpc.Set(object, key, jsonrpc.Quote(rename(uri)))
		}
		return object
	}
	old := jsonrpc.Get(object, "_meta")
	meta := renamed(old, flatViewKey)
	if ui := jsonrpc.Get(meta, "ui"); !bytes.Equal(renamed(ui, "resourceUri"), ui) {
		meta = jsonrpc.Set(meta, "ui", renamed(ui, "resourceUri"))
	}
	if bytes.Equal(meta, old) {
		return object
	}
	return jsonrpc.Set(object, "_meta", meta)
}

// VisibleTo reports whether a tool with that _meta is for an audience: "model" or "app".
func VisibleTo(meta json.RawMessage, audience string) bool {
	visibility := jsonrpc.Get(jsonrpc.Get(meta, "ui"), "visibility")
	for element := range jsonrpc.Elements(visibility) {
		if text, _ := jsonrpc.String(element); text == audience {
			return true
		}
	}
	return !jsonrpc.IsArray(visibility)
}
