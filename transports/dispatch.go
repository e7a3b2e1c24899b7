package transports

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

const (
	// replyGrace is how long a call still gets for a proper reply, after something
	// that may have been its broken one.
	replyGrace = time.Second
	// A server may send floodBurst notifications and lines of noise at once, and then
	// floodRate a second. Reading faster would let one flood take two cores, the
	// server's and ours, from the calls of all the others.
	floodBurst, floodRate = 2000, 10_000
	// shortestPause keeps the pauses in reading a flood few.
	shortestPause = 20 * time.Millisecond
)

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

// dispatch acts on one valid message.
func (d *decoder) dispatch(m *jsonrpc.Message) {
	if d.conn.received != nil {
		d.conn.received(m.Raw)
	}
	switch {
	case d.conn.relay != nil && d.conn.relay.take(m, d.related):
	case m.Method == "" || m.Result != nil || m.Error != nil: // some replies repeat the method
		d.replied(m)
	case jsonrpc.IsNull(m.ID):
		d.notified(m)
		d.throttle()
	default:
		d.conn.questions.receive(m, d.related)
	}
}

// throttle counts something that answers no call, and holds up a reader that is past
// the rate. Nothing is lost: the server waits for room to write.
func (d *decoder) throttle() {
	if ahead := d.conn.flood.Reserve().Delay(); ahead >= shortestPause {
		wait.Sleep(d.conn.ctx, ahead)
	}
}

func (d *decoder) replied(m *jsonrpc.Message) {
	id := parseID(m.ID)
	cl := d.conn.pending.get(id)
	switch {
	case cl != nil && cl.stage.Load() == written && !cl.isTask:
		d.conn.pending.lastReplied.Store(int64(id))
		if m.Error != nil || !d.conn.followers.follow(d.conn, cl, m.Result) {
			result, err := d.outcomeOf(m, cl)
			d.conn.complete(cl, result, err)
		}
	case m.Error != nil && d.related != nil && !d.conn.pending.issued(id):
		d.conn.complete(d.related, nil, d.conn.transport.classify(d.related, rpcError(m.Error), false))
	case jsonrpc.IsNull(m.ID) && (m.Error != nil || m.Result != nil):
		d.repliedWithoutID(m)
	case !d.conn.pending.issued(id): // otherwise it is late or repeated, which is harmless
		d.conn.warnings.report(faultUnknownID, "ignored a reply to a request that was never made, with id", m.ID)
	}
}

func (d *decoder) outcomeOf(m *jsonrpc.Message, cl *call) (json.RawMessage, error) {
	hasResult := !jsonrpc.IsNull(m.Result)
	if hasResult && m.Error != nil {
		d.conn.warnings.report(faultAmbiguous, "a reply has both a result and an error", m.Error)
	}
	switch {
	case m.Error != nil && (!hasResult || !isBlank(m.Error)):
		return nil, d.conn.transport.classify(cl, rpcError(m.Error), true)
	case d.conn.modern && !cl.open && !knownType(m.Result):
		return nil, badReply(fmt.Errorf("its resultType is unknown: %s", d.conn.quote(jsonrpc.Get(m.Result, "resultType"))))
	case jsonrpc.IsObject(m.Result):
		return m.Result, nil
	case m.Result == nil:
		return nil, badReply(errors.New("it has neither a result nor an error"))
	default:
		return nil, badReply(fmt.Errorf("its result is not an object: %s", d.conn.quote(m.Result)))
	}
}

// knownType reports whether a modern result is one that we can act on. Any other
// would pass for a call that had succeeded.
func knownType(result json.RawMessage) bool {
	kind := jsonrpc.Get(result, "resultType")
	return jsonrpc.IsNull(kind) || string(kind) == `"complete"` || string(kind) == `"input_required"`
}

// isBlank reports whether a member is just some language's zero value.
func isBlank(raw json.RawMessage) bool {
	return slices.Contains([]string{"false", "0", `""`, "{}", "[]", `{"code":0,"message":""}`}, string(raw))
}

