package transports

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

// pingWait is how long a probe without a deadline waits before it tries a list.
const pingWait = 15 * time.Second

// A prober finds out whether a server is alive. See [Conn.Probe].
type prober struct {
	conn      *Conn
	listFirst atomic.Bool // the last probe was answered to its list, not to its ping
}

func (p *prober) probe(ctx context.Context) error {
	c := p.conn
	delay := pingWait
	if deadline, ok := ctx.Deadline(); ok {
		delay = time.Until(deadline) / 2
	}
	if ctx.Err() != nil {
		return noAnswer(ctx, "a probe")
	}
	second := time.NewTimer(delay)
	defer second.Stop()

	pinged, listed := make(waiter, 1), make(waiter, 1)
	running := 0
	send := func(byList bool) *call {
		w := pinged
		if byList {
			w = listed
		}
		cl := c.newCall(p.method(byList), nil, w)
		running++
		c.start(cl, nil)
		return cl
	}
	listFirst := p.listFirst.Load()
	defer c.abandon(send(listFirst))
	var failed error
	for running > 0 {
		var out outcome
		byList := false
		select {
		case <-ctx.Done():
			return cmp.Or(failed, noAnswer(ctx, "a probe"))
		case <-second.C:
			defer c.abandon(send(!listFirst))
			continue
		case out = <-pinged:
		case out = <-listed:
			byList = true
		}
		if answered(out.err) {
			p.listFirst.Store(byList)
			return nil
		}
		running, failed = running-1, cmp.Or(failed, out.err)
		// Some HTTP servers refuse a method that they lack with a bare status.
		if status, ok := errors.AsType[*statusError](out.err); ok && status.unsupported() && c.Err() == nil && second.Stop() {
			defer c.abandon(send(!listFirst))
		}
	}
	return failed
}

// method returns what to ask for: a list that the server has, or a ping.
func (p *prober) method(byList bool) string {
	switch {
	case byList:
		for _, kind := range []ListKind{Tools, Prompts, Resources} {
			if p.conn.advertises(kind.capability()) {
				return kind.method()
			}
		}
		return Tools.method()
	case p.conn.modern:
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
