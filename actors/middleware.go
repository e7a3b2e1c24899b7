package actors

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An Invocation is one request, as middleware sees it.
type Invocation struct {
	Profile string
	// Request is what the caller asked for. Middleware may change it before it calls the
	// next Handler, by replacing its bytes and not by writing to them.
	Request messages.Request
	// Server and Name are the server, and its own name for the tool, prompt or resource.
	// Server is empty if the request names none. Changing them has no effect.
	Server, Name string
}

// A Handler carries out a request.
type Handler func(context.Context, *Invocation) (messages.Result, error)

// Middleware wraps the handling of requests. It sees each one once, on the goroutine and
// the node that it was made on, before it is validated or approved. It can change the
// request or its outcome, or refuse it by not calling next. An error of its own reaches
// the caller inside a [*messages.Error] of the kind [messages.Refused].
//
// A gateway reads a client's next request only when this one waits, so middleware that is
// about to block should first call the request's [messages.Caller.Waiting], if it is set.
type Middleware func(next Handler) Handler

// intercept resolves a request first, so that middleware cannot be passed by a name that
// is not yet listed. If that fails, the innermost handler returns the error.
func (p *pipeline) intercept(ctx context.Context, call *backend.Call) (messages.Result, error) {
	asked := call.Request
	unresolved := checkMethod(&asked)
	if unresolved == nil {
		unresolved = p.route(ctx, call, func(registry.Route) error { return nil })
	}
	in := &Invocation{Profile: call.Profile, Request: asked, Name: asked.Name}
	if call.Entry != nil {
		in.Server, in.Name = call.Entry.Name, call.Name
	}
	var sent atomic.Bool
	handler := Handler(func(ctx context.Context, in *Invocation) (_ messages.Result, err error) {
		req := in.Request
		if unresolved != nil && req.Method == asked.Method && req.Server == asked.Server && req.Name == asked.Name {
			return messages.Result{}, unresolved
		}
		own := &backend.Call{Profile: call.Profile, Request: req, Client: call.Client, Began: call.Began, Timeout: call.Timeout, MaxTimeout: call.MaxTimeout, Approved: call.Approved}
		if sent.Swap(true) {
			own.Began = time.Now() // A retry has its own timeout.
		}
		defer p.recoverCallback(own, &err)
		return p.send(ctx, own)
	})
	for _, m := range slices.Backward(p.middleware) {
		handler = m(handler)
	}
	result, err := handler(ctx, in)
	if _, ours := errors.AsType[*messages.Error](err); err != nil && !ours {
		err = &messages.Error{Kind: messages.Refused, Server: in.Server, Name: asked.Name, Cause: err.Error(), RetrySafe: !sent.Load(), Err: err}
	}
	return result, err
}
