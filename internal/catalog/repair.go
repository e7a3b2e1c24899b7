package catalog

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema"
)

// The TypeScript and Go SDKs reject a whole list for one mistyped field, which
// behind a gateway would hide the tools of every server. The rules here are the
// union of what those two demand, and no stricter.
//
// Each function takes a valid JSON value and returns it as it is, a repaired
// copy, or nil to have it removed.

func toolRepairer(modern bool) repairFunc {
	return func(it item) (json.RawMessage, []string) {
		return repairItem(it.raw, "inputSchema", json.RawMessage(schema.EmptyObject), func(key string, v json.RawMessage) json.RawMessage {
			switch key {
			case "inputSchema":
				return repairInputSchema(v)
			case "outputSchema":
				return repairOutputSchema(v, modern)
			case "annotations":
				return jsonrpc.MapMembers(v, repairToolAnnotation)
			case "execution":
				return jsonrpc.MapMembers(v, func(key string, v json.RawMessage) json.RawMessage {
					return keepIf(v, key != "taskSupport" || isOneOf(v, "required", "optional", "forbidden"))
				})
			}
			return repairCommon(key, v)
		})
	}
}

func repairPrompt(it item) (json.RawMessage, []string) {
	return repairItem(it.raw, "name", jsonrpc.Quote(it.id), func(key string, v json.RawMessage) json.RawMessage {
		if key == "arguments" {
			return jsonrpc.MapElements(v, repairPromptArgument)
		}
		return repairCommon(key, v)
	})
}

func repairResource(it item) (json.RawMessage, []string) {
	return repairItem(it.raw, "name", jsonrpc.Quote(it.id), func(key string, v json.RawMessage) json.RawMessage {
		switch key {
		case "uri", "uriTemplate", "mimeType":
			return keepIf(v, isString(v))
		case "size":
			_, err := strconv.ParseInt(string(v), 10, 64)
			return keepIf(v, err == nil)
		case "annotations":
			return jsonrpc.MapMembers(v, repairResourceAnnotation)
		}
		return repairCommon(key, v)
	})
}

// repairItem applies repair to each field, and supplies a required one if it is then
// missing. It also returns the keys of the fields that changed.
func repairItem(raw json.RawMessage, required string, fallback json.RawMessage, repair func(string, json.RawMessage) json.RawMessage) (json.RawMessage, []string) {
	var changed []string
	note := func(key string) {
		if !slices.Contains(changed, key) {
			changed = append(changed, key)
		}
	}
	present := false
	raw = jsonrpc.MapMembers(raw, func(key string, v json.RawMessage) json.RawMessage {
		repaired := repair(key, v)
		if !same(repaired, v) {
			note(key)
		}
		present = present || key == required && repaired != nil
		return repaired
	})
	if !present {
		note(required)
		raw = jsonrpc.Set(raw, required, fallback)
	}
	return raw, changed
}

func repairCommon(key string, v json.RawMessage) json.RawMessage {
	switch key {
	case "name", "title", "description":
		return keepIf(v, isString(v))
	case "_meta":
		return keepIf(v, jsonrpc.IsObject(v))
	case "icons":
		return jsonrpc.MapElements(v, repairIcon)
	}
	return v
}

func repairIcon(icon json.RawMessage) json.RawMessage {
	if !jsonrpc.IsObject(icon) || !isString(jsonrpc.Get(icon, "src")) {
		return nil
	}
	return jsonrpc.MapMembers(icon, func(key string, v json.RawMessage) json.RawMessage {
		switch key {
		case "src", "mimeType":
			return keepIf(v, isString(v))
		case "sizes":
			return onlyStrings(v)
		case "theme":
			return keepIf(v, isOneOf(v, "light", "dark"))
		}
		return v
	})
}

func repairToolAnnotation(key string, v json.RawMessage) json.RawMessage {
	switch key {
	case "title":
		return keepIf(v, isString(v))
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint":
		return keepIf(v, isBool(v))
	}
	return v
}

func repairResourceAnnotation(key string, v json.RawMessage) json.RawMessage {
	switch key {
	case "audience":
		return jsonrpc.MapElements(v, func(role json.RawMessage) json.RawMessage {
			return keepIf(role, isOneOf(role, "user", "assistant"))
		})
	case "priority":
		priority, err := strconv.ParseFloat(string(v), 64)
		return keepIf(v, err == nil && 0 <= priority && priority <= 1)
	case "lastModified":
		s, _ := jsonrpc.String(v)
		_, err := time.Parse(time.RFC3339, s)
		return keepIf(v, err == nil)
	}
	return v
}

func repairPromptArgument(argument json.RawMessage) json.RawMessage {
	if !jsonrpc.IsObject(argument) || !isString(jsonrpc.Get(argument, "name")) {
		return nil
	}
	return jsonrpc.MapMembers(argument, func(key string, v json.RawMessage) json.RawMessage {
		switch key {
		case "name", "title", "description":
			return keepIf(v, isString(v))
		case "required":
			return keepIf(v, isBool(v))
		}
		return v
	})
}

func repairInputSchema(root json.RawMessage) json.RawMessage {
	if encoded, ok := jsonrpc.String(root); ok {
		root = jsonrpc.ValidObject([]byte(encoded))
		// Items are framed by line, and a string may have held line breaks.
		jsonrpc.Flatten(root)
	}
	if !jsonrpc.IsObject(root) || jsonrpc.IsEmpty(root) {
		return json.RawMessage(schema.EmptyObject)
	}
	// Arguments are always an object, whatever the schema says.
	if jsonrpc.GetString(root, "type") != "object" {
		root = jsonrpc.Set(root, "type", json.RawMessage(`"object"`))
	}
	return jsonrpc.MapMembers(root, repairRootKeyword)
}

func repairRootKeyword(key string, v json.RawMessage) json.RawMessage {
	switch key {
	case "$schema":
		return keepIf(v, isString(v))
	case "required":
		return onlyStrings(v)
	case "properties":
		return jsonrpc.MapMembers(v, func(_ string, property json.RawMessage) json.RawMessage { return repairProperty(property) })
	}
	return v
}

// repairProperty spells a property's schema as an object. True and false are valid
// JSON Schema, but the TypeScript SDK refuses them here.
func repairProperty(v json.RawMessage) json.RawMessage {
	switch {
	case jsonrpc.IsObject(v):
		return v
	case string(v) == "false":
		return json.RawMessage(`{"not":{}}`)
	case schema.IsTypeName(v):
		return json.RawMessage(`{"type":` + string(v) + `}`)
	}
	return json.RawMessage(`{}`)
}

func onlyStrings(array json.RawMessage) json.RawMessage {
	return jsonrpc.MapElements(array, func(v json.RawMessage) json.RawMessage { return keepIf(v, isString(v)) })
}

func keepIf(v json.RawMessage, ok bool) json.RawMessage {
	if !ok {
		return nil
	}
	return v
}

func isString(v []byte) bool { return schema.TypeOf(v) == "string" }
func isBool(v []byte) bool   { return schema.TypeOf(v) == "boolean" }
func isTrue(v []byte) bool   { return string(v) == "true" }

func isOneOf(v json.RawMessage, choices ...string) bool {
	s, ok := jsonrpc.String(v)
	return ok && slices.Contains(choices, s)
}
