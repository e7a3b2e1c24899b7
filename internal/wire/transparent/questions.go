package transparent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// maxQuestions are remembered. Past that, the oldest can no longer be answered.
const maxQuestions = 4096

// questions are the server's requests that the client has yet to answer.
type questions struct {
	mu   sync.Mutex
	open []*question
	// renamed counts the ids of our own.
	renamed    int
	answeredAt time.Time
	// rootsGiven is closed at the next answer about roots. It is nil if nobody waits for one.
	rootsAsked, rootsGiven chan struct{}
}

type question struct {
	from Channel
	// id is the server's, and shown is what the client knows the question by.
	id, shown json.RawMessage
	roots     bool
}

// add returns the message to give the client. A new process counts its ids from the start, so
// one that the client still holds is replaced: a late answer must not settle another question.
func (qs *questions) add(from Channel, m *jsonrpc.Message) []byte {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	id := bytes.Clone(m.ID)
	q, message := &question{from: from, id: id, shown: id, roots: m.Method == messages.ListRoots}, m.Raw
	if slices.ContainsFunc(qs.open, func(other *question) bool { return other.from != from && jsonrpc.SameID(other.shown, id) }) {
		qs.renamed++
		q.shown = fmt.Appendf(nil, `"hermes-mcp-%d"`, qs.renamed)
		message = jsonrpc.Set(message, "id", q.shown)
	}
	qs.open = append(qs.open[max(len(qs.open)+1-maxQuestions, 0):], q)
	if q.roots && qs.rootsAsked != nil {
		close(qs.rootsAsked)
		qs.rootsAsked = nil
	}
	return message
}

func (qs *questions) take(match func(*question) bool) *question {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	i := slices.IndexFunc(qs.open, match)
	if i < 0 {
		return nil
	}
	q := qs.open[i]
	qs.open, qs.answeredAt = slices.Delete(qs.open, i, i+1), time.Now()
	return q
}

func (qs *questions) answer(m *jsonrpc.Message) {
	q, message := qs.take(func(q *question) bool { return jsonrpc.SameID(q.shown, m.ID) }), m.Raw
	if q == nil {
		return
	}
	if !bytes.Equal(q.id, q.shown) {
		message = jsonrpc.Set(message, "id", q.id)
	}
	q.from.Post("", message)
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.roots && qs.rootsGiven != nil {
		close(qs.rootsGiven)
		qs.rootsGiven = nil
	}
}

// withdraw returns a server's cancellation as the client needs it.
func (qs *questions) withdraw(from Channel, m *jsonrpc.Message) []byte {
	id := jsonrpc.Get(m.Params, "requestId")
	q := qs.take(func(q *question) bool { return q.from == from && jsonrpc.SameID(q.id, id) })
	if q == nil || bytes.Equal(q.id, q.shown) {
		return m.Raw
	}
	return jsonrpc.Set(m.Raw, "params", jsonrpc.Set(m.Params, "requestId", q.shown))
}

// cancellations withdraws the questions of a connection that has ended. They stay on record,
// since the client may answer all the same.
func (qs *questions) cancellations(from Channel) (notifications [][]byte) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, q := range qs.open {
		if q.from == from {
			params := fmt.Appendf(nil, `{"requestId":%s,"reason":"the server's process has ended"}`, q.shown)
			notifications = append(notifications, jsonrpc.AppendNotification(nil, Cancelled, params))
		}
	}
	return notifications
}

func (qs *questions) openUntil(now time.Time) time.Time {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if slices.ContainsFunc(qs.open, func(q *question) bool { return q.from.Context().Err() == nil }) {
		return now
	}
	return qs.answeredAt
}

// watchRoots returns channels that are closed when the server next asks for the client's
// roots, and when it has been given them.
func (qs *questions) watchRoots() (asked, given <-chan struct{}) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	qs.rootsAsked, qs.rootsGiven = make(chan struct{}), make(chan struct{})
	return qs.rootsAsked, qs.rootsGiven
}
