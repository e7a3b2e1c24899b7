package actors

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/utility"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/tracing"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A pipeline takes each request from its caller to a backend, on the caller's goroutine:
// it resolves the name, runs the host's middleware, validates, and asks for approval.
type pipeline struct {
	sys      *actorsys.System
	registry *registry.Ref
	// middleware is the host's chain around [pipeline.sendInvocation], or nil.
	middleware Handler
	observers  observers
	tracer     *tracing.Tracer // nil unless the host has given a provider
	order      backend.Order
	// approve and answer are the host's callbacks, for callers that bring none.
	approve  func(context.Context, messages.Approval) (bool, error)
	answer   questions.Answerer
	stateDir func(*config.Config) string
}

// Do implements [backend.Handler].
func (p *pipeline) Do(ctx context.Context, call *backend.Call) (result messages.Result, err error) {
	if call.Frame == nil {
		call.Request.Method = cmp.Or(call.Request.Method, messages.CallTool)
	}
	if p.tracer != nil && tracing.Traces(call, p.entryOf(call)) {
		var spans tracing.Spans
		ctx, spans = p.tracer.Start(ctx, call)
		defer func() { spans.End(call, result, err) }()
	}
	if !p.observed(call) {
		return p.do(ctx, call)
	}
	p.observers.pending.Add()
	defer p.observers.pending.Done()
	began := call.Began // Each round of input moves it.
	result, err = p.do(ctx, call)
	p.notify(call, backend.Ending{Began: began, Result: result, Err: err})
	return result, err
}

// entryOf returns the entry that a call would go to now, or nil.
func (p *pipeline) entryOf(call *backend.Call) *config.Server {
	if call.Frame != nil {
		return call.Entry
	}
	if r, _ := p.registry.Snapshot().Resolve(call.Profile, &call.Request, viewOf(&call.Request.Caller), nil); r.Server != nil {
		return r.Server.Config
	}
	return nil
}

func (p *pipeline) do(ctx context.Context, call *backend.Call) (result messages.Result, err error) {
	defer p.recoverCallback(call, &err)
	if call.Frame != nil {
		return p.forward(ctx, call)
	}
	if call.Request.Caller.Waiting != nil {
		call.Order = &p.order
		defer call.Leave()
	}
	if p.middleware != nil && !call.Forwarded {
		return p.intercept(ctx, call)
	}
	return p.send(ctx, call)
}

// recoverCallback makes a panic on the caller's goroutine that call's failure.
func (p *pipeline) recoverCallback(call *backend.Call, err *error) {
	r := recover()
	if r == nil {
		return
	}
	panicked, server := &task.PanicError{Value: r, Stack: debug.Stack()}, call.Request.Server
	if call.Entry != nil {
		panicked.Value, server = redact.New(call.Entry.Secrets).Following(call.Entry.Fetched).String(fmt.Sprint(r)), call.Entry.Name
	}
	p.sys.ReportPanicTo(call.Profile, "a callback", panicked)
	*err = named(failure.MayHaveRun(messages.OutcomeUnknown, server, fmt.Sprint("a callback panicked: ", panicked.Value)), call.Request.Name)
}

// send is the pipeline after the middleware.
func (p *pipeline) send(ctx context.Context, call *backend.Call) (result messages.Result, err error) {
	if err := checkMethod(call); err != nil {
		return result, err
	}
	err = p.route(ctx, call, func(r registry.Route) (err error) {
		if err := checkJSON(&call.Request, call.Entry); err != nil {
			return err
		}
		if r.Utility != catalog.NotUtility {
			result, err = p.callUtility(ctx, r, call)
			return err
		}
		if err := p.checkApproval(ctx, call); err != nil {
			return err
		}
		if p.tracer != nil {
			tracing.Inject(ctx, call)
		}
		result, err = r.Server.Backend.Do(ctx, call)
		return err
	})
	if e, ok := errors.AsType[*messages.Error](err); ok && call.Acted && e.RetrySafe {
		// That a retry is safe holds only for the last round.
		return result, failure.AfterInput(e)
	}
	return result, err
}

