// Package server is the actor of one MCP server. It queues the calls, supervises the
// workers, and carries out what package lifecycle decides.
//
// [Ref] is all that others see of it. The actor's state is in parts, each a type with a
// file of its own, and only its mailbox touches them.
package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/events"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// Options describe one server.
type Options struct {
	Env   *worker.Env
	Spec  *worker.Spec
	Role  lifecycle.Role
	Topic *events.Topic
	// Instance names the client or project that the server is for. It is empty if shared.
	Instance  string
	Questions *questions.Gates
	// Listing is what the server offered where it ran before, or nil.
	Listing *catalog.Listing
	// After are the ends of the servers that this one replaces.
	After []<-chan struct{}

	// These must not block. Offered gets each change of what the server offers, Unused
	// says that an instance has idled for long enough, and Ended that Done is closed.
	Offered func(backend.Offer)
	// Listed gets the lists that no call has had a chance to change.
	Listed        func(*catalog.Listing)
	Unused, Ended func(*Ref)
}

// A Ref is the address of a server. It is safe for concurrent use.
type Ref struct {
	opts Options
	name string
	sys  *actorsys.System
	pid  *actor.PID
	log  zerolog.Logger

	// tried is closed when the first attempt to connect has ended, stopped when the actor
	// takes no more messages, and done when its processes are gone too.
	tried, stopped, done chan struct{}
	// released is set before stopped is closed, if the instance's client has left.
	released bool
	tenants  tenants

	mu        sync.Mutex
	published published
}

// published is the copy of its state that the actor last made for others to read.
type published struct {
	spec *worker.Spec
	// settled is the identity that the workers, the lists and the last fault all come from. It
	// is empty while the server is between two entries.
	settled         string
	status          messages.Status
	load            load
	worker, listing *worker.Warnings
}

// load holds the figures that change with every call.
type load struct {
	queued, inFlight, calls, failures, toolErrors int
	latency                                       time.Duration
	waitingFor                                    []messages.RunningCall
	idleSince                                     time.Time
	clients                                       []backend.Presence
}

// Spawn starts a server as a child of the actor that parent belongs to.
func Spawn(parent actor.Context, opts Options) *Ref {
	entry, sys := opts.Spec.Entry, opts.Env.Sys
	r := &Ref{
		opts: opts, name: entry.Name, sys: sys, log: sys.SharedLog(opts.Topic.Profiles, entry.Name),
		tried: make(chan struct{}), stopped: make(chan struct{}), done: make(chan struct{}),
	}
	opts.Topic.SetFilter(r.tenants.eventFor)
	r.published.spec, r.published.settled = opts.Spec, opts.Spec.Identity
	r.published.status = messages.Status{Transport: string(entry.Kind()), State: messages.Connecting, Since: time.Now(), Breaker: messages.BreakerIsClosed}
	// The mailbox runs on the goroutine that finds it idle. Receive never blocks, and a
	// call is spared two wake-ups.
	inline := actor.WithDispatcher(actor.NewSynchronizedDispatcher(300))
	parent.SpawnPrefix(actorsys.Props(newServer(r), inline), "server-"+store.Name(entry.Name))
	return r
}

// Send implements [worker.Supervisor].
func (r *Ref) Send(m actorsys.Message) { r.sys.Send(r.pid, m) }

// ReportPanic implements [worker.Supervisor].
func (r *Ref) ReportPanic(what string, p *task.PanicError) {
	cause := r.Spec().Redact(fmt.Sprintf("%s panicked: %v", what, p.Value))
	r.log.Error().Bytes("stack", p.Stack).Msg(cause)
	r.opts.Topic.Publish(messages.Event{Time: time.Now(), Kind: messages.Panicked, Server: r.name, Instance: r.opts.Instance, Cause: cause})
}

// Status never waits for the actor. It is not to be shown but through [Ref.StatusFor].
func (r *Ref) Status() messages.Status {
	r.mu.Lock()
	p := r.published
	r.mu.Unlock()
	s := p.status
	s.Server, s.Instance = r.name, r.opts.Instance
	s.Queued, s.InFlight, s.Calls, s.Failures, s.Latency = p.load.queued, p.load.inFlight, p.load.calls, p.load.failures, p.load.latency
	s.ToolErrors, s.WaitingFor = p.load.toolErrors, p.load.waitingFor
	p.worker.Report(&s)
	p.listing.Report(&s)
	if session := p.spec.Session; session != nil {
		s.Tools = session.Tools()
	}
	return s
}

