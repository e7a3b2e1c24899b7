package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// split turns the params into a request for the tree, with the member nameKey as
// its name. The server sees no other name than the one found here, whatever
// duplicates or escapes the client wrote. It returns a refusal, or nothing.
func (r *request) split(req *messages.Request, nameKey string) reply {
	*req = messages.Request{Method: messages.Method(r.method), Server: r.client.endpoint.server, Meta: r.meta.raw}
	for key, value := range jsonrpc.Members(r.params) {
		switch key {
		case nameKey:
			req.Name, _ = jsonrpc.String(value)
		case "arguments":
			req.Arguments = value
		case "_meta":
		case "task": // a server that offers no tasks runs the request as usual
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

// invoke calls a tool or gets a prompt.
func (r *request) invoke() reply {
	var req messages.Request
	if refusal := r.split(&req, "name"); !refusal.none() {
		return refusal
	}
	e := r.client.endpoint
	if e.search && req.Method == messages.CallTool {
		if answer := r.searched(&req); !answer.none() {
			return answer
		}
	}
	res, err := r.relay(&req)
	if err != nil {
		return r.failed(err)
	}
	if res.Modern && !r.modern && req.Method == messages.CallTool {
		res.Raw = legacyResult(res.Raw, e.listing().tools()[req.Name])
	}
	// Searching for the rarer end of "resource_link" is many times faster.
	if e.merged() && bytes.Contains(res.Raw, []byte(`_link"`)) {
		res.Raw = relink(res, e.listing().uris())
	}
	return reply{result: res.Raw}
}

// relay carries out a request for the client.
func (r *request) relay(req *messages.Request) (messages.Result, error) {
	if err := r.client.endpoint.listing().outOfReach(req); err != nil {
		r.account(req, time.Now(), messages.Result{}, err)
		return messages.Result{}, err
	}
	req.Caller = r.caller(req)
	if r.modern && req.Method != messages.Complete {
		return r.relayModern(req)
	}
	return r.do(r.ctx, req)
}

// do hands a request to the tree, and accounts for it.
func (r *request) do(ctx context.Context, req *messages.Request) (messages.Result, error) {
	began := time.Now()
	res, err := r.client.endpoint.view.Do(ctx, *req)
	r.account(req, began, res, err)
	return res, err
}

func (r *request) caller(req *messages.Request) messages.Caller {
	c := messages.Caller{
		ID:           r.callerID(req),
		Dir:          r.client.dir,
		Capabilities: r.terms.capabilities,
		LogLevel:     r.terms.logLevel,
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
		c.Approve = r.client.endpoint.approver(c.Ask)
	}
	return c
}

// callerID names the client to the tree. A request without a session stands
// alone, so that it is never asked another's question, unless its server keeps
// an instance for each client.
func (r *request) callerID(req *messages.Request) string {
	if r.client.alias != "" && !r.terms.initialized {
		if l := r.client.endpoint.listing(); len(l.personal()) > 0 && l.personal()[l.target(req).Server] {
			return r.identity()
		}
	}
	return r.client.id
}

// identity is the same for all requests of one client, as far as we can tell.
func (r *request) identity() string {
	if r.client.alias == "" || r.terms.initialized {
		return r.client.id
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", r.client.alias, jsonrpc.GetString(r.meta.info, "name")))
	return fmt.Sprintf("client-%x", sum[:12])
}

func (r *request) progress(p messages.Progress) {
	if r.meta.progressToken != nil {
		r.notify("notifications/progress", jsonrpc.Set(p.Raw, revision.MetaProgressToken, r.meta.progressToken))
	}
}

// wantsLogs is true of a client that set a level. A legacy one that did not is
// sent what the server volunteers, if it is sure to understand a stream.
func (r *request) wantsLogs() bool {
	if r.terms.logLevel != "" || r.modern {
		return r.terms.logLevel != ""
	}
	header := r.out.header()
	return header == nil || acceptanceOf(header).events == named
}

func (r *request) log(params json.RawMessage) {
	if !r.wantsLogs() || notification.Severity(jsonrpc.GetString(params, "level")) < notification.Severity(r.terms.logLevel) {
		return
	}
	r.notify("notifications/message", params)
}

// failed answers a request that has no result. What the model can act on reaches
// it as a tool's result; mistakes in the request, and the server's own errors,
// are JSON-RPC errors.
func (r *request) failed(err error) reply {
	if rpc, ok := errors.AsType[*messages.RPCError](err); ok {
		if r.modern && rpc.Code == jsonrpc.CodeURLElicitationRequired && jsonrpc.Get(r.params, "inputResponses") == nil {
			if result := visitsRequired(rpc, r.terms.capabilities); result != nil {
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
	return reply{result: fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true}`, jsonrpc.Quote(err.Error()))}
}

// isKind reports whether err is the tree's error of one of the kinds.
func isKind(err error, kinds ...messages.ErrorKind) bool {
	e, ok := errors.AsType[*messages.Error](err)
	return ok && slices.Contains(kinds, e.Kind)
}
