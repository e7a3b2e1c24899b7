package transports

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// An ID names one request of one Conn. It is never zero.
type ID int64

// idBase keeps our ids apart from those of a server's questions, which count from
// zero: a server that logs what it reads to stdout would seem to answer us.
const idBase = 1000

func (id ID) append(dst []byte) []byte { return strconv.AppendInt(dst, int64(id), 10) }

// parseID reads one of our ids, also when it comes back as a string or a float.
// It returns zero for anything else.
func parseID(raw json.RawMessage) ID {
	if len(raw) > 2 && raw[0] == '"' {
		raw = raw[1 : len(raw)-1]
	}
	if len(raw) == 0 || len(raw) > 32 {
		return 0
	}
	n, err := strconv.ParseFloat(string(raw), 64)
	if err != nil || n != float64(ID(n)) {
		return 0
	}
	return ID(n)
}

// The stages of a call.
const (
	unwritten int32 = iota
	withdrawn
	written // in part at least, so the server may get it
)

// A call is one request, from when it is made until it has ended.
type call struct {
	id     ID
	method string
	ex     Exchange
	frame  []byte // owned by the link once it is sent
	// relayed marks a call made by Send, whose Exchange the Handler knows.
	relayed bool
	// standing marks a call that nobody waits for, so Drain does not either.
	standing bool

	stage     atomic.Int32
	cancelled atomic.Bool
	doubt     atomic.Pointer[error] // what ends it, unless its reply comes soon
	done      atomic.Bool

	// Over HTTP only.
	header http.Header
	ctx    context.Context
	stop   context.CancelFunc
}

// begin claims the call for writing, unless it was withdrawn.
func (cl *call) begin() bool { return cl.stage.CompareAndSwap(unwritten, written) }

// withdraw reports whether the server will never see the call, and makes sure of it.
func (cl *call) withdraw() bool {
	return cl.stage.CompareAndSwap(unwritten, withdrawn) || cl.stage.Load() == withdrawn
}

// carrier returns what the Handler knows the call by. The call may be nil.
func (cl *call) carrier() Exchange {
	if cl == nil || !cl.relayed {
		return nil
	}
	return cl.ex
}

// Send makes a request, and never blocks. It does not keep the request's bytes.
func (c *Conn) Send(req *Request, ex Exchange) ID {
	cl := &call{id: ID(c.lastID.Add(1)), method: req.method(), ex: ex, relayed: true}
	cl.frame = c.encode(cl.id, req)
	if !c.modern && req.LogLevel != "" {
		c.lowerLevel(req.LogLevel)
	}
	c.start(cl, req)
	return cl.id
}

// newCall makes a request of the Conn's own.
func (c *Conn) newCall(method string, params json.RawMessage, ex Exchange) *call {
	cl := &call{id: ID(c.lastID.Add(1)), method: method, ex: ex}
	if c.modern {
		meta := c.appendProtocolMeta([]byte("{"), nil, "")
		params = jsonrpc.Set(params, "_meta", closeObject(meta))
	}
	cl.frame = frame(jsonrpc.AppendRequest(nil, cl.id.append(nil), method, params))
	return cl
}

// notification returns the frame of a notification that is about to be sent.
func (c *Conn) notification(method string, params json.RawMessage) []byte {
	c.toldAt.Store(c.lastID.Load())
	return frame(jsonrpc.AppendNotification(nil, method, params))
}

// start registers a call and sends it. Only a relayed call has a req.
func (c *Conn) start(cl *call, req *Request) {
	c.link.prepare(cl, req)
	c.mu.Lock()
	if err := c.Err(); err != nil {
		c.mu.Unlock()
		c.link.abort(cl)
		c.reply(cl, nil, classed(err, true))
		return
	}
	c.pending[cl.id] = cl
	if !cl.standing {
		c.busy++
	}
	held := cl.relayed && c.level.hold(cl)
	c.mu.Unlock()
	if !held {
		c.link.send(cl)
	}
}

// Cancel gives up on a request, and never blocks. If none of it was written, it
// is withdrawn: Cancel returns false, and there is no Reply. Otherwise the server
// is told and a late Reply is still delivered. Over Streamable HTTP, where the
// response is closed, that is an error.
func (c *Conn) Cancel(id ID, reason string) (sent bool) {
	cl := c.lookup(id)
	if cl == nil {
		return true
	}
	if cl.withdraw() {
		return !c.forget(cl)
	}
	if cl.cancelled.Swap(true) {
		return true
	}
	if understood := c.link.abort(cl); !understood && !isHandshake(cl.method) {
		params := id.append([]byte(`{"requestId":`))
		if reason != "" {
			params = jsonrpc.AppendQuote(append(params, `,"reason":`...), reason)
		}
		c.link.tell(c.notification(methodCancelled, append(params, '}')))
	}
	return true
}

// Forget drops a cancelled request for good. A reply to it is ignored.
func (c *Conn) Forget(id ID) {
	if cl := c.lookup(id); cl != nil {
		cl.withdraw()
		c.forget(cl)
	}
}

func (c *Conn) forget(cl *call) bool {
	if !c.take(cl) {
		return false
	}
	c.link.abort(cl)
	c.finish(cl)
	return true
}

// settle ends a call with its outcome, unless it has ended.
func (c *Conn) settle(cl *call, result json.RawMessage, err error) {
	if !c.take(cl) {
		return
	}
	defer c.finish(cl)
	c.link.release(cl)
	c.reply(cl, result, err)
}

func (c *Conn) reply(cl *call, result json.RawMessage, err error) {
	defer c.recoverPanic()
	cl.ex.Reply(result, err)
}

// take wins the right to end a call. The winner calls finish.
func (c *Conn) take(cl *call) bool {
	if cl.done.Swap(true) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pending, cl.id)
	return true
}

func (c *Conn) finish(cl *call) {
	if cl.standing {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy--; c.busy == 0 && c.idle != nil {
		close(c.idle)
		c.idle = nil
	}
}

// crowded reports whether so many requests are under way that more are likely to follow.
func (c *Conn) crowded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.busy > 3
}

func (c *Conn) lookup(id ID) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[id]
}

// calls returns what is pending, oldest first.
func (c *Conn) calls() []*call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.pending), func(a, b *call) int { return cmp.Compare(a.id, b.id) })
}

// sole returns the only call that the server can be answering, or nil.
func (c *Conn) sole() *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	var only *call
	for _, cl := range c.pending {
		if cl.standing || cl.stage.Load() != written {
			continue
		}
		if only != nil {
			return nil
		}
		only = cl
	}
	return only
}

type outcome struct {
	result json.RawMessage
	err    error
}

// A waiter is the Exchange of a goroutine that waits. It has room for one outcome.
type waiter chan outcome

func (waiter) Progress(json.RawMessage)                  {}
func (w waiter) Reply(result json.RawMessage, err error) { w <- outcome{result, err} }

// roundTrip makes a request of the Conn's own and waits for the reply.
func (c *Conn) roundTrip(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, noAnswer(ctx, method)
	}
	w := make(waiter, 1)
	cl := c.newCall(method, params, w)
	c.start(cl, nil)
	select {
	case out := <-w:
		return out.result, out.err
	case <-ctx.Done():
		c.abandon(cl)
		return nil, noAnswer(ctx, method)
	}
}

func (c *Conn) abandon(cl *call) {
	c.Cancel(cl.id, "no longer needed")
	c.Forget(cl.id)
}