// Events returns the server's last events for a profile, with nothing withheld.
func (r *Ref) Events(profile string) []messages.Event { return r.opts.Topic.Recent(profile) }

// Spec returns what the server's workers are started from.
func (r *Ref) Spec() *worker.Spec {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published.spec
}

// SettledOn reports whether nothing is left in service of an entry with another identity.
func (r *Ref) SettledOn(identity string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published.settled == identity
}

// IdleSince returns since when an instance has had no request, or the zero time if it has
// one, or if a client of it has a stream open.
func (r *Ref) IdleSince() time.Time {
	r.mu.Lock()
	l := r.published.load
	r.mu.Unlock()
	switch {
	case l.calls == 0 && !l.idleSince.IsZero():
		return time.Unix(0, 0) // It has only been listed, and so has nothing to lose.
	case slices.ContainsFunc(l.clients, backend.Presence.Streaming):
		return time.Time{}
	default:
		return l.idleSince
	}
}

// HasRoom implements [budget.Waiter].
func (r *Ref) HasRoom() { r.Send(roomMade{}) }

func (r *Ref) publish(change func(*published)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.published)
}

// Do sends one request, and returns the server's answer, which may ask for input.
func (r *Ref) Do(ctx context.Context, request *backend.Call) (messages.Result, error) {
	c, err := r.newCall(ctx, request)
	if err != nil {
		return messages.Result{}, err
	}
	result, err := c.run(request.Queued)
	request.Times.Add(c.times)
	return result, err
}

// Wake takes a turn in the server's queue, and sends nothing.
func (r *Ref) Wake(ctx context.Context, request *backend.Call) error {
	c := &call{
		ctx: ctx, began: request.Began, to: r, entry: request.Entry, kind: lifecycle.Call{Work: lifecycle.Internal}, harmless: true,
		lane: laneOf(request), client: backend.Client{Presence: request.Client.Presence},
		operation: func(context.Context, *transports.Conn) error { return nil },
	}
	_, err := c.run(func() {})
	if err != nil { // Otherwise the call that follows counts this wait.
		request.Times.Add(c.times)
	}
	return err
}

// Start starts a server that waits to be needed, unless it is lazy.
func (r *Ref) Start() { r.Send(needed{}) }

// Attend counts a client among those of an instance, before it has made a call. It may be nil.
func (r *Ref) Attend(client backend.Presence) { r.Send(attend{client: client}) }

// Restart replaces the worker, at no cost to the budget.
func (r *Ref) Restart() { r.Send(restart{}) }

// Reconfigure takes over what may differ between entries of one identity.
func (r *Ref) Reconfigure(entry *config.Server) { r.Send(reconfigure{entry: entry}) }

// Replace moves the server to a spec of another identity, and fails no call for it. Its processes
// start after those ends. The channel is closed when the old ones are gone, or are to stay.
func (r *Ref) Replace(spec *worker.Spec, after []<-chan struct{}) <-chan struct{} {
	ctx, released := context.WithCancel(r.sys.Closing)
	r.Send(newEntry{spec: spec, after: after, released: released})
	return ctx.Done()
}

// AdoptListing gives a shared server the lists of one of its instances, to offer if it has
// none of its own.
func (r *Ref) AdoptListing(listing *catalog.Listing) { r.Send(adoptListing{listing: listing}) }

// Flush returns when the actor has handled what it was sent before, or ctx ends.
func (r *Ref) Flush(ctx context.Context) {
	m := flush{done: make(chan struct{})}
	r.Send(m)
	select {
	case <-m.done:
	case <-r.stopped:
	case <-ctx.Done():
	}
}

// A StopMode says how long a server that is stopped waits for its running calls.
type StopMode uint8

// The ways to stop a server.
const (
	Now StopMode = iota
	AfterDrainTimeout
	WhenQuiet
	// Released is WhenQuiet for an instance whose client has left. It ends subscriptions for good.
	Released
)

// Stop refuses the calls that wait with [backend.ErrMoved], and then stops the server. A
// later Stop can shorten the wait.
func (r *Ref) Stop(mode StopMode) { r.Send(stop{mode: mode}) }

// Tried is closed when the first attempt to connect has ended.
func (r *Ref) Tried() <-chan struct{} { return r.tried }

// Done is closed when the server has stopped and its processes are gone.
func (r *Ref) Done() <-chan struct{} { return r.done }
