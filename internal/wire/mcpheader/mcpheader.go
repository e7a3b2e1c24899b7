// Package mcpheader holds the HTTP headers of MCP, and the rules by which
// revision 2026-07-28 mirrors parts of a request into them.
package mcpheader

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"
)

// The headers, in canonical form.
const (
	ProtocolVersion = "Mcp-Protocol-Version"
	SessionID       = "Mcp-Session-Id"
	LastEventID     = "Last-Event-Id"
	Method          = "Mcp-Method"
	Name            = "Mcp-Name"
	ParamPrefix     = "Mcp-Param-"
)

const encodedPrefix, encodedSuffix = "=?base64?", "?="

// NameKey returns the parameter of method that [Name] mirrors, or "".
func NameKey(method string) string {
	switch method {
	case "tools/call", "prompts/get":
		return "name"
	case "resources/read":
		return "uri"
	case "tasks/get", "tasks/update", "tasks/cancel", "tasks/result":
		return "taskId"
	default:
		return ""
	}
}

// Encode returns value in the form that a header carries unchanged.
func Encode(value string) string {
	_, looksEncoded := payload(value)
	if !looksEncoded && printable(value) && strings.Trim(value, " ") == value {
		return value
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(value)) + encodedSuffix
}

// Decode reverses [Encode].
func Decode(header string) (string, error) {
	text, encoded := payload(header)
	if !encoded {
		if !printable(strings.ReplaceAll(header, "\t", " ")) {
			return "", errors.New("the value is not printable ASCII")
		}
		return header, nil
	}
	value, err := base64.StdEncoding.DecodeString(text)
	if err != nil || !utf8.Valid(value) {
		return "", errors.New("the value is not UTF-8 in base64")
	}
	return string(value), nil
}

func payload(header string) (string, bool) {
	text, ok := strings.CutPrefix(header, encodedPrefix)
	if !ok {
		return "", false
	}
	return strings.CutSuffix(text, encodedSuffix)
}

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}
