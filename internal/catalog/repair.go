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
// behind a gateway would cost every server its tools. The rules here are the
// union of what those two demand, and no stricter.
//
// Each function takes a valid JSON value and returns it as it is, a repaired
// copy, or nil to have it removed.

func toolMender(modern bool) mender {
	return func(it item) (json.RawMessage, []string) {
		return mendItem(it.raw, "inputSchema", json.RawMessage(schema.EmptyObject), func(key string, v json.RawMessage) json.RawMessage {
			switch key {
			case "inputSchema":
				return mendInputSchema(v)
			case "outputSchema":
				return mendOutputSchema(v, modern)
			case "annotations":
				return jsonrpc.MapMembers(v, mendToolAnnotation)
			case "execution":
				return jsonrpc.MapMembers(v, func(key string, v json.RawMessage) json.RawMessage {
					return keepIf(v, key != "taskSupport" || isOneOf(v, "required", "optional", "forbidden"))
				})
			}
			return mendCommon(key, v)
		})
	}
}

func mendPrompt(it item) (json.RawMessage, []string) {
	return mendItem(it.raw, "name", jsonrpc.Quote(it.id), func(key string, v json.RawMessage) json.RawMessage {
		if key == "arguments" {
			return jsonrpc.MapElements(v, mendPromptArgument)
		}
		return mendCommon(key, v)
	})
}

func mendResource(it item) (json.RawMessage, []string) {
	return mendItem(it.raw, "name", jsonrpc.Quote(it.id), func(key string, v json.RawMessage) json.RawMessage {
		switch key {
		case "uri", "uriTemplate", "mimeType":
			return keepIf(v, isString(v))
		case "size":
			_, err := strconv.ParseInt(string(v), 10, 64)
			return keepIf(v, err == nil)
		case "annotations":
			return jsonrpc.MapMembers(v, mendResourceAnnotation)
		}
		return mendCommon(key, v)
	})
}

// mendItem applies mend to each field, and supplies a required one if it is then
// missing. It also returns the keys of the fields that changed.
func mendItem(raw json.RawMessage, required string, fallback json.RawMessage, mend func(string, json.RawMessage) json.RawMessage) (json.RawMessage, []string) {
	var changed []string
	note := func(key string) {
		if !slices.Contains(changed, key) {
			changed = append(changed, key)
		}
	}
	present := false
	raw = jsonrpc.MapMembers(raw, func(key string, v json.RawMessage) json.RawMessage {
		mended := mend(key, v)
		if !same(mended, v) {
			note(key)
		}
		present = present || key == required && mended != nil
		return mended
	})
	if !present {
		note(required)
		raw = jsonrpc.Set(raw, required, fallback)
	}
	return raw, changed
}

func mendCommon(key string, v json.RawMessage) json.RawMessage {
	switch key {
	case "name", "title", "description":
		return keepIf(v, isString(v))
	case "_meta":
		return keepIf(v, jsonrpc.IsObject(v))
	case "icons":
		return jsonrpc.MapElements(v, mendIcon)
	}
	return v
}

func mendIcon(icon json.RawMessage) json.RawMessage {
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

func mendToolAnnotation(key string, v json.RawMessage) json.RawMessage {
	switch key {
	case "title":
		return keepIf(v, isString(v))
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint":
		return keepIf(v, isBool(v))
	}
	return v
}

func mendResourceAnnotation(key string, v json.RawMessage) json.RawMessage {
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

func mendPromptArgument(argument json.RawMessage) json.RawMessage {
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

func mendInputSchema(root json.RawMessage) json.RawMessage {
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
	return jsonrpc.MapMembers(root, mendRootKeyword)
}

func mendRootKeyword(key string, v json.RawMessage) json.RawMessage {
	switch key {
	case "$schema":
		return keepIf(v, isString(v))
	case "required":
		return onlyStrings(v)
	case "properties":
		return jsonrpc.MapMembers(v, func(_ string, property json.RawMessage) json.RawMessage { return mendProperty(property) })
	}
	return v
}

// mendProperty spells a property's schema as an object. True and false are valid
// JSON Schema, but the TypeScript SDK refuses them here.
func mendProperty(v json.RawMessage) json.RawMessage {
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