// route resolves a request's name, and runs do with the call's Target set. It resolves
// again when the server had first to connect, or was replaced before it took the request.
// One timeout runs across all of that.
func (p *pipeline) route(ctx context.Context, call *backend.Call, do func(registry.Route) error) error {
	req := &call.Request
	if req.Caller.Ask == nil {
		req.Caller.Ask = p.answer
	}
	for woken := (*registry.Entry)(nil); ; {
		if p.sys.Closing.Err() != nil {
			return named(failure.Closed(req.Server), req.Name)
		}
		r, err := p.registry.Snapshot().Resolve(call.Profile, req, viewOf(&req.Caller), woken)
		if r.Server != nil {
			setTarget(call, r)
			if waited, err := call.AwaitTurn(ctx); err != nil {
				return named(err, req.Name)
			} else if waited {
				continue
			}
		}
		switch {
		case err == nil:
			err = do(r)
		case errors.Is(err, registry.ErrUnlisted):
			woken, err = r.Server.Entry, p.wake(ctx, call, r.Server)
			if err == nil {
				continue
			}
		}
		if errors.Is(err, backend.ErrMoved) {
			err = p.awaitMove(ctx, call, r.Server)
			if err == nil {
				continue
			}
		}
		return named(err, req.Name)
	}
}

func setTarget(call *backend.Call, r registry.Route) {
	call.Target = backend.Target{Entry: r.Server.Config, Name: call.Request.Name, Tool: r.Tool, Listing: r.Server.Offer.Listing}
	switch {
	case r.Tool != nil:
		call.Name = r.Tool.Original
	case r.Prompt != nil:
		call.Name = r.Prompt.Original
	}
	if call.Timeout > 0 {
		entry := *call.Entry
		entry.Policy.Timeout, entry.Policy.MaxTimeout = call.Timeout, cmp.Or(call.MaxTimeout, entry.Policy.MaxTimeout)
		call.Entry = &entry
	}
}

// wake waits for a server as a call would, and then for the registry to show what it offers.
func (p *pipeline) wake(ctx context.Context, call *backend.Call, s *registry.ServerState) error {
	call.Waiting()
	if err := s.Backend.Wake(ctx, call); err != nil {
		return err
	}
	return p.awaitOffer(ctx, call)
}

// awaitOffer returns when the snapshot shows what the call's server has sent the registry.
func (p *pipeline) awaitOffer(ctx context.Context, call *backend.Call) error {
	if err := p.registry.Sync(ctx); err != nil {
		return err
	}
	return p.registry.AwaitServer(ctx, call.Profile, call.Entry.Name, func(now *registry.ServerState) bool {
		now = now.SeenBy(viewOf(&call.Request.Caller))
		return now == nil || now.Offer.Listing == now.Latest.Listing // Its pins have been checked.
	})
}

// awaitMove waits until the snapshot no longer leads to a backend that has been replaced.
func (p *pipeline) awaitMove(ctx context.Context, call *backend.Call, old *registry.ServerState) error {
	call.Waiting()
	return p.registry.AwaitServer(ctx, call.Profile, old.Config.Name, func(now *registry.ServerState) bool {
		return now == nil || now.Entry != old.Entry
	})
}

// withServer runs do for the server that the request names, whether or not it has listed.
func (p *pipeline) withServer(ctx context.Context, call *backend.Call, do func(*registry.ServerState) error) error {
	for server := call.Request.Server; ; {
		switch {
		case ctx.Err() != nil:
			return failure.Cancelled(ctx, server, true)
		case p.sys.Closing.Err() != nil:
			return failure.Closed(server)
		}
		s, err := p.registry.Snapshot().Find(call.Profile, server)
		if err != nil {
			return err
		}
		setTarget(call, registry.Route{Server: s})
		if err := do(s); !errors.Is(err, backend.ErrMoved) {
			return err
		}
		if err := p.awaitMove(ctx, call, s); err != nil {
			return err
		}
	}
}

// Wake implements [backend.Handler].
func (p *pipeline) Wake(ctx context.Context, call *backend.Call) error {
	return p.withServer(ctx, call, func(s *registry.ServerState) error { return p.wake(ctx, call, s) })
}

// Restart implements [backend.Handler].
func (p *pipeline) Restart(ctx context.Context, call *backend.Call) error {
	return p.withServer(ctx, call, func(s *registry.ServerState) error { return s.Backend.Restart(ctx, call) })
}

