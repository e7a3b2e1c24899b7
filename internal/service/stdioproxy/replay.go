package stdioproxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// waiting returns the open requests in the order in which they were sent.
func (s *clientState) waiting() []*request {
	all := slices.Concat(slices.Collect(maps.Values(s.open))...)
	slices.SortFunc(all, func(a, b *request) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

// awaitsReply reports whether a request is open, other than a listen that is meant to stay so.
func (s *clientState) awaitsReply() bool {
	for _, open := range s.open {
		if slices.ContainsFunc(open, func(r *request) bool { return !r.acked }) {
			return true
		}
	}
	return false
}

// replay returns the lines that set a new gateway up as the last one was.
func (s *clientState) replay() (lines []byte) {
	send := func(id json.RawMessage, method string, params json.RawMessage) {
		lines = append(jsonrpc.AppendRequest(lines, id, method, params), '\n')
	}
	s.replayed = s.handshake != nil
	if s.replayed {
		send(s.replayID, initialize, s.handshake)
		lines = notify(lines, "notifications/initialized", nil)
	}
	if s.level != nil {
		send(s.replayID, setLevel, s.level)
	}
	for _, uri := range slices.Sorted(maps.Keys(s.subscriptions)) {
		send(s.replayID, subscribe, fmt.Appendf(nil, `{"uri":%s}`, jsonrpc.Quote(uri)))
	}
	for _, r := range s.waiting() {
		send(r.id, r.method, r.params)
	}
	return lines
}

// isSetup reports whether a request only sets the connection up, and so can be
// put to another gateway.
func (r *request) isSetup() bool {
	return r.batch == 0 && (r.method == initialize || r.method == discover || r.method == listen)
}

// failOpen cancels the gateway's questions, and fails the open requests with why,
// except for those that keep accepts. It returns the lines for the client.
func (s *clientState) failOpen(why *messages.Error, keep func(*request) bool) (lines []byte) {
	for _, ours := range slices.Sorted(maps.Keys(s.questions)) {
		lines = notify(lines, cancelled, fmt.Appendf(nil, `{"requestId":%s}`, ours))
	}
	clear(s.questions)

	waiting := s.waiting()
	clear(s.open)
	var members [][]byte
	for i, r := range waiting {
		if keep(r) {
			s.open[keyOf(r.id)] = append(s.open[keyOf(r.id)], r)
			continue
		}
		if r.method == subscribe {
			delete(s.subscriptions, uriOf(r.params))
		}
		if r.batch == 0 {
			lines = append(append(lines, r.failure(why)...), '\n')
			continue
		}
		members = append(members, r.failure(why))
		if i+1 == len(waiting) || waiting[i+1].batch != r.batch {
			lines, members = append(append(lines, jsonrpc.Array(members...)...), '\n'), nil
		}
	}
	return lines
}

// failure returns the reply to a request that no gateway will answer. For a tool call
// it is a result, which the model gets to see.
func (r *request) failure(why *messages.Error) []byte {
	switch r.method {
	case "ping":
		return jsonrpc.AppendResult(nil, r.id, nil) // We are alive, and a ping is no reason to start a gateway.
	case string(messages.CallTool):
		result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true}`, jsonrpc.Quote(why.Error()))
		if r.modern {
			result = jsonrpc.Set(result, "resultType", []byte(`"complete"`))
		}
		return jsonrpc.AppendResult(nil, r.id, result)
	default:
		return jsonrpc.AppendError(nil, r.id, jsonrpc.CodeInternalError, why.Error(), nil)
	}
}
