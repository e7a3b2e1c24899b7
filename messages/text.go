package messages

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// Text joins, with line breaks, the text of a tool's content, a resource's
// contents or a prompt's messages. Other kinds of block are left out.
func (r Result) Text() string {
	var blocks []json.RawMessage
	for _, key := range []string{"content", "contents"} {
		if value := first(r.Raw, key); jsonrpc.IsArray(value) {
			blocks = slices.AppendSeq(blocks, jsonrpc.Elements(value))
		} else {
			blocks = append(blocks, value)
		}
	}
	for message := range jsonrpc.Elements(first(r.Raw, "messages")) {
		blocks = append(blocks, first(message, "content"))
	}
	var parts []string
	for _, block := range blocks {
		if embedded := first(block, "resource"); jsonrpc.IsObject(embedded) {
			block = embedded
		}
		// Sloppy servers send bare text for a block.
		if jsonrpc.IsObject(block) {
			block = first(block, "text")
		}
		if text, ok := unquote(block); ok {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n")
}

// first returns the first value that an object has for key, or nil.
func first(object json.RawMessage, key string) json.RawMessage {
	for name, value := range jsonrpc.Members(object) {
		if name == key {
			return value
		}
	}
	return nil
}

var escapes = lazy.Regexp(`(\\u[[:xdigit:]]{4}|\\.)+`)

// unquote decodes a string, and keeps the bytes in it that are not UTF-8.
func unquote(raw json.RawMessage) (string, bool) {
	text, ok := jsonrpc.String(raw)
	if !ok || utf8.Valid(raw) {
		return text, ok
	}
	return escapes().ReplaceAllStringFunc(string(raw[1:len(raw)-1]), func(run string) string {
		decoded, _ := jsonrpc.String([]byte(`"` + run + `"`))
		return decoded
	}), true
}
