package transports

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// doubtWait is how long a call still gets for a proper reply, after something
// that may have been its broken one.
const doubtWait = time.Second

// isMessage tells JSON-RPC, even without its version, from a log line in JSON.
func isMessage(m *jsonrpc.Message) bool {
	switch {
	case m.Version != nil:
		return true
	case m.Method != "":
		return isServerMethod(m.Method)
	default:
		return m.ID != nil && (jsonrpc.IsObject(m.Result) || jsonrpc.IsObject(m.Error))
	}
}

func isServerMethod(method string) bool {
	return method == methodPing || isQuestion(method) || strings.HasPrefix(method, "notifications/")
}

// dispatch acts on one valid message. The carrier may be nil.
func (c *Conn) dispatch(m *jsonrpc.Message, carrier *call) {
	switch {
	case m.Method == "" || m.Result != nil || m.Error != nil: // some replies repeat the method
		c.replied(m, carrier)
	case jsonrpc.IsNull(m.ID):
		c.notified(m, carrier)
		c.pace()
	default:
		c.asked(m, carrier)
	}
}

func (c *Conn) replied(m *jsonrpc.Message, carrier *call) {
	id := parseID(m.ID)
	cl := c.lookup(id)
	switch {
	case cl != nil && cl.stage.Load() == written:
		c.answeredID.Store(int64(id))
		result, err := c.outcomeOf(m, cl)
		c.settle(cl, result, err)
	case m.Error != nil && carrier != nil && !c.issued(id):
		c.settle(carrier, nil, c.rejection(rpcError(m.Error), carrier, false))
	case jsonrpc.IsNull(m.ID) && (m.Error != nil || m.Result != nil):
		c.anonymous(m)
	case !c.issued(id):
		c.warn(faultStray, "ignored a reply to a request that was never made, with id", m.ID)
	}
}

// issued reports whether id was ever ours. A reply to one that has ended is late
// or repeated, which is no news.
func (c *Conn) issued(id ID) bool { return id > idBase && id <= ID(c.lastID.Load()) }

func (c *Conn) outcomeOf(m *jsonrpc.Message, cl *call) (json.RawMessage, error) {
	hasResult := !jsonrpc.IsNull(m.Result)
	if hasResult && m.Error != nil {
		c.warn(faultAmbiguous, "a reply has both a result and an error", m.Error)
	}
	switch {
	case m.Error != nil && (!hasResult || !isBlank(m.Error)):
		return nil, c.rejection(rpcError(m.Error), cl, true)
	case c.modern && !knownType(m.Result):
		return nil, badReply(fmt.Errorf("its resultType is unknown: %s", c.quote(jsonrpc.Get(m.Result, "resultType"))))
	case jsonrpc.IsObject(m.Result):
		return m.Result, nil
	case m.Result == nil:
		return nil, badReply(errors.New("it has neither a result nor an error"))
	default:
		return nil, badReply(fmt.Errorf("its result is not an object: %s", c.quote(m.Result)))
	}
}

// knownType reports whether a modern result is one that we can act on. Any other,
// such as a task, would pass for a call that had succeeded.
func knownType(result json.RawMessage) bool {
	kind := jsonrpc.Get(result, "resultType")
	return jsonrpc.IsNull(kind) || string(kind) == `"complete"` || string(kind) == `"input_required"`
}

// isBlank reports whether a member is just some language's zero value.
func isBlank(raw json.RawMessage) bool {
	switch string(raw) {
	case "false", "0", `""`, "{}", "[]", `{"code":0,"message":""}`:
		return true
	default:
		return false
	}
}

// rejection returns the server's error, unless it is one by which HTTP servers
// speak of the transport. It is addressed if it came with the call's id.
func (c *Conn) rejection(rpc *messages.RPCError, cl *call, addressed bool) error {
	l, ok := c.link.(*httpLink)
	switch {
	case ok && c.modern && rpc.Code == jsonrpc.CodeHeaderMismatch && cl.relayed:
		// Our copy of the tool's schema is probably stale.
		c.handler.Notify(nil, Tools.changed(), nil)
		return &failure.Error{Unsent: true, Err: fmt.Errorf("the server refused our headers: %s", c.quote([]byte(rpc.Message)))}
	case !ok || !l.inSession(cl):
		return rpc
	}
	confirmed := mentionsSession().MatchString(rpc.Message) && l.refusesAll(cl, rpc.Message)
	if confirmed || rejectsSession(rpc, addressed) {
		return l.expire(fmt.Errorf("%s answered: %s", l.shown, c.quote([]byte(rpc.Message))), confirmed)
	}
	return rpc
}

// anonymous handles a reply without an id. It may be meant for the one pending
// call, but some servers answer notifications in this way.
func (c *Conn) anonymous(m *jsonrpc.Message) {
	cl, outcome := c.sole(), m.Result
	afterNotification := c.answeredID.Load() <= c.toldAt.Load()
	if m.Error != nil {
		rpc := rpcError(m.Error)
		if cl != nil && isHandshake(cl.method) {
			c.doubt(cl, rpc)
			return
		}
		outcome, afterNotification = m.Error, afterNotification && rpc.Code != jsonrpc.CodeParseError
	}
	c.warn(faultAnonymous, "the server sent a reply without an id", outcome)
	if cl != nil && !afterNotification && cl.doubt.Load() == nil {
		c.doubt(cl, badReply(fmt.Errorf("it has no id: %s", c.quote(outcome))))
	}
}

// doubt fails a call, which may be nil, unless its reply comes soon.
func (c *Conn) doubt(cl *call, err error) {
	if cl != nil && cl.doubt.CompareAndSwap(nil, &err) {
		time.AfterFunc(doubtWait, func() { c.settle(cl, nil, err) })
	}
}

func (c *Conn) notified(m *jsonrpc.Message, carrier *call) {
	switch m.Method {
	case methodProgress:
		if cl := c.lookup(parseID(jsonrpc.Get(m.Params, revision.MetaProgressToken))); cl != nil {
			cl.ex.Progress(m.Params)
		}
	case methodCancelled:
		id := jsonrpc.Get(m.Params, "requestId")
		if cl := c.lookup(parseID(id)); cl != nil && cl.method == methodListen {
			c.settle(cl, nil, nil)
			return
		}
		c.withdrawQuestion(id)
	case methodAcknowledged:
		cl := c.lookup(parseID(jsonrpc.Get(jsonrpc.Get(m.Params, "_meta"), revision.MetaSubscriptionID)))
		if cl == nil {
			cl = carrier
		}
		if cl != nil && cl.method == methodListen {
			cl.ex.Progress(m.Params)
		}
	default:
		c.handler.Notify(carrier.carrier(), m.Method, withoutSubscription(m.Params))
	}
}

// withoutSubscription removes the id of our listen, which means nothing to others.
func withoutSubscription(params json.RawMessage) json.RawMessage {
	meta := jsonrpc.Get(params, "_meta")
	if jsonrpc.Get(meta, revision.MetaSubscriptionID) == nil {
		return params
	}
	if meta = jsonrpc.Set(meta, revision.MetaSubscriptionID, nil); string(meta) == "{}" {
		meta = nil
	}
	return jsonrpc.Set(params, "_meta", meta)
}
