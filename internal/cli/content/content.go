// Package content takes a result apart for a person or a pipe. Text stays exactly
// as the server wrote it.
package content

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A Block is one piece of a result.
type Block struct {
	// Role is the speaker of a prompt's message.
	Role string

	kind, uri, mimeType string
	// body is text, or base64 when binary is set.
	body            string
	hasBody, binary bool
}

// OfTool returns the content of a tool's result.
func OfTool(result json.RawMessage) []Block { return blocks(result, "content") }

// OfResource returns the contents of a resource.
func OfResource(result json.RawMessage) []Block { return blocks(result, "contents") }

// OfPrompt returns the messages of a prompt.
func OfPrompt(result json.RawMessage) []Block {
	var all []Block
	for message := range jsonrpc.Elements(jsonrpc.Get(result, "messages")) {
		for _, b := range blocks(message, "content") {
			b.Role = jsonrpc.GetString(message, "role")
			all = append(all, b)
		}
	}
	return all
}

// blocks takes a list, one block, or the bare text that sloppy servers send.
func blocks(object json.RawMessage, key string) []Block {
	list := jsonrpc.Get(object, key)
	if _, isText := jsonrpc.String(list); isText || jsonrpc.IsObject(list) {
		return []Block{parse(list)}
	}
	var all []Block
	for raw := range jsonrpc.Elements(list) {
		all = append(all, parse(raw))
	}
	return all
}

func parse(raw json.RawMessage) Block {
	if text, bare := jsonrpc.String(raw); bare {
		return Block{kind: "text", body: text, hasBody: true}
	}
	b := Block{kind: cmp.Or(jsonrpc.GetString(raw, "type"), "resource")}
	if embedded := jsonrpc.Get(raw, "resource"); embedded != nil {
		raw = embedded
	}
	b.uri, b.mimeType = jsonrpc.GetString(raw, "uri"), jsonrpc.GetString(raw, "mimeType")
	for _, key := range []string{"text", "blob", "data"} {
		if body, ok := jsonrpc.String(jsonrpc.Get(raw, key)); ok {
			b.body, b.hasBody, b.binary = body, true, key != "text"
			break
		}
	}
	return b
}

// Binary reports whether the block holds bytes that are not text.
func (b Block) Binary() bool { return b.binary }

// Bytes returns the block's text, or its decoded data.
func (b Block) Bytes() ([]byte, error) {
	if !b.binary {
		return []byte(b.body), nil
	}
	// Servers vary in padding, line breaks and alphabet.
	data, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("=", "", " ", "", "-", "+", "_", "/").Replace(b.body))
	if err != nil {
		return nil, fmt.Errorf("the server's data is not base64: %w", err)
	}
	return data, nil
}

// String returns the block's text, or a note such as "[image: image/png, 120 bytes]".
func (b Block) String() string {
	if b.hasBody && !b.binary {
		return b.body
	}
	var facts []string
	for _, fact := range []string{b.uri, b.mimeType} {
		if fact != "" {
			facts = append(facts, fact)
		}
	}
	if data, err := b.Bytes(); err != nil {
		facts = append(facts, "not base64")
	} else if b.binary {
		facts = append(facts, fmt.Sprintf("%d bytes", len(data)))
	}
	if facts == nil {
		return "[" + b.kind + "]"
	}
	return "[" + b.kind + ": " + strings.Join(facts, ", ") + "]"
}
