package gateway

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A passthrough serves a client that has an instance of its endpoint's one server to itself.
// Its messages go to that server as they are, and routes.go has the way back.
type passthrough struct {
	client  *client
	session *transparent.Session
	routes  routes
	// entry follows the config, as of a listing.
	entry atomic.Pointer[passthroughEntry]
	// retry says that the server failed before its first answer. The next request starts it again.
	retry atomic.Bool
	// ended is done once the client is served like any other, or has left.
	ended context.Context
	end   func()
}

type passthroughEntry struct {
	backend.Transparent
	listing *listing
}

// startPassthrough makes a client transparent if it can be. opening is the method of its first
// request, or "" if it has sent none yet.
func startPassthrough(c *client, opening string) {
	e := c.endpoint
	if e.merged() || e.search {
		return
	}
	entry, ok := transparentEntry(c)
	switch {
	case !ok:
		return
	case entry.Entry.Inherit && c.stream != nil, opening == transparent.Initialize:
	case opening != transparent.Discover || c.stream == nil || entry.Entry.Kind() != config.Stdio:
		return // Modern HTTP has no session, and repeats parts of each request in its headers.
	}
	p := &passthrough{client: c, routes: routes{client: c}}
	p.entry.Store(entry)
	p.session = transparent.NewSession(&p.routes, transparent.Options{
		Allows: func() func(string) bool { return p.entry.Load().Allows }, Cache: entry.Cache, ProbeTimeout: entry.Entry.Policy.ProbeTimeout,
	})
	ended, markEnded := context.WithCancel(c.ctx)
	p.ended, p.end = ended, sync.OnceFunc(func() {
		p.session.Close()
		e.view.Release(c.id)
		c.passthrough.Store(nil)
		markEnded()
	})
	c.passthrough.Store(p)
	if opening == "" && entry.Cache == nil {
		p.open()
	}
	go p.followConfig()
}

func transparentEntry(c *client) (*passthroughEntry, bool) {
	e := c.endpoint
	l := e.listing()
	entry, ok := backend.TreeOf(e.view).Transparent(backend.Key{Profile: e.profile, Server: e.server}, c.dir)
	return &passthroughEntry{entry, l}, ok && len(l.offers) > 0 && !e.inlinesRefs()
}

func (p *passthrough) followConfig() {
	defer p.client.g.work.Recover()
	defer p.end()
	for changed := p.client.endpoint.view.Changed(); p.current() != nil && wait.All(p.ended, changed); {
		changed = p.client.endpoint.view.Changed()
	}
}

// current returns the entry, or nil if it no longer lets messages pass unchanged.
func (p *passthrough) current() *passthroughEntry {
	old := p.entry.Load()
	if old.listing == p.client.endpoint.listing() {
		return old
	}
	entry, ok := transparentEntry(p.client)
	if !ok {
		p.end()
		return nil
	}
	if p.entry.CompareAndSwap(old, entry) && !reflect.DeepEqual(old.Entry.Tools, entry.Entry.Tools) {
		p.session.ListChanged("notifications/tools/list_changed")
	}
	return entry
}

func (p *passthrough) newCall(entry *config.Server) *backend.Call {
	c := p.client
	return &backend.Call{
		Profile: c.endpoint.profile, Began: time.Now(), Session: p.session, Target: backend.Target{Entry: entry},
		Request: messages.Request{Server: c.endpoint.server, Caller: messages.Caller{ID: c.id, Dir: c.dir}},
		Client:  backend.Client{Key: c.id, Token: c.owner.id, TokenName: c.owner.name, Presence: c},
	}
}

func (p *passthrough) open() {
	_ = backend.TreeOf(p.client.endpoint.view).Open(p.ended, p.newCall(nil)) // The first request meets the same fault.
}

// serve handles one message. It reports false if that must be served like any other client's.
func (p *passthrough) serve(out responder, in *inbound) (response, bool) {
	c, m, entry := p.client, &in.message, p.current()
	isAnswer := m.Method == "" && (m.Result != nil || m.Error != nil)
	switch {
	case entry == nil, m.Method == transparent.OwnPing, in.noRoom, in.malformed != nil && !entry.Entry.Inherit:
		return response{}, false
	case isAnswer:
		p.session.Answer(m)
		return response{}, true
	case m.Method == transparent.Cancelled && p.routes.cancel(jsonrpc.Get(m.Params, "requestId"), m.Raw):
		return response{}, true
	case in.malformed != nil:
		*m = jsonrpc.Message{Raw: in.data}
	case !isID(m.ID):
		m.ID = nil
	}
	r := &request{g: c.g, client: c, out: out, id: m.ID, method: m.Method, params: m.Params, meta: readMeta(m.Params), state: c.currentState()}
	answer := p.check(r, entry)
	if answer.none() {
		var handled bool
		if answer, handled = p.relay(r, m, entry.Entry); !handled {
			return response{}, false
		}
	}
	switch {
	case r.id == nil, answer.sent:
		return response{}, true
	case answer.none():
		return response{id: r.id}, true
	case r.meta.version != nil && !r.state.initialized && answer.whole == nil:
		answer = modernReply(r.method, answer)
	}
	return response{frame: answer.frame(nil, r.id), status: answer.status, id: r.id, account: c.account}, true
}

