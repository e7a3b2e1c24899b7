package gateway

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const maxBatch = 1024

// A response is what goes back for one HTTP body or one line.
type response struct {
	frame
	status int // as in a reply
	// cancelledID is the id of a request that has no frame because it was cancelled.
	cancelledID json.RawMessage
}

// An inbound is a message or a batch of them, parsed as far as a transport needs.
type inbound struct {
	data      []byte
	batch     bool
	message   jsonrpc.Message
	malformed error
}

func parseInbound(data []byte, maxDepth int) inbound {
	in := inbound{data: data}
	if jsonrpc.IsArray(data) {
		in.malformed = jsonrpc.Validate(data, maxDepth)
		in.batch = in.malformed == nil
	} else {
		in.message, in.malformed = jsonrpc.Parse(data, maxDepth)
	}
	return in
}

// serve handles what a client sent. The response's head may use scratch.
func (c *client) serve(out responder, in inbound, scratch []byte) response {
	if in.batch {
		return c.serveBatch(out, in.data)
	}
	id, r := c.receive(out, in.message, in.malformed)
	if r.none() {
		return response{cancelledID: id}
	}
	return response{frame: r.frame(scratch, id), status: r.status}
}

func refusal(r reply) response { return response{frame: r.frame(nil, nil), status: r.status} }

// receive handles one message, which parsing left with the error malformed, and
// returns the id and the reply to send, if any.
func (c *client) receive(out responder, m jsonrpc.Message, malformed error) (json.RawMessage, reply) {
	id := m.ID
	if !isID(id) {
		id = nil
	}
	switch {
	case malformed != nil:
		return id, unreadable(malformed)
	case m.Method == "" && (m.Result != nil || m.Error != nil):
		c.questions.answered(m)
		return nil, reply{}
	case m.Method == "":
		return id, failf(jsonrpc.CodeInvalidRequest, "the message has no method").withStatus(http.StatusBadRequest)
	case isNotification(m):
		if m.Method == "notifications/cancelled" {
			c.cancelRequest(jsonrpc.Get(m.Params, "requestId"))
		}
		return nil, reply{}
	case id == nil:
		return nil, failf(jsonrpc.CodeInvalidRequest, "an id must be a string or a number").withStatus(http.StatusBadRequest)
	}

	r := &request{g: c.g, client: c, out: out, id: id, method: m.Method, params: m.Params, meta: readMeta(m.Params)}
	if !c.begin(r) {
		return id, busy("this client already has %d requests running; this one was not sent", maxRequests)
	}
	answer := r.run()
	if answer.none() {
		answer.err = errPanicked
	}
	if !c.end(r) {
		return id, reply{}
	}
	return id, answer
}

// isNotification also takes the null id that some clients give a notification.
func isNotification(m jsonrpc.Message) bool {
	return m.ID == nil || jsonrpc.IsNull(m.ID) && strings.HasPrefix(m.Method, "notifications/")
}

// serveBatch starts a batch's messages in order, and lets those that wait overlap.
func (c *client) serveBatch(out responder, data []byte) response {
	var items []*batchItem
	for element := range jsonrpc.Elements(data) {
		items = append(items, &batchItem{responder: out, data: element})
		if len(items) > maxBatch {
			break
		}
	}
	if len(items) == 0 || len(items) > maxBatch {
		return refusal(failf(jsonrpc.CodeInvalidRequest, "a batch holds 1 to %d messages", maxBatch).withStatus(http.StatusBadRequest))
	}
	var running sync.WaitGroup
	for _, m := range items {
		underway := make(chan struct{})
		m.release = sync.OnceFunc(func() { close(underway) })
		running.Go(func() {
			defer m.release()
			defer c.g.work.Recover()
			m.response = refusal(reply{err: errPanicked}) // unless serve returns
			var in inbound
			in.message, in.malformed = jsonrpc.Parse(m.data, c.g.policy.MaxDepth)
			m.response = c.serve(m, in, nil)
		})
		<-underway
	}
	out.yield()
	running.Wait()

	items = slices.DeleteFunc(items, func(m *batchItem) bool { return m.response.size() == 0 })
	if len(items) == 0 {
		return response{}
	}
	joined := []byte("[")
	for _, m := range items {
		joined = m.response.appendTo(appendItem(joined, nil))
	}
	return response{frame: frame{body: joined, tail: "]"}}
}

// A batchItem is one message of a batch, and its responder.
type batchItem struct {
	responder
	data     []byte
	release  func()
	response response
}

func (m *batchItem) yield() { m.release() }
