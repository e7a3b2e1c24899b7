package transports

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hermes-mcp/hermes-mcp/internal/util/version"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The methods that a Conn handles itself.
const (
	methodInitialize   = "initialize"
	methodInitialized  = "notifications/initialized"
	methodDiscover     = "server/discover"
	methodPing         = "ping"
	methodSetLevel     = "logging/setLevel"
	methodSubscribe    = "resources/subscribe"
	methodUnsubscribe  = "resources/unsubscribe"
	methodListen       = "subscriptions/listen"
	methodAcknowledged = "notifications/subscriptions/acknowledged"
	methodCancelled    = "notifications/cancelled"
	methodProgress     = "notifications/progress"
)

func isHandshake(method string) bool { return method == methodInitialize || method == methodDiscover }

// A Request is one relayed request. Its raw fields are valid JSON, or empty.
type Request struct {
	// Method is a tool call when empty.
	Method messages.Method
	// Name is the tool, the prompt or the resource's URI.
	Name      string
	Arguments json.RawMessage
	// OmitArguments leaves out empty Arguments, which a tool call otherwise has as {}.
	OmitArguments bool
	// Meta is the _meta object. Its progress token and the protocol's own keys
	// are replaced.
	Meta json.RawMessage
	// Extra is an object of further params. A member that a server could take
	// for name, uri, arguments or _meta is dropped.
	Extra json.RawMessage

	// InputSchema is the tool's, and says which arguments HTTP headers repeat.
	InputSchema json.RawMessage
	// Capabilities replaces those in [Options], if the server is modern.
	Capabilities json.RawMessage
	// LogLevel is the least severe level of log wanted. A legacy server has one
	// level for the connection, so it gets the lowest that was ever asked for.
	LogLevel string
	// AsTask asks a legacy server for a task, and lets a modern one make one. Either way the Conn
	// follows it, and the reply is its outcome.
	AsTask bool
	// Open is for an extension that the Conn knows nothing of. Any type of result is passed on.
	Open bool
	// Context, if not nil, lends its values to the HTTP requests that this one leads to: its own, a
	// resumption, a cancellation, its task's, and the answers to questions on its stream. Its end is ignored.
	Context context.Context
	// Frame goes with [Options.Session], and is sent in place of all the above but Context.
	Frame *transparent.Frame
}

func (r *Request) method() string { return string(cmp.Or(r.Method, messages.CallTool)) }

const clientName = "hermes-mcp"

// An encoder builds the requests of one Conn.
type encoder struct {
	modern       bool
	revision     string // of our initialize
	capabilities json.RawMessage
	// withTasks is for a modern server's lists, which may leave out what needs tasks.
	withTasks json.RawMessage
}

// handshakeParams returns the params of our own initialize. server/discover has none
// but the _meta of every modern request.
func (e *encoder) handshakeParams() json.RawMessage {
	if e.modern {
		return nil
	}
	b := appendClientInfo(appendKey([]byte("{"), "clientInfo"))
	b = appendMember(b, "protocolVersion", jsonrpc.Quote(e.revision))
	return closeObject(appendMember(b, "capabilities", e.capabilities))
}

// own returns the frame of a request that the Conn makes for itself.
func (e *encoder) own(id ID, method string, params json.RawMessage) []byte {
	if e.modern {
		params = jsonrpc.Set(params, "_meta", closeObject(e.appendProtocolMeta([]byte("{"), e.withTasks, "")))
	}
	return frame(jsonrpc.AppendRequest(nil, id.append(nil), method, params))
}

