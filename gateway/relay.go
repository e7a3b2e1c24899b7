package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog/render"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// streamLimit stands for no timeout.
const streamLimit = 365 * 24 * time.Hour

// parseParams turns the params into a request for the System, with the member nameKey as
// its name. The server sees no other name than the one found here, whatever
// duplicates or escapes the client wrote. It returns a refusal, or nothing.
func (r *request) parseParams(req *messages.Request, nameKey string) reply {
	*req = messages.Request{Method: messages.Method(r.method), Server: r.client.endpoint.server, Meta: r.meta.raw}
	for key, value := range jsonrpc.Members(r.params) {
		switch key {
		case nameKey:
			req.Name, _ = jsonrpc.String(value)
		case "arguments":
			req.Arguments = value
		case "_meta":
		case "task": // see taskMode
		default:
			if req.Extra == nil {
				req.Extra = []byte("{")
			}
			req.Extra = appendMember(req.Extra, key, value)
		}
	}
	if req.Extra != nil {
		req.Extra = append(req.Extra, '}')
	}
	switch {
	case req.Name == "" && req.Method != messages.Complete:
		return invalidParams("%s needs a string %q", r.method, nameKey)
	case jsonrpc.IsNull(req.Arguments):
		req.Arguments = nil
	case !jsonrpc.IsObject(req.Arguments):
		return invalidParams("arguments must be an object")
	}
	return reply{}
}

// relay carries out a request for the client.
func (r *request) relay(req *messages.Request) (messages.Result, error) {
	if err := checkProject(r.client.listing(), req); err != nil {
		backend.TreeOf(r.client.endpoint.view).Refused(r.newCall(req), err)
		return messages.Result{}, err
	}
	req.Caller, r.tasks = r.caller(req), taskMode(r, req)
	if !r.client.endpoint.merged() {
		r.notified = r.notifyOfUnknown
	}
	switch {
	case r.modern && req.Method != messages.Complete:
		return relayModern(r, req)
	case r.tasks == backend.TasksIfSupported:
		return startLegacyTask(r, req)
	default:
		return r.do(r.ctx, r.newCall(req))
	}
}

// do hands a request to the System.
func (r *request) do(ctx context.Context, call *backend.Call) (messages.Result, error) {
	return backend.TreeOf(r.client.endpoint.view).Do(ctx, call)
}

func (r *request) newCall(req *messages.Request) *backend.Call {
	c := r.client
	call := &backend.Call{
		Profile: c.endpoint.profile, Request: *req, Began: time.Now(),
		Client: backend.Client{Key: c.key, Token: c.owner.id, Name: r.clientName(), TokenName: c.owner.name, Budget: c.account, Presence: c, Modern: r.modern},
		Tasks:  r.tasks, Open: r.passesExtensions(req), Notified: r.notified, Inbound: r,
	}
	if !call.Open {
		call.Request.Caller.Capabilities = extension.Keep(req.Caller.Capabilities, func(id string) bool { return id == extension.Apps })
	}
	if extension.IsStream(r.method) {
		call.Timeout, call.MaxTimeout = streamLimit, streamLimit
	}
	if r.state.initialized {
		call.Client.Notify = c.notify
	}
	if r.sessionless() {
		call.Client.Presence = listenPresence{&r.g.listens, c.key}
	}
	return call
}

// clientName is what the client calls itself: in its handshake, or else in this request.
func (r *request) clientName() string {
	if r.state.name != "" {
		return r.state.name
	}
	return jsonrpc.GetString(r.meta.info, "name")
}

// Origin implements [backend.Call.Inbound].
func (r *request) Origin() backend.Origin {
	version, _ := jsonrpc.String(r.meta.version)
	return backend.Origin{RequestID: r.id, Revision: cmp.Or(version, r.state.proposed), Header: r.out.header()}
}

func (r *request) caller(req *messages.Request) messages.Caller {
	c := messages.Caller{
		ID:           r.callerID(req),
		Dir:          r.client.dir,
		Capabilities: r.state.capabilities,
		LogLevel:     r.state.logLevel,
		Waiting:      r.out.yield,
		Ask:          r.ask,
	}
	if r.meta.progressToken != nil {
		c.Progress = r.progress
	}
	if r.wantsLogs() {
		c.Log = r.log
	}
	if canApprove(c.Capabilities) {
		c.Approve = approver(r.client.endpoint, c.Ask)
	}
	return c
}

// callerID names the client to the System. A request without a session stands
// alone, so that it is never asked another's question, unless its server keeps
// an instance for each client.
func (r *request) callerID(req *messages.Request) string {
	if r.sessionless() {
		if r.client.listing().isPerClient(req) {
			return r.client.key
		}
	}
	return r.client.id
}

// sessionless reports whether the request's client lasts no longer than it does.
func (r *request) sessionless() bool { return r.client.sessionlessKey != "" && !r.state.initialized }

func (r *request) progress(p messages.Progress) {
	if r.meta.progressToken != nil {
		r.notifyIfRoom("notifications/progress", jsonrpc.Set(p.Raw, revision.MetaProgressToken, r.meta.progressToken))
	}
}

// wantsLogs is true of a client that set a level. A legacy one that did not is
// sent what the server volunteers, if it is sure to understand a stream.
func (r *request) wantsLogs() bool {
	if r.state.logLevel != "" || r.modern {
		return r.state.logLevel != ""
	}
	header := r.out.header()
	return header == nil || parseAccept(header).events == acceptedByName
}

func (r *request) log(params json.RawMessage) {
	if !r.wantsLogs() || notification.Severity(jsonrpc.GetString(params, "level")) < notification.Severity(r.state.logLevel) {
		return
	}
	r.notifyIfRoom("notifications/message", params)
}

// failed answers a request that has no result. What the model can act on reaches
// it as a tool's result; mistakes in the request, and the server's own errors,
// are JSON-RPC errors.
func (r *request) failed(err error) reply {
	if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
		if r.modern && rpc.Code == jsonrpc.CodeURLElicitationRequired && jsonrpc.Get(r.params, "inputResponses") == nil {
			if result := urlInputRequired(rpc, r.state.capabilities); result != nil {
				return reply{result: result}
			}
		}
		return reply{err: relayedError(rpc)}
	}
	// A wrapped call's name is the model's own choice, so the model must hear of it.
	if isKind(err, messages.UnknownServer, messages.UnknownName, messages.InvalidRequest) && !r.wrapped {
		return invalidParams("%v", err)
	}
	if e, ok := errors.AsType[*messages.Error](err); ok && e.Kind == messages.Cancelled && r.g.running.Err() != nil {
		explained := *e
		explained.Cause = "the gateway is shutting down"
		err = &explained
	}
	if r.method != string(messages.CallTool) {
		if isKind(err, messages.Unsupported) {
			return invalidParams("%v", err)
		}
		return failf(jsonrpc.CodeInternalError, "%v", err)
	}
	return toolError(err)
}

func toolError(err error) reply {
	return reply{result: fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true}`, jsonrpc.Quote(render.Error(err)))}
}

// isKind reports whether err is the System's error of one of the kinds.
func isKind(err error, kinds ...messages.ErrorKind) bool {
	e, ok := errors.AsType[*messages.Error](err)
	return ok && slices.Contains(kinds, e.Kind)
}
