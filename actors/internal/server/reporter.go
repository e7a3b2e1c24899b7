package server

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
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
	// parkedFor is why the server last parked, until it is proven again, and suspectedAt
	// when a suspicion was last a warning. They keep a server that stays down from filling the log.
	parkedFor   messages.ParkReason
	suspectedAt time.Time
}

func (r *reporter) announce(kind messages.EventKind, cond lifecycle.Condition) {
	s := r.s
	status := messages.Status{
		Transport: string(s.spec.Entry.Kind()),
		State:     cond.State, Since: cond.Since, Proven: cond.Proven, Suspect: cond.Suspect,
		Breaker: cond.Breaker, Parked: cond.Parked, RetryAt: cond.RetryAt, Restarts: cond.Restarts,
	}
	down := cond.State == messages.Backoff || cond.State == messages.Parked
	if fault := s.workers.fault; fault != nil {
		status.Error = s.spec.Redact(fault.Error())
		if down {
			status.Next = s.explainer().nextStep(fault)
		}
	}
	if w := s.workers.ready(); w != nil {
		status.Transport, status.Revision, status.PID = string(w.info.Transport), w.info.Revision, w.pid
	}
	s.ref.publish(func(p *published) { p.status = status })

	ev := messages.Event{
		Time: s.now, Kind: kind, Server: s.ref.name, Instance: s.ref.opts.Instance,
		State: cond.State, Breaker: cond.Breaker, Parked: cond.Parked, RetryAt: cond.RetryAt, PID: status.PID,
	}
	if kind == messages.StateChanged && (down || cond.State == messages.Connecting) {
		ev.Cause = status.Error
	}
	s.ref.opts.Topic.Publish(ev)
	r.log(ev, status.Next)
	// Last, since this ends a WaitReady, whose caller expects to find all of the above.
	r.sendOffer(cond)
}

// sendOffer tells the registry what the server offers, if that has changed.
func (r *reporter) sendOffer(cond lifecycle.Condition) {
	next := backend.Offer{Listing: r.s.lists.listing}
	if !r.s.lists.adopted {
		next.Starting, next.Parked = cond.Starting, cond.State == messages.Parked
	}
	if next == r.offer || cond.State == messages.Stopped {
		return
	}
	r.offer = next
	r.s.ref.opts.Offered(next)
	if !next.Starting {
		r.markTried()
	}
}

func (r *reporter) markTried() {
	if tried := r.s.ref.tried; !isClosed(tried) {
		close(tried)
	}
}

func (r *reporter) log(ev messages.Event, next string) {
	level, text := r.describe(ev)
	line := r.s.ref.log.WithLevel(level)
	if ev.Instance != "" {
		line = line.Str("instance", ev.Instance)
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
