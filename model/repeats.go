package model

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// repeatsText reports whether structured content says only what the text blocks do.
// It must be an object, so frameworks wrap other values in one with a single member.
func repeatsText(structured, blocks json.RawMessage) bool {
	var texts []string
	for block := range jsonrpc.Elements(blocks) {
		if jsonrpc.GetString(block, "type") == "text" {
			texts = append(texts, jsonrpc.GetString(block, "text"))
		}
	}
	if len(texts) == 0 {
		return false
	}
	isInTexts := func(value any) bool {
		items, isList := value.([]any)
		return slices.ContainsFunc(texts, func(text string) bool { return writtenAs(value, text) }) ||
			isList && slices.EqualFunc(items, texts, writtenAs) || value == strings.Join(texts, "\n")
	}
	whole := decode(structured)
	if wrapper, _ := whole.(map[string]any); len(wrapper) == 1 {
		for key, value := range wrapper {
			switch value.(type) {
			case json.Number, bool, nil:
				// Any other name says what a bare number or flag means.
				if key != "result" {
					continue
				}
			}
			if isInTexts(value) || reflect.DeepEqual(value, decode(blocks)) {
				return true
			}
		}
	}
	return isInTexts(whole)
}

// writtenAs reports whether text is a decoded value, as it is or as JSON.
func writtenAs(value any, text string) bool {
	return value == text || jsonrpc.Validate([]byte(text), 0) == nil && reflect.DeepEqual(decode([]byte(text)), value)
}

// decode reads valid JSON. Numbers stay text, so that big ones which differ are
// not rounded to the same.
func decode(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}
