package jsonrpc

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	fastjson "github.com/segmentio/encoding/json"
)

// Quote returns s as a JSON string. Invalid UTF-8 becomes U+FFFD.
func Quote(s string) json.RawMessage { return AppendQuote(make([]byte, 0, len(s)+2), s) }

// AppendQuote appends what [Quote] returns.
func AppendQuote(dst []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return fastjson.AppendEscape(dst, s, 0)
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}

// String decodes a valid value, and reports whether it is a string.
func String(raw json.RawMessage) (string, bool) {
	text, ok := unquote(raw)
	return string(text), ok
}

// GetString returns the string that a valid object has for key, or "".
func GetString(object []byte, key string) string {
	s, _ := String(Get(object, key))
	return s
}

// unquote decodes a string, and copies it only if it must.
func unquote(raw []byte) ([]byte, bool) {
	if len(raw) < 2 || raw[0] != '"' || raw[len(raw)-1] != '"' {
		return nil, false
	}
	text := raw[1 : len(raw)-1]
	if bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return text, true
	}
	var decoded string
	err := json.Unmarshal(raw, &decoded)
	return []byte(decoded), err == nil
}

// intern converts text, without allocating for the words that every call has.
func intern(text []byte) string {
	for _, word := range &commonWords {
		if string(text) == word {
			return word
		}
	}
	return string(text)
}

var commonWords = [...]string{
	"tools/call", "name", "arguments", "_meta", "progressToken",
	"content", "isError", "resultType", "structuredContent",
	"notifications/progress", "progress", "total", "message",
	"io.modelcontextprotocol/protocolVersion",
	"io.modelcontextprotocol/clientCapabilities",
	"io.modelcontextprotocol/clientInfo",
}