// check returns a refusal, or nothing.
func (p *passthrough) check(r *request, entry *passthroughEntry) reply {
	if r.id == nil {
		return reply{}
	}
	if r.out.header() != nil || r.g.serving.Err() != nil {
		if refusal := admit(r); !refusal.none() {
			return refusal
		}
	}
	if entry.Allows == nil || r.method != string(messages.CallTool) {
		return reply{}
	}
	// A server may read any of several names, and in any case.
	for key, value := range jsonrpc.Members(r.params) {
		if name, _ := jsonrpc.String(value); strings.EqualFold(key, "name") && !entry.Allows(name) {
			return invalidParams("the tool %.200q is left out by tools.include or tools.exclude", name)
		}
	}
	return reply{}
}

// relay has a message sent, and returns what is left to tell the client. It reports false if
// the client is no longer transparent, and the message has had no effect.
func (p *passthrough) relay(r *request, m *jsonrpc.Message, entry *config.Server) (reply, bool) {
	if p.retry.Load() && !entry.Inherit && !transparent.IsHandshake(m.Method) {
		p.end() // A client that goes on after its handshake has failed needs ours in its place.
		return reply{}, false
	}
	f, opening := p.session.NewFrame(m), transparent.IsHandshake(m.Method) && !p.session.Established()
	_, f.Inline = r.out.(*streamReader)
	f.Tentative = opening && !entry.Inherit
	if m.Method == transparent.Initialize {
		if refusal := r.client.declare(r.params); !refusal.none() {
			return refusal, true
		}
	}
	open := p.routes.add(f, r)
	if open == nil {
		return busy("this client already has %d requests running; this one was not sent", maxRequests), true
	}
	defer p.routes.remove(open)
	err := p.send(r, f, entry)
	if r.ctx.Err() != nil && r.client.ctx.Err() == nil {
		return reply{}, true // The client has cancelled it. A reply that still comes is passed on.
	}
	whole, answered := f.Finish()
	if opening && !p.session.Established() {
		r.client.undeclare()
		// The server may speak only the other era, or an older transport, which we can translate.
		if f.Tentative && (answered || !isKind(err, messages.NeedsLogin) && (entry.Kind() != config.Stdio || m.Method == transparent.Discover)) {
			p.end()
			return reply{}, false
		}
	}
	switch e, _ := errors.AsType[*messages.Error](err); {
	case answered:
		return reply{whole: whole, sent: whole == nil}, true
	case err == nil:
		return reply{}, f.ID == nil || !p.session.Closed() || r.ctx.Err() != nil
	case p.session.Closed() && e != nil && e.RetrySafe:
		return reply{}, false
	case !p.session.Established() && e != nil && e.RPC == nil:
		p.retry.Store(true)
		return cannotStart(e), true
	case f.Method == "ping":
		return success("{}"), true // A client would end a conversation that a later worker can continue.
	default:
		return r.failed(err), true
	}
}

// send returns when a frame has had its reply, or will have none.
func (p *passthrough) send(r *request, f *transparent.Frame, entry *config.Server) (err error) {
	if p.session.Begin(f) {
		err = p.forward(r, f, entry)
		p.session.End()
	} else if transparent.IsHandshake(f.Method) && p.session.Established() {
		// So that status shows it, and restart can start it. After a refused handshake it would start at once.
		p.open()
	}
	if f.Ended() == nil || err != nil || wait.IsClosed(f.Ended()) {
		return err
	}
	r.out.yield()
	var left, stopping <-chan struct{}
	if f.Method != "ping" { // A listen never ends by itself.
		left, stopping = r.out.disconnected(), r.g.serving.Done()
	}
	select {
	case <-f.Ended():
		return nil
	case <-r.ctx.Done():
	case <-p.ended.Done():
	case <-left:
	case <-stopping:
	}
	p.session.Withdraw(f)
	return nil
}

func (p *passthrough) forward(r *request, f *transparent.Frame, entry *config.Server) error {
	tree, call := backend.TreeOf(r.client.endpoint.view), p.newCall(entry)
	if f.ID != nil && p.retry.Swap(false) {
		_ = tree.Restart(r.ctx, p.newCall(nil)) // The request meets the same fault.
	}
	if transparent.IsHandshake(f.Method) {
		own := *entry
		own.Policy.Timeout, own.Policy.MaxTimeout = entry.Policy.ConnectTimeout, entry.Policy.ConnectTimeout
		call.Entry = &own
	}
	call.Client.Name, call.Inbound = r.clientName(), r
	req := &call.Request
	call.Frame, req.Method, req.Meta, req.Caller.Waiting = f, messages.Method(f.Method), r.meta.raw, r.out.yield
	key := mcpheader.NameKey(f.Method)
	for name, value := range jsonrpc.Members(f.Params) {
		switch name {
		case key:
			req.Name, _ = jsonrpc.String(value)
		case "arguments":
			req.Arguments = value
		}
	}
	_, err := tree.Do(r.ctx, call)
	return err
}

// cannotStart answers a handshake, which an editor takes to say whether the server works.
func cannotStart(e *messages.Error) reply {
	cause, next := e.Cause, e.Next
	if e.Kind == messages.OutcomeUnknown || e.Kind == messages.Timeout {
		// Its advice speaks of repeating a call.
		explained := failure.Of(launcher.ExplainAddon(errors.New(e.Cause)))
		cause, next = explained.Error(), explained.Next
	}
	return failf(jsonrpc.CodeInternalError, "%s", strings.TrimSpace(fmt.Sprintf("server %q did not start: %s\n%s", e.Server, cause, next)))
}
