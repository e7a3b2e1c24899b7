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
// A transparent session is its client's to judge.
func (h httpCall) refusesEverything(refusal error) bool {
	c, s := h.conn, h.session
	switch {
	case !h.relayed || c.modern || c.relay != nil || s.pingsHang.Load():
		return false
	case s.sseEndpoint == nil:
		return s.refusesAlike(h.ctx, refusal)
	}
	// Over legacy SSE the replies come on the stream, whose reader may be our caller.
	if !s.checking.Swap(true) {
		c.tasks.Go(func() {
			defer s.checking.Store(false)
			if s.refusesAlike(c.ctx, refusal) {
				_ = s.expire(errors.New("it refuses every request: "+c.quote([]byte(refusal.Error()))), false) // The call has had its error.
			}
		})
	}
	return false
}

func (s *httpSession) refusesAlike(ctx context.Context, refusal error) bool {
	c := s.conn
	ctx, cancel := context.WithTimeout(ctx, excerptWait)
	defer cancel()
	for _, byList := range []bool{false, true} {
		_, err := c.roundTrip(ctx, c.prober.method(byList), nil)
		if errors.Is(err, context.DeadlineExceeded) && !byList {
			s.pingsHang.Store(true) // or it would delay each of the server's errors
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
