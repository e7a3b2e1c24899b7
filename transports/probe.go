package transports

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// pingWait is how long a probe without a deadline waits before it tries a list.
const pingWait = 15 * time.Second

// Probe returns nil once the server has sent any reply, an error included. It
// pings, or sends server/discover to a modern server. Some servers ignore that, so
// half-way to the deadline it also asks for a list, and from then on starts with
// whichever was answered.
func (c *Conn) Probe(ctx context.Context) error {
	patience := pingWait
	if deadline, ok := ctx.Deadline(); ok {
		patience = time.Until(deadline) / 2
	}
	if ctx.Err() != nil {
		return noAnswer(ctx, "a probe")
	}
	second := time.NewTimer(patience)
	defer second.Stop()

	pinged, listed := make(waiter, 1), make(waiter, 1)
	var sent []*call
	defer func() {
		for _, cl := range sent {
			c.abandon(cl)
		}
	}()
	send := func(byList bool) {
		w := pinged
		if byList {
			w = listed
		}
		cl := c.newCall(c.probeMethod(byList), nil, w)
		sent = append(sent, cl)
		c.start(cl, nil)
	}
	listFirst := c.probeByList.Load()
	send(listFirst)
	var failed error
	for failures := 0; failures < len(sent); {
		var out outcome
		byList := false
		select {
		case <-ctx.Done():
			return cmp.Or(failed, noAnswer(ctx, "a probe"))
		case <-second.C:
			send(!listFirst)
			continue
		case out = <-pinged:
		case out = <-listed:
			byList = true
		}
		if answered(out.err) {
			c.probeByList.Store(byList)
			return nil
		}
		failures, failed = failures+1, cmp.Or(failed, out.err)
		// Some HTTP servers refuse a method that they lack with a bare status.
		if status, ok := errors.AsType[*statusError](out.err); ok && status.refusal() && c.Err() == nil && second.Stop() {
			send(!listFirst)
		}
	}
	return failed
}

// probeMethod returns the method of a probe: a list that the server has, or a ping.
func (c *Conn) probeMethod(byList bool) string {
	switch {
	case byList:
		for _, kind := range []ListKind{Tools, Prompts, Resources} {
			if c.can(kind.capability()) {
				return kind.method()
			}
		}
		return Tools.method()
	case c.modern:
		return methodDiscover
	default:
		return methodPing
	}
}

// answered reports whether err, the outcome of a request, came from a reply. A 429
// counts, since a new connection would only lose the running calls and add to the load.
func answered(err error) bool {
	_, rejected := rpcCode(err)
	status, refused := errors.AsType[*statusError](err)
	return err == nil || rejected || refused && status.code == http.StatusTooManyRequests || failure.Of(err).Class == failure.BadReply
}
