package gateway

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// A response is what goes back for one HTTP body or one line.
type response struct {
	frame
	status int // as in a reply
	// id is the request's. If there is no frame, the request was cancelled.
	id      json.RawMessage
	account *budget.Account
	// rest and store hold the replies of a batch.
	rest  [][]byte
	store *budget.Store
}

func (a response) cancelled() bool { return a.id != nil && a.size() == 0 }

// message returns the response as it is to wait for the client. If it can be kept nowhere,
// an error takes its place.
func (a response) message() budget.Message {
	m, id, account := a.frame.message(a.account), a.id, a.account
	m.Rest, m.Store = a.rest, a.store
	if err := m.Keep(); err != nil {
		return dropped(err).frame(nil, id).message(account)
	}
	return m
}

// An inbound is a message or a batch of them, parsed as far as a transport needs.
type inbound struct {
	data      []byte
	batch     bool
	message   jsonrpc.Message
	malformed error
	// noRoom has its requests refused.
	noRoom bool
}

// parse leaves it to a transparent client's server to judge a message.
func (c *client) parse(data []byte) inbound {
	if c.passthrough.Load() != nil {
		if m, ok := jsonrpc.Scan(data); ok {
			return inbound{data: data, message: m}
		}
	}
	return parseInbound(data, c.g.policy.MaxDepth)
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
		return c.serveBatch(out, in)
	}
	if p := c.passthroughFor(&in); p != nil {
		if a, handled := p.serve(out, &in); handled {
			return a
		}
	}
	id, r := c.receive(out, &in)
	if r.none() {
		return response{id: id}
	}
	return response{frame: r.frame(scratch, id), status: r.status, id: id, account: c.account}
}

// passthroughFor returns nil unless the client is transparent, or becomes so by this message.
func (c *client) passthroughFor(in *inbound) *passthrough {
	m := &in.message
	if !c.opened.Load() && in.malformed == nil && isID(m.ID) && m.Method != "ping" && m.Method != transparent.OwnPing && !c.opened.Swap(true) &&
		transparent.IsHandshake(m.Method) && c.passthrough.Load() == nil {
		c.identified.Do(func() { c.identify(m.Method, readMeta(m.Params)) })
		startPassthrough(c, m.Method)
	}
	return c.passthrough.Load()
}

func refusal(r reply) response { return response{frame: r.frame(nil, nil), status: r.status} }

// receive handles one message, and returns the id and the reply to send, if any.
func (c *client) receive(out responder, in *inbound) (json.RawMessage, reply) {
	m, id := in.message, in.message.ID
	if !isID(id) {
		id = nil
	}
	switch {
	case in.malformed != nil:
		return id, unreadable(in.malformed)
	case m.Method == "" && (m.Result != nil || m.Error != nil):
		c.questions.answered(m)
		return nil, reply{}
	case m.Method == "":
		return id, failf(jsonrpc.CodeInvalidRequest, "the message has no method").withStatus(http.StatusBadRequest)
	case isNotification(m):
		switch m.Method {
		case transparent.Cancelled:
			c.cancelRequest(jsonrpc.Get(m.Params, "requestId"))
		case "notifications/roots/list_changed":
			backend.TreeOf(c.endpoint.view).RootsChanged(c.endpoint.profile, c.id)
		}
		return nil, reply{}
	case id == nil:
		return nil, failf(jsonrpc.CodeInvalidRequest, "an id must be a string or a number").withStatus(http.StatusBadRequest)
	case in.noRoom:
		return id, busy("%v", errNoRoom)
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
