package transports

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// maxQuestions may be open at once. Together they also fit the message limit.
const maxQuestions = 256

func isQuestion(method string) bool {
	return method == messages.Elicit || method == messages.Sample || method == messages.ListRoots
}

// A Question is a request that a server makes of us. It stays open, and counts
// towards a limit, until it is answered or withdrawn.
type Question struct {
	Method string
	Params json.RawMessage

	conn   *Conn
	id     json.RawMessage
	ctx    context.Context
	cancel context.CancelFunc
}

// Context ends when the question is answered or withdrawn, or the Conn ends.
func (q *Question) Context() context.Context { return q.ctx }

// Answer sends the result, or else the error, and never blocks. A
// *messages.RPCError goes as it is; the text of any other error is kept from the
// server. Only the first answer to an open question counts.
func (q *Question) Answer(result json.RawMessage, err error) {
	if q.conn.closeQuestion(func(open *Question) bool { return open == q }) {
		q.conn.answer(q.id, result, err)
	}
}

type questionSet struct {
	open  []*Question
	bytes int
}

func (c *Conn) asked(m *jsonrpc.Message, carrier *call) {
	switch {
	case jsonrpc.IsObject(m.ID) || jsonrpc.IsArray(m.ID):
		c.warn(faultMalformed, "ignored a request whose id is neither a string nor a number", m.ID)
	case m.Method == methodPing:
		c.answer(m.ID, nil, nil)
	case !isQuestion(m.Method):
		c.answer(m.ID, nil, methodNotFound())
	default:
		q := &Question{Method: m.Method, Params: m.Params, conn: c, id: m.ID}
		if c.openQuestion(q) {
			c.handler.Ask(carrier.carrier(), q)
			return
		}
		c.warn(faultQuestions, "refused questions, because too many are open", nil)
		c.answer(m.ID, nil, &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "too many open requests"})
	}
}

func (c *Conn) openQuestion(q *Question) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := &c.questions
	if len(set.open) >= maxQuestions || set.bytes > max(c.maxBytes, maxBacklog) {
		return false
	}
	q.ctx, q.cancel = context.WithCancel(c.ctx)
	set.open, set.bytes = append(set.open, q), set.bytes+len(q.id)+len(q.Params)
	return true
}

// closeQuestion ends the first open question that matches, if there is one.
func (c *Conn) closeQuestion(match func(*Question) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := &c.questions
	i := slices.IndexFunc(set.open, match)
	if i < 0 {
		return false
	}
	q := set.open[i]
	set.open, set.bytes = slices.Delete(set.open, i, i+1), set.bytes-len(q.id)-len(q.Params)
	q.cancel()
	return true
}

func (c *Conn) withdrawQuestion(id json.RawMessage) {
	id = bytes.Trim(id, `"`)
	c.closeQuestion(func(q *Question) bool { return bytes.Equal(bytes.Trim(q.id, `"`), id) })
}

func (c *Conn) answer(id, result json.RawMessage, err error) {
	if err == nil && (len(result) == 0 || jsonrpc.Validate(result, 0) == nil) {
		c.link.tell(frame(jsonrpc.AppendResult(nil, id, result)))
		return
	}
	rpc, ok := errors.AsType[*messages.RPCError](err)
	if !ok || len(rpc.Data) > 0 && jsonrpc.Validate(rpc.Data, 0) != nil {
		rpc = &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the client could not answer"}
	}
	c.link.tell(frame(jsonrpc.AppendError(nil, id, rpc.Code, rpc.Message, rpc.Data)))
}
