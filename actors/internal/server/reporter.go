package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/tracing"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// suspicionLogInterval spaces the warnings about a server that fails requests as fast as
// they come, and answers every probe.
const suspicionLogInterval = time.Minute

// A reporter publishes each transition: as status, as an event, in the log, and to the registry.
type reporter struct {
	s        *server
	warnings *worker.WarningLog
	// offer is the last that was sent.
	offer backend.Offer
	// replacing says that the current workers are on their way out.
	replacing bool
	// parkedFor is why the server last parked, until it is proven again, and suspectedAt
	// when a suspicion was last a warning. They keep a server that stays down from filling the log.
	parkedFor   messages.ParkReason
	suspectedAt time.Time
}

func (r *reporter) announce(effect lifecycle.Effect) {
	s, cond := r.s, effect.Condition
	status := r.publishStatus(cond)
	ev := messages.Event{
		Time: s.now, Kind: effect.Event, Server: s.ref.name, Instance: s.ref.opts.Instance,
		State: cond.State, Breaker: cond.Breaker, Parked: cond.Parked, RetryAt: cond.RetryAt, PID: status.PID,
	}
	fault, last := s.workers.replica(effect.Replica).fault, s.workers.replica(effect.Replica).last
	switch {
	case ev.Kind == messages.BreakerMoved:
		ev.Breaker, ev.Tool, ev.Cause = effect.Breaker.Position, effect.Breaker.Tool, effect.Breaker.Cause
	case ev.Kind == messages.Replacing && cond.Replacing == lifecycle.OverMemory && fault != nil:
		ev.Cause = fault.Error()
	case ev.Kind == messages.Replacing, ev.Kind == messages.StateChanged && cond.State == messages.Draining:
		ev.Cause = status.Replacing
	case ev.Kind == messages.ReplicaChanged && fault != nil && s.workers.ready(effect.Replica) == nil:
		ev.Cause = fault.Error()
	case ev.Kind == messages.StateChanged && cond.State == messages.Connecting && last != nil && last.fault != nil:
		ev.Cause = last.fault.Error() // A restart on request is no error of the server's, and so not in its status.
	case ev.Kind == messages.StateChanged && !cond.Connected() && cond.State != messages.Idle && cond.State != messages.Stopped:
		ev.Cause = status.Error
	}
	s.ref.opts.Topic.PublishTo(effect.Breaker.Profile, ev)
	r.log(ev, status.Next, cond)
	if ev.Kind == messages.StateChanged && (ev.Cause != "" || cond.Restarts > 0) {
		for _, c := range s.calls.queue.All() {
			tracing.Restart(c.ctx, string(ev.State), ev.Cause)
		}
	}
	// Last, since this ends a WaitReady, whose caller expects to find all of the above.
	r.sendOffer(cond)
}

func (r *reporter) publishStatus(cond lifecycle.Condition) messages.Status {
	s := r.s
	status := messages.Status{
		Transport: string(s.spec.Entry.Kind()),
		State:     cond.State, Since: cond.Since, Proven: cond.Proven, Suspect: cond.Suspect, Parked: cond.Parked, RetryAt: cond.RetryAt,
		Breaker: cond.Breaker, Breakers: s.workers.machine.Breakers(), Restarts: cond.Restarts, Replacing: s.entries.problem,
	}
	status.Sandbox = sandbox.Describe(s.spec.Entry, s.spec.Home, s.spec.State)
	if cond.Replacing != 0 {
		status.Replacing = cond.Replacing.String()
	} else if s.entries.checking && cond.Connected() {
		status.Replacing = cmp.Or(status.Replacing, lifecycle.EntryChanged.String())
	}
	if fault := s.workers.replica(cond.Replica).fault; fault != nil {
		status.Error = fault.Error()
		if cond.State == messages.Backoff || cond.State == messages.Parked {
			status.Next = s.explainer().nextStep(fault)
		}
	}
	if w := s.workers.ready(cond.Replica); w != nil {
		status.Transport, status.Revision, status.PID = string(w.info.Transport), w.info.Revision, w.pid
	}
	if s.policy().Replicas > 1 {
		status.Replicas = len(slices.Collect(s.workers.connected))
	}
	r.replacing = cond.Replacing != 0
	s.ref.publish(func(p *published) { p.status = status })
	return status
}