// relayed returns the frame of a caller's request, in one allocation.
func (e *encoder) relayed(id ID, req *Request) []byte {
	size := 160 + len(req.Name) + len(req.Arguments) + len(req.Meta) + len(req.Extra)
	if e.modern {
		size += 288 + len(e.capabilities) + len(req.Capabilities)
	}
	method := req.method()
	b := id.append(append(make([]byte, 0, size), `{"jsonrpc":"2.0","id":`...))
	b = jsonrpc.AppendQuote(append(b, `,"method":`...), method)
	b = append(b, `,"params":{`...)
	if key := mcpheader.NameKey(method); key != "" {
		b = append(jsonrpc.AppendQuote(appendKey(b, key), req.Name), ',')
	}
	if len(req.Arguments) > 0 {
		b = appendMember(b, "arguments", req.Arguments)
	} else if method == string(messages.CallTool) && !req.OmitArguments {
		b = append(b, `"arguments":{},`...) // optional, but many servers require it
	}
	if req.AsTask && !e.modern {
		b = append(b, `"task":{},`...)
	}
	if req.Open && mcpheader.NameKey(method) == "" && len(req.Arguments) == 0 {
		b = appendOthers(b, req.Extra, "_meta")
	} else {
		b = appendOthers(b, req.Extra, "name", "uri", "arguments", "_meta")
	}

	b = appendOthers(append(b, `"_meta":{`...), req.Meta,
		revision.MetaProgressToken, revision.MetaProtocolVersion, revision.MetaClientInfo,
		revision.MetaClientCapabilities, revision.MetaLogLevel, revision.MetaSubscriptionID)
	if e.modern {
		capabilities := req.Capabilities
		if req.AsTask && capabilities == nil {
			capabilities = e.withTasks
		} else if req.AsTask {
			capabilities = extension.With(capabilities, extension.Tasks, "{}")
		}
		b = e.appendProtocolMeta(b, capabilities, req.LogLevel)
	}
	b = id.append(appendKey(b, revision.MetaProgressToken))
	return frame(append(b, "}}}"...))
}

// appendProtocolMeta appends the members that stand in for a handshake.
func (e *encoder) appendProtocolMeta(b []byte, capabilities json.RawMessage, level string) []byte {
	if !jsonrpc.IsObject(capabilities) {
		capabilities = e.capabilities
	}
	b = append(appendKey(b, revision.MetaProtocolVersion), `"`+revision.Latest+`",`...)
	b = appendClientInfo(appendKey(b, revision.MetaClientInfo))
	b = appendMember(b, revision.MetaClientCapabilities, capabilities)
	if notification.Severity(level) >= 0 {
		b = append(jsonrpc.AppendQuote(appendKey(b, revision.MetaLogLevel), level), ',')
	}
	return b
}

// appendClientInfo appends our name and version as an object, and a comma.
func appendClientInfo(b []byte) []byte {
	b = append(b, `{"name":"`+clientName+`","version":`...)
	return append(jsonrpc.AppendQuote(b, version.Module()), "},"...)
}

// appendOthers appends the members of object but the reserved ones, in any case:
// some decoders fold it.
func appendOthers(b []byte, object json.RawMessage, reserved ...string) []byte {
	for key, value := range jsonrpc.Members(object) {
		if !slices.ContainsFunc(reserved, func(r string) bool { return strings.EqualFold(r, key) }) {
			b = appendMember(b, key, value)
		}
	}
	return b
}

func appendKey(b []byte, key string) []byte { return append(jsonrpc.AppendQuote(b, key), ':') }

// appendMember appends a member and a comma.
func appendMember(b []byte, key string, value json.RawMessage) []byte {
	return append(append(appendKey(b, key), value...), ',')
}

// closeObject ends an object whose last member has a comma.
func closeObject(b []byte) []byte { return append(bytes.TrimSuffix(b, []byte(",")), '}') }

// frame makes one valid line of a message, in place.
func frame(message []byte) []byte {
	jsonrpc.Flatten(message)
	message, _ = validUTF8(message)
	return append(message, '\n')
}

// validUTF8 returns data, or else a repaired copy and false.
func validUTF8(data []byte) ([]byte, bool) {
	if utf8.Valid(data) {
		return data, true
	}
	return bytes.ToValidUTF8(data, []byte("\uFFFD")), false
}
