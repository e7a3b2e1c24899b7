package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A responder is how one message from a client is answered: over HTTP or on a stream.
type responder interface {
	// send queues a message ahead of the reply, and reports whether it could. It never waits.
	send(m budget.Message) bool
	// flush waits until what was sent has been written, and reports whether it has.
	flush() bool
	// yield is called before a request waits, and lets later messages be read.
	// Until then they keep their order. Further calls do nothing.
	yield()
	// disconnected is closed when the client can no longer listen or answer.
	disconnected() <-chan struct{}
	// header returns the HTTP request's header, or nil.
	header() http.Header
}

// A request is one request from a client, while it runs. Each method of the protocol
// is a function of it: see dispatch.
type request struct {
	g      *Gateway
	client *client
	out    responder
	ctx    context.Context
	cancel context.CancelFunc
	// values is the context that a client in this process made the request in, or nil.
	values context.Context

	id     json.RawMessage
	method string
	params json.RawMessage
	meta   meta
	modern bool
	// wrapped marks a call that came inside one of search.CallTool.
	wrapped bool
	tasks   backend.TaskMode
	// notified takes the notifications that we know nothing of. It is nil on the merged endpoint.
	notified func(method string, params json.RawMessage)
	// state is the client's, or on a modern request what its _meta says.
	state clientState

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

// run carries out the request, and returns its reply, or none if it panics.
func (r *request) run() reply {
	defer r.g.work.Recover()
	defer r.cancelQuestion("")
	answer := admit(r)
	if answer.none() {
		r.client.modern.Store(r.modern)
		answer = r.dispatch()
	}
	if r.modern {
		return modernReply(r.method, answer)
	}
	return answer
}

func (r *request) dispatch() reply {
	switch r.method {
	case "tools/call", "prompts/get":
		return serveCall(r)
	case "resources/read":
		return serveRead(r)
	case "completion/complete":
		return serveComplete(r)
	case "tools/list":
		return serveList(r, toolList)
	case "prompts/list":
		return serveList(r, promptList)
	case "resources/list":
		return serveList(r, resourceList)
	case "resources/templates/list":
		return serveList(r, templateList)
	case transparent.OwnPing:
		return success("{}")
	case extension.GetTask, extension.UpdateTask, extension.CancelTask, extension.TaskResult, extension.ListTasks:
		return serveTask(r)
	case "server/discover":
		return serveDiscover(r)
	case "subscriptions/listen":
		return serveListen(r)
	}
	if !r.modern {
		switch r.method {
		case "initialize":
			return serveInitialize(r)
		case "ping":
			return success("{}")
		case "logging/setLevel":
			return serveSetLevel(r)
		case "resources/subscribe":
			return serveSubscribe(r)
		case "resources/unsubscribe":
			return serveUnsubscribe(r)
		}
	}
	return serveUnknown(r)
}

// notify sends a notification ahead of the reply.
func (r *request) notify(method string, params json.RawMessage) bool {
	return r.out.send(notificationTo(r.client.account, method, params))
}

// notifyIfRoom is notify for what a client that is far behind can do without.
func (r *request) notifyIfRoom(method string, params json.RawMessage) {
	m := notificationTo(r.client.account, method, params)
	m.Optional = true
	r.out.send(m)
}

// ask sends a legacy client a request, beside the reply that it is waiting for.
func (r *request) ask(ctx context.Context, q messages.Question) (json.RawMessage, error) {
	if err := checkCapability(r.state.capabilities, q); err != nil {
		return nil, err
	}
	if r.modern {
		return nil, cannotAnswer(r.method + " cannot ask for input")
	}
	id, answer := r.client.questions.expect()
	defer r.client.questions.forget(id)
	r.mu.Lock()
	r.questions = append(r.questions, id)
	r.mu.Unlock()
	if !r.out.send(frameOf(jsonrpc.AppendRequest(nil, json.RawMessage(id), q.Method, legacyParams(q))).message(r.client.account)) {
		return nil, cannotAnswer("it has gone, or takes no event stream")
	}
	select {
	case m := <-answer:
		return answerOf(m)
	case <-r.out.disconnected():
	case <-ctx.Done():
		r.cancelQuestion(id)
		return nil, ctx.Err()
	}
	select {
	case m := <-answer: // sent just before it left
		return answerOf(m)
	default:
		return nil, cannotAnswer("it has gone")
	}
}

// cancelQuestion tells the client that a question, or with no id every question, needs
// no answer any more. The reply waits for it, since over HTTP nothing can follow.
func (r *request) cancelQuestion(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, open := range r.questions {
		if (id == "" || id == open) && r.client.questions.forget(open) != nil {
			r.notify("notifications/cancelled", fmt.Appendf(nil, `{"requestId":%s}`, open))
		}
	}
}
