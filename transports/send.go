package transports

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// Send makes a request, and never blocks. It does not keep the request's bytes.
func (c *Conn) Send(req *Request, ex Exchange) ID {
	if req.Frame != nil {
		return c.relay.send(req, ex)
	}
	cl := &call{id: c.pending.newID(), method: req.method(), ex: ex, relayed: true, asTask: req.AsTask, open: req.Open, capabilities: req.Capabilities}
	cl.longLived = extension.IsStream(cl.method)
	cl.frame = c.encoder.relayed(cl.id, req)
	if !c.modern && req.LogLevel != "" {
		c.level.lower(req.LogLevel)
	}
	c.start(cl, req)
	return cl.id
}

// Cancel gives up on a request, and never blocks. If none of it was written, it
// is withdrawn: Cancel returns false, and there is no Reply. Otherwise the server
// is told and a late Reply is still delivered. Over Streamable HTTP, where the
// response is closed, that is an error.
func (c *Conn) Cancel(id ID, reason string) (sent bool) {
	cl := c.pending.get(id)
	if cl == nil {
		return true
	}
	if cl.withdraw() {
		return !c.drop(cl)
	}
	if cl.cancelled.Swap(true) {
		return true
	}
	if task := cmp.Or(cl.next.Load(), cl); task.isTask {
		task.stop() // Its follower tells the server.
		return true
	}
	switch serverKnows := c.transport.abort(cl); {
	case cl.method == methodInitialize:
	case cl.verbatim != nil:
		c.relay.Post(methodCancelled, cl.verbatim.Cancellation(reason))
	case !serverKnows && !isHandshake(cl.method):
		params := id.append([]byte(`{"requestId":`))
		if reason != "" {
			params = jsonrpc.AppendQuote(append(params, `,"reason":`...), reason)
		}
		c.transport.sendOneWay(c.notification(methodCancelled, append(params, '}')), cl)
	}
	return true
}

// Forget drops a cancelled request for good. A reply to it is ignored.
func (c *Conn) Forget(id ID) {
	if cl := c.pending.get(id); cl != nil {
		cl.withdraw()
		c.drop(cl)
	}
}

// Drain blocks until no request is pending, or ctx ends.
func (c *Conn) Drain(ctx context.Context) { c.pending.unfinished.Wait(ctx) }

// List reads a whole list. It is empty if the server lacks the capability or the
// method. At a limit, or a cursor that repeats or is refused, it warns and keeps
// what it has. It leaves out items that are nested too deeply, and over modern
// HTTP tools whose x-mcp-header annotations are invalid. With an error it returns
// the pages before it.
func (c *Conn) List(ctx context.Context, kind ListKind) (List, error) {
	if !c.advertises(kind.capability()) {
		return List{}, nil
	}
	p := pager{conn: c, kind: kind, cursors: make(map[string]bool)}
	return p.read(ctx)
}

// Probe returns nil once the server has sent any reply, an error included. It
// pings, or sends server/discover to a modern server. Some servers ignore that, so
// half-way to the deadline it also asks for a list, and from then on starts with
// whichever was answered.
func (c *Conn) Probe(ctx context.Context) error { return c.prober.probe(ctx) }

// Subscribe asks for a resource's updates, which go to [Handler.Notify]. It returns
// once the server has agreed. One Unsubscribe undoes any number of these calls, and
// so does the end of the Conn.
func (c *Conn) Subscribe(ctx context.Context, uri string) error {
	if c.modern {
		return c.subscriptions.add(ctx, uri)
	}
	_, err := c.roundTrip(ctx, methodSubscribe, uriParams(uri))
	return err
}

// Unsubscribe ends a subscription.
func (c *Conn) Unsubscribe(ctx context.Context, uri string) error {
	if c.modern {
		c.subscriptions.remove(uri, nil)
		return nil
	}
	_, err := c.roundTrip(ctx, methodUnsubscribe, uriParams(uri))
	return err
}

// RootsChanged tells a legacy server to ask for its roots again. It never blocks.
func (c *Conn) RootsChanged() {
	if !c.modern {
		c.transport.sendOneWay(c.notification("notifications/roots/list_changed", nil), nil)
	}
}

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

// newCall makes a request of the Conn's own.
func (c *Conn) newCall(method string, params json.RawMessage, ex Exchange) *call {
	id := c.pending.newID()
	return &call{id: id, method: method, ex: ex, frame: c.encoder.own(id, method, params)}
}

// notification returns the frame of a notification that is about to be sent.
func (c *Conn) notification(method string, params json.RawMessage) []byte {
	c.pending.lastBeforeNotification.Store(int64(c.pending.lastID()))
	return frame(jsonrpc.AppendNotification(nil, method, params))
}

// start registers a call and sends it. Only a relayed call has a req.
func (c *Conn) start(cl *call, req *Request) {
	c.transport.prepare(cl, req)
	c.pending.add(cl) // first, so that a Conn that ends after the check below finds it
	if err := c.Err(); err != nil {
		c.transport.abort(cl)
		c.complete(cl, nil, requestFailure(err, true))
	} else if !cl.relayed || !c.level.hold(cl) {
		c.transport.send(cl)
	}
}

// complete ends a call with its outcome, unless it has ended.
func (c *Conn) complete(cl *call, result json.RawMessage, err error) {
	if !c.pending.remove(cl) {
		return
	}
	defer c.pending.finish(cl)
	defer c.tasks.Recover()
	c.unregister(cl)
	c.transport.release(cl)
	cl.ex.Reply(result, err)
}

func (c *Conn) unregister(cl *call) {
	c.relay.forget(cl)
	if cl.isTask {
		cl.stop()
	}
}

// drop ends a call without a Reply, and reports false if it had ended.
func (c *Conn) drop(cl *call) bool {
	if !c.pending.remove(cl) {
		return false
	}
	c.unregister(cl)
	c.transport.abort(cl)
	c.pending.finish(cl)
	return true
}

// abandon cancels and forgets a call of the Conn's own, unless it has ended.
func (c *Conn) abandon(cl *call) {
	c.Cancel(cl.id, "no longer needed")
	c.Forget(cl.id)
}