// Release implements [backend.Handler] for all servers of the call's profile.
func (p *pipeline) Release(ctx context.Context, call *backend.Call) {
	if profile := p.registry.Snapshot().Profiles[call.Profile]; profile != nil {
		for _, e := range profile.Entries {
			call.Entry = e.Config
			e.Backend.Release(ctx, call)
		}
	}
}

// Subscribe implements [backend.Handler]. The subscription ends when the entry leads to
// another server, since the old one may live on for another profile.
func (p *pipeline) Subscribe(ctx context.Context, call *backend.Call) (_ backend.Subscription, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	defer p.recoverCallback(call, &err)
	var sub backend.Subscription
	var entry *registry.Entry
	call.Request.Method = messages.ReadResource
	err = p.route(ctx, call, func(r registry.Route) (err error) {
		if !call.Listing.Can("resources.subscribe") {
			return failure.NotSent(messages.Unsupported, call.Entry.Name, "it does not offer subscriptions to resources", "")
		}
		entry = r.Server.Entry
		sub, err = entry.Backend.Subscribe(ctx, call)
		return err
	})
	if err != nil {
		return nil, err
	}
	profile := call.Profile
	p.sys.Tasks.Go(func() {
		defer cancel()
		_ = p.registry.AwaitServer(ctx, profile, entry.Config.Name, func(now *registry.ServerState) bool { // Every outcome ends it.
			return now == nil || now.Local != entry.Local || now.Remote != entry.Remote
		})
	})
	return func(updated func(json.RawMessage)) error {
		defer cancel()
		return sub(updated)
	}, nil
}

// callUtility runs one of the tools that stand for a server's resources and prompts.
func (p *pipeline) callUtility(ctx context.Context, r registry.Route, call *backend.Call) (messages.Result, error) {
	u, server := r.Utility, call.Entry.Name
	if u == catalog.ListResources || u == catalog.ListPrompts {
		return messages.Result{Server: server, Raw: utility.List(u, call.Listing)}, nil
	}
	inner, err := utility.Request(u, call.Request.Arguments)
	if err != nil {
		return messages.Result{}, invalidRequest(server, err.Error())
	}
	inner.Server, inner.Caller = server, call.Request.Caller
	inner.Caller.TakesInputRequired = false
	own := *call
	own.Request = inner
	defer own.Leave()
	result, err := p.send(ctx, &own)
	call.Times = own.Times
	if err != nil {
		return result, err
	}
	return messages.Result{Server: server, Raw: utility.Result(u, result.Raw, under(p.stateDir(r.Profile.Config), "cache", "media"))}, nil
}

// checkApproval asks whether an untrusted tool may run. Anything but a yes is a no. A yes
// holds for one definition, also when the request is routed again or crosses to another node.
func (p *pipeline) checkApproval(ctx context.Context, call *backend.Call) error {
	tool, req := call.Tool, &call.Request
	if tool == nil || !call.Entry.Untrusted || tool.ReadOnly {
		return nil
	}
	definition := bytes.Clone(tool.Raw)
	jsonrpc.Flatten(definition) // as it is in a list from another process
	digest := sha256.Sum256(definition)
	if bytes.Equal(digest[:], call.Approved) {
		return nil
	}
	refuse := func(cause, next string) error {
		return failure.NotSent(messages.NeedsApproval, tool.Server, cause, next)
	}
	ask := req.Caller.Approve
	if ask == nil {
		ask = p.approve
	}
	if ask == nil {
		return refuse("the server is untrusted, the tool is not read-only, and there is nobody to ask",
			"Call it where a person can approve it, or set trust: full.")
	}
	call.Queued() // A call that waits for a person holds up no others.
	asked, ok := time.Now(), false
	err := task.Try(func() (err error) {
		ok, err = ask(ctx, messages.Approval{Profile: call.Profile, Tool: *tool, Arguments: req.Arguments})
		return err
	})
	switch {
	case ctx.Err() != nil:
		return failure.Cancelled(ctx, tool.Server, true)
	case err != nil:
		return refuse("asking for approval failed: "+err.Error(), "")
	case !ok:
		return refuse("the user did not approve the call", "Do not call it again unless the user asks.")
	}
	call.Approved, call.Began = digest[:], call.Began.Add(time.Since(asked)) // A person's time does not count.
	return nil
}

// named adds what was asked for to an error, which other calls may share.
func named(err error, name string) error {
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || e.Name != "" {
		return err
	}
	own := *e
	own.Name = name
	return &own
}