// waitingFor returns the calls that keep a worker that is on its way out.
func (r *reporter) waitingFor() (calls []messages.RunningCall) {
	for _, w := range r.s.workers.all {
		if !w.draining && !r.replacing {
			continue
		}
		for _, c := range w.inFlight {
			if c.operation == nil {
				calls = append(calls, messages.RunningCall{Name: cmp.Or(c.request.Name, string(c.request.Method)), Caller: c.caller.ID, Profile: c.kind.Profile, Since: c.clock.SentAt()})
			}
		}
	}
	return calls
}

// sendOffer tells the registry what the server offers, if that has changed.
func (r *reporter) sendOffer(cond lifecycle.Condition) {
	next := backend.Offer{Listing: r.s.lists.listing, Deferred: cond.Deferred}
	if !r.s.lists.adopted {
		next.Starting, next.Parked = cond.Starting, cond.State == messages.Parked
	}
	if cond.State == messages.Stopped {
		return
	}
	if next != r.offer {
		r.offer = next
		r.s.ref.opts.Offered(next)
	}
	if !next.Starting {
		r.markTried()
	}
}

func (r *reporter) markTried() {
	if tried := r.s.ref.tried; !wait.IsClosed(tried) {
		close(tried)
	}
}

func (r *reporter) log(ev messages.Event, next string, cond lifecycle.Condition) {
	level, text := r.describe(ev)
	if ev.Kind == messages.Replacing && cond.Replacing == 0 {
		level, text = zerolog.WarnLevel, "not replaced"
	}
	line := r.s.ref.log.WithLevel(level)
	if ev.Instance != "" && !r.s.spec.Entry.Inherit {
		line = line.Str("instance", ev.Instance)
	}
	if ev.Tool != "" {
		line = line.Str("tool", printable.Line(ev.Tool))
	}
	if ev.Cause != "" {
		line = line.Str("cause", ev.Cause)
	}
	if !ev.RetryAt.IsZero() {
		line = line.Time("retry_at", ev.RetryAt)
	}
	if ev.State == messages.Parked {
		line = line.Str("next", next)
	}
	line.Msg(text)
}

// describe says at which level to log an event, and in what words.
func (r *reporter) describe(ev messages.Event) (zerolog.Level, string) {
	switch {
	case ev.Kind == messages.Proved && r.parkedFor != "":
		r.parkedFor = ""
		return zerolog.InfoLevel, "revived"
	case ev.Kind == messages.Suspected && ev.Time.Sub(r.suspectedAt) >= suspicionLogInterval:
		r.suspectedAt = ev.Time
		return zerolog.WarnLevel, "a request got no proper answer; probing the server"
	case ev.Kind == messages.BreakerMoved && ev.Breaker == messages.BreakerIsOpen:
		return zerolog.WarnLevel, "breaker open"
	case ev.Kind == messages.BreakerMoved:
		return zerolog.InfoLevel, "breaker " + string(ev.Breaker)
	case ev.Kind == messages.Replacing, ev.Kind == messages.ReplicaChanged && ev.Cause != "":
		return zerolog.InfoLevel, string(ev.Kind)
	case ev.Kind != messages.StateChanged:
		return zerolog.DebugLevel, string(ev.Kind)
	case ev.State == messages.Parked && ev.Parked != r.parkedFor:
		r.parkedFor = ev.Parked
		return zerolog.WarnLevel, "parked (" + string(ev.Parked) + ")"
	case r.parkedFor != "", ev.State == messages.Connecting && ev.Cause == "", ev.State == messages.Stopped:
		return zerolog.DebugLevel, string(ev.State)
	default:
		return zerolog.InfoLevel, string(ev.State)
	}
}
