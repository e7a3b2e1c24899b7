package transports

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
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

	set     *openQuestions
	related *call // or nil
	id      json.RawMessage
	ctx     context.Context
	cancel  context.CancelFunc
	// task is the legacy task that it belongs to, or empty. reply, if not nil, takes the answer to a modern task's.
	task  string
	reply func(json.RawMessage, error)
}

// Context ends when the question is answered or withdrawn, or the Conn ends.
func (q *Question) Context() context.Context { return q.ctx }

// OfCall reports whether the answer holds for the related request alone, as with a modern task's.
func (q *Question) OfCall() bool { return q.reply != nil }

// Answer sends the result, or else the error, and never blocks. A
// *messages.RPCError goes as it is; the text of any other error is kept from the
// server. Only the first answer to an open question counts.
func (q *Question) Answer(result json.RawMessage, err error) {
	switch {
	case !q.set.remove(func(open *Question) bool { return open == q }):
	case q.reply != nil:
		q.reply(result, err)
	case q.task != "" && jsonrpc.ValidObject(result) != nil:
		q.set.answer(q.related, q.id, extension.RelatedTo(result, q.task), err)
	default:
		q.set.answer(q.related, q.id, result, err)
	}
}

func (q *Question) withdraw() { q.set.remove(func(open *Question) bool { return open == q }) }

// openQuestions holds the questions of one Conn that wait for an answer.
type openQuestions struct {
	conn *Conn

	mu    sync.Mutex
	open  []*Question
	bytes int
}

// receive answers a server's request, or else passes it to the Handler.
func (s *openQuestions) receive(m *jsonrpc.Message, related *call) {
	switch {
	case jsonrpc.IsObject(m.ID) || jsonrpc.IsArray(m.ID):
		s.conn.warnings.report(faultMalformed, "ignored a request whose id is neither a string nor a number", m.ID)
	case m.Method == methodPing:
		s.answer(related, m.ID, nil, nil)
	case !isQuestion(m.Method):
		s.answer(related, m.ID, nil, methodNotFound())
	default:
		related, params, ok := s.conn.followers.relate(related, m.Params)
		if !ok {
			s.answer(related, m.ID, nil, &messages.RPCError{Code: jsonrpc.CodeInvalidParams, Message: "nobody waits for that task"})
			return
		}
		q := &Question{Method: m.Method, Params: params, set: s, related: related, id: m.ID, task: extension.RelatedTask(m.Params)}
		if s.add(s.conn.ctx, q) {
			s.conn.handler.Ask(related.exchange(), q)
			return
		}
		s.conn.warnings.report(faultQuestions, "refused questions, because too many are open", nil)
		s.answer(related, m.ID, nil, &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "too many open requests"})
	}
}

func (s *openQuestions) add(ctx context.Context, q *Question) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) >= maxQuestions || s.bytes > max(s.conn.maxBytes, maxOneWayBytes) {
		return false
	}
	q.ctx, q.cancel = context.WithCancel(ctx)
	s.open, s.bytes = append(s.open, q), s.bytes+len(q.id)+len(q.Params)
	return true
}

// remove ends the first open question that matches, and reports whether one did.
func (s *openQuestions) remove(match func(*Question) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.open, match)
	if i < 0 {
		return false
	}
	q := s.open[i]
	s.open, s.bytes = slices.Delete(s.open, i, i+1), s.bytes-len(q.id)-len(q.Params)
	q.cancel()
	return true
}

// withdraw ends a question that the server has cancelled.
func (s *openQuestions) withdraw(id json.RawMessage) {
	id = bytes.Trim(id, `"`)
	s.remove(func(q *Question) bool { return q.id != nil && bytes.Equal(bytes.Trim(q.id, `"`), id) })
}

func (s *openQuestions) answer(related *call, id, result json.RawMessage, err error) {
	if err == nil && (len(result) == 0 || jsonrpc.Validate(result, 0) == nil) {
		s.conn.transport.sendOneWay(frame(jsonrpc.AppendResult(nil, id, result)), related)
		return
	}
	rpc, ok := errors.AsType[*messages.RPCError](err)
	if !ok || len(rpc.Data) > 0 && jsonrpc.Validate(rpc.Data, 0) != nil {
		rpc = &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: "the client could not answer"}
	}
	s.conn.transport.sendOneWay(frame(jsonrpc.AppendError(nil, id, rpc.Code, rpc.Message, rpc.Data)), related)
}