// repliedWithoutID handles a reply that may be meant for the only pending call, or
// for none: some servers answer notifications in this way.
func (d *decoder) repliedWithoutID(m *jsonrpc.Message) {
	cl, outcome := d.conn.pending.onlyWritten(), m.Result
	afterNotification := d.conn.pending.lastReplied.Load() <= d.conn.pending.lastBeforeNotification.Load()
	if m.Error != nil {
		rpc := rpcError(m.Error)
		if cl != nil && isHandshake(cl.method) {
			d.failSoon(cl, rpc)
			return
		}
		outcome, afterNotification = m.Error, afterNotification && rpc.Code != jsonrpc.CodeParseError
	}
	d.conn.warnings.report(faultNoID, "the server sent a reply without an id", outcome)
	if cl != nil && !afterNotification && cl.likelyErr.Load() == nil {
		d.failSoon(cl, badReply(fmt.Errorf("it has no id: %s", d.conn.quote(outcome))))
	}
}

// failSoon fails a call, which may be nil, unless its reply comes soon.
func (d *decoder) failSoon(cl *call, err error) {
	if cl != nil && cl.likelyErr.CompareAndSwap(nil, &err) {
		time.AfterFunc(replyGrace, func() { d.conn.complete(cl, nil, err) })
	}
}

func (d *decoder) notified(m *jsonrpc.Message) {
	if d.notifiedOfOpen(m) {
		return
	}
	switch m.Method {
	case methodProgress:
		if cl := d.conn.pending.get(parseID(jsonrpc.Get(m.Params, revision.MetaProgressToken))); cl != nil && cl.isTask {
			cl.ex.Progress(extension.RelatedTo(m.Params, ""))
		} else if cl != nil {
			cl.ex.Progress(m.Params)
		}
	case extension.TaskStatus, extension.TaskChanged:
		if f := d.conn.followers.find(jsonrpc.GetString(m.Params, "taskId")); f != nil {
			f.signal()
		}
	case methodCancelled:
		id := jsonrpc.Get(m.Params, "requestId")
		if cl := d.conn.pending.get(parseID(id)); cl != nil && cl.method == methodListen {
			d.conn.complete(cl, nil, nil)
			return
		}
		d.conn.questions.withdraw(id)
	case methodAcknowledged:
		cl := d.conn.pending.get(parseID(jsonrpc.Get(jsonrpc.Get(m.Params, "_meta"), revision.MetaSubscriptionID)))
		if cl == nil {
			cl = d.related
		}
		if cl != nil && cl.method == methodListen {
			cl.ex.Progress(m.Params)
		}
	default:
		if related, params, ok := d.conn.followers.relate(d.related, m.Params); ok {
			d.conn.handler.Notify(related.exchange(), m.Method, withoutSubscription(params))
		}
	}
}

// notifiedOfOpen reports whether a notification bears the id of an open request, which has been given it.
func (d *decoder) notifiedOfOpen(m *jsonrpc.Message) bool {
	if m.Method == methodProgress {
		return false
	}
	cl := d.conn.pending.get(parseID(jsonrpc.Get(jsonrpc.Get(m.Params, "_meta"), revision.MetaSubscriptionID)))
	ex, ok := cl.exchange().(extension.Exchange)
	if ok && cl.open {
		ex.Notify(m.Method, m.Params)
	}
	return ok && cl.open
}

// withoutSubscription removes the id of our listen, which means nothing to others.
func withoutSubscription(params json.RawMessage) json.RawMessage {
	meta := jsonrpc.Get(params, "_meta")
	if jsonrpc.Get(meta, revision.MetaSubscriptionID) == nil {
		return params
	}
	meta = jsonrpc.Set(meta, revision.MetaSubscriptionID, nil)
	if string(meta) == "{}" {
		meta = nil
	}
	return jsonrpc.Set(params, "_meta", meta)
}
