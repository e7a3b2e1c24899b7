package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// codeCancelled is the code that LSP and several MCP SDKs give a cancelled request.
const codeCancelled = -32800

// errPanicked answers a request that panicked. The panic itself goes only to the log.
var errPanicked = &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the gateway panicked; the request may have been carried out"}

// A reply is the answer to one request. The zero value is no answer.
type reply struct {
	result json.RawMessage // an object, shared with others
	// extraMembers holds members to put before the result's own, which saves a copy.
	extraMembers string
	err          *messages.RPCError
	// status is the HTTP status, when it is not 200.
	status int
	// whole is a transparent client's reply as its server wrote it, and sent says that it has had that.
	whole []byte
	sent  bool
}

func success(result string) reply { return reply{result: json.RawMessage(result)} }

func failf(code int64, format string, args ...any) reply {
	return reply{err: &messages.RPCError{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func invalidParams(format string, args ...any) reply {
	return failf(jsonrpc.CodeInvalidParams, format, args...)
}

// busy refuses a request that is sound, but over a limit.
func busy(format string, args ...any) reply {
	return failf(jsonrpc.CodeInternalError, format, args...).withStatus(http.StatusServiceUnavailable)
}

// dropped answers a request whose own reply could be kept nowhere.
func dropped(why error) reply {
	return failf(jsonrpc.CodeInternalError, "the request ran, and its result was dropped: %v. Check what it did before you repeat it.", why)
}

// unreadable answers a message that could not be parsed.
func unreadable(err error) reply {
	code := int64(jsonrpc.CodeInvalidRequest)
	if errors.Is(err, jsonrpc.ErrSyntax) {
		code = jsonrpc.CodeParseError
	}
	return failf(code, "%v", err).withStatus(http.StatusBadRequest)
}

func tooLarge(limit int) reply {
	return failf(jsonrpc.CodeInvalidRequest, "the message is over the limit of %d bytes", limit).
		withStatus(http.StatusRequestEntityTooLarge)
}

func (r reply) withStatus(status int) reply {
	r.status = status
	return r
}

func (r reply) withData(data json.RawMessage) reply {
	r.err.Data = data
	return r
}

func (r reply) none() bool { return r.result == nil && r.err == nil && r.whole == nil }

// A frame is one message without line breaks: head, body and tail in a row. It
// lets a large result be written from where it lies.
type frame struct {
	head, body []byte
	tail       string
}

func (f frame) size() int { return len(f.head) + len(f.body) + len(f.tail) }

func (f frame) message(a *budget.Account) budget.Message {
	return budget.Message{Account: a, Head: f.head, Body: f.body, Tail: f.tail}
}

// frameOf frames a whole message, which it may change.
func frameOf(message []byte) frame {
	jsonrpc.Flatten(message)
	return frame{head: message}
}

// notificationTo returns a notification for a client's account.
func notificationTo(a *budget.Account, method string, params json.RawMessage) budget.Message {
	return frameOf(jsonrpc.AppendNotification(nil, method, params)).message(a)
}

// frame encodes the reply to the request id, with scratch as room for the head.
func (r reply) frame(scratch []byte, id json.RawMessage) frame {
	if r.whole != nil {
		return frame{body: r.whole}
	}
	if r.err != nil {
		return frameOf(jsonrpc.AppendError(scratch, id, r.err.Code, r.err.Message, r.err.Data))
	}
	head := append(append(append(scratch, `{"jsonrpc":"2.0","id":`...), id...), `,"result":`...)
	body := r.result
	if bytes.IndexByte(body, '\n') >= 0 || bytes.IndexByte(body, '\r') >= 0 {
		body = bytes.Clone(body)
		jsonrpc.Flatten(body)
	}
	if r.extraMembers != "" {
		head = append(append(head, '{'), r.extraMembers...)
		body = bytes.TrimLeft(bytes.TrimLeft(body, " \t")[1:], " \t")
		if body[0] != '}' {
			head = append(head, ',')
		}
	}
	return frame{head: head, body: body, tail: "}"}
}

// appendItem appends an element or a member to an open array or object.
func appendItem(open, item []byte) []byte {
	if last := open[len(open)-1]; last != '[' && last != '{' {
		open = append(open, ',')
	}
	return append(open, item...)
}

// appendMember appends a member to an open object.
func appendMember(open []byte, key string, value json.RawMessage) []byte {
	open = jsonrpc.AppendQuote(appendItem(open, nil), key)
	return append(append(open, ':'), value...)
}
