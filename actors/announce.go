package actors

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// doubtInterval spaces the warnings about a server that fails requests as fast as
// they come, and answers every probe.
const doubtInterval = time.Minute

// A journal remembers what has been logged, so that a server that stays down
// does not fill the log.
type journal struct {
	// parkedFor is why the server last parked, until it is proven again.
	parkedFor messages.ParkReason
	// doubtedAt is when a suspicion was last logged as a warning.
	doubtedAt time.Time
}

// announce publishes a transition: as status, as an event, in the log and to the
// registry.
func (s *server) announce(kind messages.EventKind, cond lifecycle.Condition) {
	if kind == messages.Proved {
		s.fault = nil
	}
	status := &messages.Status{
		Transport: string(s.config.Kind()),
		State:     cond.State, Since: cond.Since, Proven: cond.Proven, Suspect: cond.Suspect,
		Breaker: cond.Breaker, Parked: cond.Parked, RetryAt: cond.RetryAt, Restarts: cond.Restarts,
	}
	if s.fault != nil {
		status.Error = s.redact(s.fault.Error())
		if cond.State == messages.Backoff || cond.State == messages.Parked {
			status.Next = s.nextStep(s.fault)
		}
	}
	if s.connected() {
		info := &s.link.info
		status.Transport, status.Revision, status.PID = string(info.Transport), info.Revision, int(s.link.process.Load())
	}
	s.status.Store(status)

	ev := messages.Event{
		Time: s.now, Kind: kind, Server: s.name, Instance: s.scope,
		State: cond.State, Breaker: cond.Breaker, Parked: cond.Parked, RetryAt: cond.RetryAt, PID: status.PID,
	}
	if kind == messages.StateChanged {
		if cond.State == messages.Connecting || cond.State == messages.Backoff || cond.State == messages.Parked {
			ev.Cause = status.Error
		}
		s.watchForLogin(cond.Parked == messages.ParkedForLogin)
	}
	s.tree.events.publish(s.handle, ev)
	s.logEvent(ev, status.Next)
	// Last, since this ends a WaitReady, whose caller expects to find all of the above.
	s.publishOffer(cond)
}

// publishOffer tells the registry what the server offers, if that has changed.
func (s *server) publishOffer(cond lifecycle.Condition) {
	last := s.offer.Load()
	next := offer{listing: s.listing, serial: last.serial}
	if !s.loan.made {
		next.starting, next.parked = cond.Starting, cond.State == messages.Parked
	}
	if next == *last || cond.State == messages.Stopped {
		return
	}
	next.serial++
	s.offer.Store(new(next))
	if !next.starting {
		s.endTrial()
	}
	if s.base == nil {
		s.tree.refresh()
	}
}

func (s *server) logEvent(ev messages.Event, next string) {
	level, text := s.journal.entry(ev)
	line := s.log.WithLevel(level)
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

// entry says how loudly to log an event, and in what words.
func (j *journal) entry(ev messages.Event) (zerolog.Level, string) {
	switch {
	case ev.Kind == messages.Proved && j.parkedFor != "":
		j.parkedFor = ""
		return zerolog.InfoLevel, "revived"
	case ev.Kind == messages.Suspected && ev.Time.Sub(j.doubtedAt) >= doubtInterval:
		j.doubtedAt = ev.Time
		return zerolog.WarnLevel, "a request got no proper answer; probing the server"
	case ev.Kind == messages.BreakerMoved && ev.Breaker == messages.BreakerIsOpen:
		return zerolog.WarnLevel, "breaker open"
	case ev.Kind == messages.BreakerMoved:
		return zerolog.InfoLevel, "breaker " + string(ev.Breaker)
	case ev.Kind != messages.StateChanged:
		return zerolog.DebugLevel, string(ev.Kind)
	case ev.State == messages.Parked && ev.Parked != j.parkedFor:
		j.parkedFor = ev.Parked
		return zerolog.WarnLevel, "parked (" + string(ev.Parked) + ")"
	case j.parkedFor != "", ev.State == messages.Connecting && ev.Cause == "", ev.State == messages.Stopped:
		return zerolog.DebugLevel, string(ev.State)
	default:
		return zerolog.InfoLevel, string(ev.State)
	}
}
