package transports

import (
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	type verdict struct {
		byList bool
		err    error
	}
	verdicts := make(chan verdict, 2)
	launch := func(byList bool) {
		go func() { verdicts <- verdict{byList, c.probe(ctx, byList)} }()
	}
	first := c.probeByList.Load()
	launch(first)
	second := time.NewTimer(patience)
	defer second.Stop()
	var failed error
	for running := 1; ; {
		select {
		case <-second.C:
			launch(!first)
			running++
		case v := <-verdicts:
			running--
			if answered(v.err) {
				c.probeByList.Store(v.byList)
				cancel()
				for range running {
					<-verdicts
				}
				return nil
			}
			if failed == nil {
				failed = v.err
			}
			// Some HTTP servers refuse a method that they lack with a bare status.
			if status, ok := errors.AsType[*statusError](v.err); ok && status.refusal() && c.Err() == nil && second.Stop() {
				launch(!first)
				running++
			}
			if running == 0 {
				return failed
			}
		}
	}
}

func (c *Conn) probe(ctx context.Context, byList bool) error {
	method := methodPing
	switch {
	case byList:
		method = Tools.method()
		for _, kind := range []ListKind{Resources, Prompts, Tools} {
			if c.can(kind.capability()) {
				method = kind.method()
			}
		}
	case c.modern:
		method = methodDiscover
	}
	_, err := c.roundTrip(ctx, method, nil)
	if err != nil && ctx.Err() != nil {
		return noAnswer(ctx, "a probe")
	}
	return err
}

// answered reports whether err, the outcome of a request, came from a reply. A 429
// counts, since a new connection would only lose the running calls and add to the load.
func answered(err error) bool {
	_, rejected := rpcCode(err)
	status, refused := errors.AsType[*statusError](err)
	return err == nil || rejected || refused && status.code == http.StatusTooManyRequests || failure.Of(err).Class == failure.BadReply
}
