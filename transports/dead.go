package transports

import (
	"context"
	"errors"
)

// refusesEverything reports whether the session is dead, although the refusal of a call
// does not say so: a ping is refused in the same way. So must a list be, since a server
// that lacks ping may have one error for everything. The call may still have run, and
// be what ended the session.
//
// Over legacy SSE a session ends with its stream, and a transparent one is its client's to judge.
func (h httpCall) refusesEverything(refusal error) bool {
	c := h.conn
	if !h.relayed || c.modern || c.relay != nil || h.session.sseEndpoint != nil || h.session.pingsHang.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(h.ctx, excerptWait)
	defer cancel()
	for _, byList := range []bool{false, true} {
		_, err := c.roundTrip(ctx, c.prober.method(byList), nil)
		if errors.Is(err, context.DeadlineExceeded) && !byList {
			h.session.pingsHang.Store(true) // or it would delay each of the server's errors
		}
		if err == nil || codeOf(err) != codeOf(refusal) {
			return false
		}
	}
	// A server that declares no list says nothing by refusing one.
	return c.advertises(Tools.capability()) || c.advertises(Prompts.capability()) || c.advertises(Resources.capability())
}

// codeOf returns the JSON-RPC code of a refusal, or else its HTTP status, or else zero.
func codeOf(err error) int64 {
	if rpc := rpcOf(err); rpc != nil {
		return rpc.Code
	}
	if status, ok := errors.AsType[*statusError](err); ok {
		return int64(status.code)
	}
	return 0
}
