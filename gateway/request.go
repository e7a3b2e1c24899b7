package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A carrier is the transport's side of one message from a client.
type carrier interface {
	// send writes a message ahead of the reply, and reports whether it could.
	send(f frame) bool
	// yield is called before a request waits, and lets later messages be read.
	// Until then they keep their order. Further calls do nothing.
	yield()
	// gone is closed when the client can no longer listen or answer.
	gone() <-chan struct{}
	// header returns the HTTP request's header, or nil.
	header() http.Header
}

// A request is one request from a client, while it runs.
type request struct {
	g      *Gateway
	client *client
	out    carrier
	ctx    context.Context
	cancel context.CancelFunc

	id     json.RawMessage
	method string
	params json.RawMessage
	meta   meta
	modern bool
	// wrapped marks a call that came inside one of search.CallTool.
	wrapped bool
	// terms are the client's, or on a modern request its own.
	terms terms

	mu        sync.Mutex
	questions []string // the ids of those put to a legacy client
}

// meta holds a request's _meta, and the members of it that we act on.
type meta struct {
	raw                                               json.RawMessage
	version, capabilities, info, level, progressToken json.RawMessage
}

func readMeta(params json.RawMessage) meta {
	m := meta{raw: jsonrpc.Get(params, "_meta")}
	if !jsonrpc.IsObject(m.raw) {
		return meta{}
	}
	for key, value := range jsonrpc.Members(m.raw) {
		switch key {
		case revision.MetaProtocolVersion:
			m.version = value
		case revision.MetaClientCapabilities:
			m.capabilities = value
		case revision.MetaClientInfo:
			m.info = value
		case revision.MetaLogLevel:
			m.level = value
		case revision.MetaProgressToken:
			if isID(value) {
				m.progressToken = value
			}
		}
	}
	return m
}

// isID reports whether a valid value is a string or a number.
func isID(value json.RawMessage) bool {
	return len(value) > 0 && (value[0] == '"' || value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}

// receive handles one message, which parsing left with the error malformed, and
// returns the id and the reply to send, if any.
func (g *Gateway) receive(c *client, out carrier, m jsonrpc.Message, malformed error) (json.RawMessage, reply) {
	id := m.ID
	if !isID(id) {
		id = nil
	}
	switch {
	case malformed != nil:
		return id, unreadable(malformed)
	case m.Method == "" && (m.Result != nil || m.Error != nil):
		c.answered(m)
		return nil, reply{}
	case m.Method == "":
		return id, failf(jsonrpc.CodeInvalidRequest, "the message has no method").withStatus(http.StatusBadRequest)
	case isNotification(m):
		if m.Method == "notifications/cancelled" {
			c.withdraw(jsonrpc.Get(m.Params, "requestId"))
		}
		return nil, reply{}
	case id == nil:
		return nil, failf(jsonrpc.CodeInvalidRequest, "an id must be a string or a number").withStatus(http.StatusBadRequest)
	}

	r := &request{g: g, client: c, out: out, id: id, method: m.Method, params: m.Params, meta: readMeta(m.Params)}
	if !c.begin(r) {
		return id, busy("this client already has %d requests running; this one was not sent", maxRequests)
	}
	answer := r.admit()
	if answer.none() {
		answer = r.dispatch()
	}
	r.retract("")
	if !c.end(r) {
		return id, reply{}
	}
	if r.modern {
		answer = modernReply(r.method, answer)
	}
	return id, answer
}

// isNotification also takes the null id that some clients give a notification.
func isNotification(m jsonrpc.Message) bool {
	return m.ID == nil || jsonrpc.IsNull(m.ID) && strings.HasPrefix(m.Method, "notifications/")
}

// admit settles the request's era and terms. It returns a refusal, or nothing.
func (r *request) admit() reply {
	if !jsonrpc.IsNull(r.params) && !jsonrpc.IsObject(r.params) {
		return invalidParams("params must be an object")
	}
	if refusal := r.negotiate(); !refusal.none() {
		return refusal.withStatus(http.StatusBadRequest)
	}
	if r.g.serving.Err() != nil && !r.g.parking.issued(jsonrpc.GetString(r.params, "requestState")) {
		return busy("the gateway is shutting down; this request was not sent")
	}
	return reply{}
}

func (r *request) dispatch() reply {
	switch r.method {
	case "tools/call", "prompts/get":
		return r.invoke()
	case "resources/read":
		return r.read()
	case "completion/complete":
		return r.complete()
	case "tools/list":
		return r.list(toolList)
	case "prompts/list":
		return r.list(promptList)
	case "resources/list":
		return r.list(resourceList)
	case "resources/templates/list":
		return r.list(templateList)
	case "server/discover":
		return r.discover()
	case "subscriptions/listen":
		return r.listen()
	}
	if !r.modern {
		switch r.method {
		case "initialize":
			return r.initialize()
		case "ping":
			return success("{}")
		case "logging/setLevel":
			return r.setLevel()
		case "resources/subscribe":
			return r.subscribe()
		case "resources/unsubscribe":
			return r.unsubscribe()
		}
	}
	return failf(jsonrpc.CodeMethodNotFound, "there is no method %.200q", r.method)
}

// notify sends a notification ahead of the reply.
func (r *request) notify(method string, params json.RawMessage) bool {
	return r.out.send(frameOf(jsonrpc.AppendNotification(nil, method, params)))
}

// settled returns the listing, once it has the servers that were starting.
func (r *request) settled() *listing {
	r.g.scout(r.ctx, r.client, messages.Caller{Capabilities: r.terms.capabilities, Waiting: r.out.yield, Ask: r.ask})
	return r.client.endpoint.settled(r.ctx, r.g.startupEnd(), r.out.yield)
}

func (r *request) list(kind listKind) reply {
	if jsonrpc.GetString(r.params, "cursor") != "" {
		return invalidParams("the cursor is not ours: every list is one page")
	}
	l := r.settled()
	if !r.modern {
		r.client.feed.saw(l, kind)
	}
	return reply{result: l.list(kind, r.modern).result}
}
