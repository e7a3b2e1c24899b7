package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const (
	methodInitialize = "initialize"
	methodCall       = "tools/call"
	methodListTools  = "tools/list"
	methodListen     = "subscriptions/listen"
	methodCancelled  = "notifications/cancelled"
	toolsChanged     = "notifications/tools/list_changed"

	codeParse             = -32700
	codeInvalidRequest    = -32600
	codeMethodNotFound    = -32601
	codeInvalidParams     = -32602
	codeInternal          = -32603
	codeResourceNotFound  = -32002
	codeHeaderMismatch    = -32020
	codeMissingCapability = -32021
	codeBadRevision       = -32022
)

// A message is one JSON-RPC message with its payloads left as bytes.
type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  json.RawMessage

	params    params
	malformed bool
}

// params holds the members that are read from the params of any method.
type params struct {
	Name, URI, Cursor, Level, Reason, ProtocolVersion, RequestState string

	Arguments, RequestID, Capabilities json.RawMessage
	InputResponses                     map[string]json.RawMessage
	Notifications                      interests
	Argument                           struct{ Name, Value string }
	Meta                               struct {
		ProgressToken json.RawMessage
		Tag           string          `json:"faults/tag"`
		Revision      string          `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities  json.RawMessage `json:"io.modelcontextprotocol/clientCapabilities"`
		LogLevel      string          `json:"io.modelcontextprotocol/logLevel"`
	} `json:"_meta"`
}

func parseMessage(frame []byte) *message {
	m := new(message)
	if json.Unmarshal(frame, m) != nil {
		return &message{malformed: true}
	}
	if m.Params != nil {
		_ = json.Unmarshal(m.Params, &m.params) // a member of the wrong type reads as absent
	}
	return m
}

func (m *message) isRequest() bool { return m.Method != "" && m.ID != nil }

// isStateless reports whether the message is of the 2026-07-28 sort.
func (m *message) isStateless() bool { return m.params.Meta.Revision != "" }

// resultFrame leaves room for a line break, so that adding one copies nothing.
func resultFrame(id []byte, body ...string) []byte {
	size := len(id) + 40
	for _, part := range body {
		size += len(part)
	}
	frame := append(make([]byte, 0, size), `{"jsonrpc":"2.0","id":`...)
	frame = append(append(frame, id...), `,"result":`...)
	for _, part := range body {
		frame = append(frame, part...)
	}
	return append(frame, '}')
}

// errorFrame takes data as JSON, or empty for none.
func errorFrame(id []byte, code int, text, data string) []byte {
	if id == nil {
		id = []byte("null")
	}
	if data != "" {
		data = `,"data":` + data
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s%s}}`, id, code, quote(text), data)
}

func notificationFrame(method, params string) []byte {
	return slices.Concat([]byte(`{"jsonrpc":"2.0","method":`+quote(method)+`,"params":`), []byte(params), []byte("}"))
}

func quote(s string) string { return encode(s) }

// encode is for values that cannot fail to marshal.
func encode(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// oneLine keeps JSON that was written over several lines from breaking a frame.
func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\n", " "), "\r", " ")
}
