package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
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

	state *interception
}

// Times returns how long the request has waited for its turn or for its server to start, and how
// long the server has had it. They are known when the next Handler has returned, and add up if
// that is called again. Both are zero for an Invocation that middleware has made itself.
func (in *Invocation) Times() (queued, atServer time.Duration) {
	if in.state == nil {
		return 0, 0
	}
	times := in.state.addTimes(backend.Times{})
	return times.Queued, times.AtServer
}

// An interception is what the pipeline keeps of a call while middleware has it.
type interception struct {
	call  *backend.Call
	asked messages.Request
	// unresolved is why the request that was asked for leads nowhere.
	unresolved error
	sent       atomic.Bool
	// answer is the last result that middleware was given, which needs no second check.
	answer atomic.Pointer[json.RawMessage]

	// Middleware may send a request several times at once.
	mu    sync.Mutex
	times backend.Times
}

// addTimes returns the sum so far.
func (s *interception) addTimes(more backend.Times) backend.Times {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times.Add(more)
	return s.times
}

// isAnswer reports whether raw is the very bytes that middleware was given.
func (s *interception) isAnswer(raw json.RawMessage) bool {
	given := s.answer.Load()
	return given != nil && len(*given) == len(raw) && (len(raw) == 0 || &(*given)[0] == &raw[0])
}

// A Handler carries out a request.
type Handler func(context.Context, *Invocation) (messages.Result, error)

// Middleware wraps the handling of requests. It sees each one once, on the goroutine and
// the node that it was made on, before it is validated or approved. It can change the
// request or its outcome, or refuse it by not calling next. An error of its own reaches
// the caller inside a [*messages.Error] of the kind [messages.Refused]. A result of its own
// must have a JSON object in Raw.
//
// The function is called once, when the System is made, so it can set up state for all calls.
//
// A gateway reads a client's next request only when this one waits, so middleware that is
// about to block should first call the request's [messages.Caller.Waiting], if it is set.
type Middleware func(next Handler) Handler

func (p *pipeline) use(chain []Middleware) {
	if len(chain) == 0 {
		return
	}
	p.middleware = p.sendInvocation
	for _, m := range slices.Backward(chain) {
		p.middleware = m(p.middleware)
	}
}

// intercept resolves a request first, so that middleware cannot be passed by a name that
// is not yet listed. If that fails, the innermost handler returns the error.
func (p *pipeline) intercept(ctx context.Context, call *backend.Call) (messages.Result, error) {
	state := &interception{call: call, asked: call.Request, unresolved: checkMethod(call)}
	if state.unresolved == nil {
		state.unresolved = p.route(ctx, call, func(registry.Route) error { return nil })
	}
	state.call, state.times = new(*call), call.Times // Middleware may go on sending after it has returned.
	in := &Invocation{Profile: call.Profile, Request: state.asked, Name: state.asked.Name, state: state}
	if call.Entry != nil {
		in.Server, in.Name = call.Entry.Name, call.Name
	}
	server := in.Server
	result, err := p.middleware(ctx, in)
	call.Times = state.addTimes(backend.Times{})
	if _, ours := errors.AsType[*messages.Error](err); err != nil && !ours {
		err = &messages.Error{Kind: messages.Refused, Server: server, Name: state.asked.Name, Cause: err.Error(), RetrySafe: !state.sent.Load(), Err: err}
	}
	// A gateway splices the result into its client's stream, which anything else would break.
	if err == nil && !state.isAnswer(result.Raw) && jsonrpc.ValidObject(result.Raw) == nil {
		return messages.Result{}, &messages.Error{
			Kind: messages.BadReply, Server: server, Name: state.asked.Name, RetrySafe: !state.sent.Load(),
			Cause: "the host's middleware returned a result that is not a JSON object",
		}
	}
	return result, err
}

// sendInvocation is the Handler inside all middleware.
func (p *pipeline) sendInvocation(ctx context.Context, in *Invocation) (_ messages.Result, err error) {
	state, req := in.state, in.Request
	if state == nil { // Middleware has made a request of its own.
		state = &interception{call: &backend.Call{Profile: in.Profile, Began: time.Now()}}
	}
	if asked := &state.asked; state.unresolved != nil && req.Method == asked.Method && req.Server == asked.Server && req.Name == asked.Name {
		return messages.Result{}, state.unresolved
	}
	own := new(*state.call)
	own.Request, own.Times = req, backend.Times{}
	own.Request.Method = cmp.Or(req.Method, messages.CallTool)
	defer own.Leave()
	if state.sent.Swap(true) {
		own.Began = time.Now() // A retry has its own timeout.
	}
	defer func() { state.addTimes(own.Times) }()
	defer p.recoverCallback(own, &err)
	result, err := p.send(ctx, own)
	if err == nil {
		state.answer.Store(new(result.Raw))
	}
	return result, err
}
