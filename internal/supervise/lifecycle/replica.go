package lifecycle

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A replica is one of a server's places for a worker. This file has its states without a
// worker that takes calls, and ready.go those with one.
type replica struct {
	m     *Machine
	index int

	state   messages.State
	since   time.Time
	parked  messages.ParkReason
	retryAt time.Time
	// started is set by Start, and starting cleared by the end of the first attempt to connect.
	started, starting bool
	subscribed        bool
	restarts          int

	retries retries
	worker  worker
	// downSince is when a replica that callers expect to be up went down.
	downSince time.Time
	// wakeAt is when an idle replica that was wanted too soon may start.
	wakeAt time.Time
}

func newReplica(m *Machine, index int) *replica {
	r := &replica{m: m, index: index, state: messages.Connecting, since: m.now, starting: true}
	r.retries.pace = rate.NewLimiter(rate.Every(m.rules.RestartInterval), max(m.rules.RestartBurst, 1))
	return r
}

func (r *replica) connected() bool { return r.state == messages.Ready || r.state == messages.Draining }

// rank is higher the nearer the replica is to taking a call.
func (r *replica) rank() int {
	switch {
	case r.state == messages.Ready && !r.worker.suspect:
		return 3
	case r.connected():
		return 2
	case r.state == messages.Connecting:
		return 1
	default:
		return 0
	}
}

func (r *replica) step(ev *Event) {
	switch {
	case r.state == messages.Stopped:
	case ev.Kind == Stop:
		r.endWorker(StopWorker)
		r.starting = false
		r.become(messages.Stopped)
	case ev.Kind == Subscribed || ev.Kind == Unsubscribed:
		r.subscribed, r.worker.usedAt = ev.Kind == Subscribed, r.m.now
	case !r.started:
		r.stepUnstarted(ev)
		return
	case ev.Kind == Restart:
		r.restart(StopWorker)
	case ev.Kind == ListedElsewhere:
		r.listedElsewhere()
	case r.connected():
		r.stepReady(ev)
	case ev.Kind == NewEntry:
		r.newEntry(ev.Listed)
	case r.state == messages.Connecting:
		r.stepConnecting(ev)
	default:
		r.stepWaiting(ev)
	}
	if r.started && r.state == messages.Idle && (r.subscribed || ev.Kind == Demand) {
		r.wake()
	}
}

func (r *replica) deadline() time.Time {
	if r.connected() {
		return r.readyDeadline()
	}
	return Earliest(r.retryAt, r.wakeAt)
}

func (r *replica) stepUnstarted(ev *Event) {
	switch deferred := r.state == messages.Idle; {
	case ev.Kind == Defer:
		r.starting = false
		r.become(messages.Idle)
	case ev.Kind == Start, deferred && (ev.Kind == Demand || ev.Kind == Restart && !r.m.rules.Standby):
		r.start(ev.Listed && !r.subscribed)
	}
}

func (r *replica) start(listed bool) {
	r.started, r.starting = true, true
	if listed && r.m.rules.Lazy {
		r.starting = false
		r.become(messages.Idle)
		return
	}
	r.connect()
}

func (r *replica) stepConnecting(ev *Event) {
	switch ev.Kind {
	case Connected:
		r.retries.everConnected, r.starting, r.downSince = true, false, time.Time{}
		if r.m.rules.BreakerScope == config.BreakerPerServer {
			r.m.breakers.closeAll()
		}
		r.becomeReady()
	case Failed:
		r.failed(ev)
	default:
	}
}

// stepWaiting serves the states without a worker: idle, backoff and parked.
func (r *replica) stepWaiting(ev *Event) {
	switch now := r.m.now; {
	case ev.Kind == Tick && Due(now, r.wakeAt):
		r.wakeAt = time.Time{} // Whoever still wants the server says so again.
	case r.parked == messages.ParkedByPolicy && r.m.rules.Restart != config.Permanent:
	case ev.Kind == Demand && r.state == messages.Parked && !now.Before(r.retries.coolUntil),
		ev.Kind == Tick && Due(now, r.retryAt):
		if r.state == messages.Parked {
			r.downSince = time.Time{}
			r.retries.unpark(&r.m.rules)
		}
		r.restarts++
		r.connect()
	}
}

// wake starts an idle replica, at the pace of restarts: one that is recycled as soon as it
// is up must not respawn as fast as callers ask.
func (r *replica) wake() {
	if wait := r.retries.paceWait(r.m.now, &r.m.rules); wait > 0 {
		r.wakeAt = r.m.now.Add(wait)
		return
	}
	r.retries.pace.ReserveN(r.m.now, 1)
	r.connect()
}

// restart is charged to no budget, but is paced like any other. Further replicas wait until
// they are needed.
func (r *replica) restart(how EffectKind) {
	r.endWorker(how)
	r.retries.failures, r.retries.graceUsed, r.downSince = 0, false, time.Time{}
	switch {
	case r.index == 0:
		r.reconnectPaced()
	case r.state != messages.Idle:
		r.become(messages.Idle)
	}
}

// newEntry gives a replica that takes no calls a fresh start.
func (r *replica) newEntry(listed bool) {
	r.retries.forget(r.index > 0)
	if r.state != messages.Idle || !listed || !r.m.rules.Lazy {
		r.restart(StopWorker)
	}
}

// listedElsewhere ends a worker, or the attempts at one, that only the lists needed.
func (r *replica) listedElsewhere() {
	if r.state == messages.Idle || r.subscribed || r.worker.used || r.worker.active > 0 {
		return
	}
	r.starting, r.downSince = false, time.Time{}
	r.recycle()
}

func (r *replica) recycle() {
	r.endWorker(StopWorker)
	r.become(messages.Idle)
}

// failed decides what follows the end of a worker.
func (r *replica) failed(ev *Event) {
	m := r.m
	f := workerFailure{Event: ev, wasReady: r.connected(), proven: r.worker.proven, explained: m.breakers.blame(r.worker.suspects)}
	// A worker that lost only its session or its credentials can still answer what it has accepted.
	if ev.Class == failure.Expired || ev.Class == failure.Auth {
		r.endWorker(DrainWorker)
	} else {
		r.endWorker(StopWorker)
	}
	r.starting = false
	if r.downSince.IsZero() {
		r.downSince = m.now
	}
	switch next := r.retries.after(m.now, f, &m.rules, m.random); {
	case next.parked != "":
		r.becomeUntil(messages.Parked, next.at, next.parked)
	case next.at.IsZero():
		r.reconnectPaced()
	default:
		r.becomeUntil(messages.Backoff, next.at, "")
	}
}

// reconnectPaced reconnects at once, unless a burst of restarts is used up.
func (r *replica) reconnectPaced() {
	now := r.m.now
	wait := r.retries.paceWait(now, &r.m.rules)
	if wait > 0 && r.state == messages.Backoff && r.retryAt.Sub(now) <= wait {
		return // Asking again must not put off the restart that is on its way.
	}
	r.retries.pace.ReserveN(now, 1)
	if wait > 0 {
		r.becomeUntil(messages.Backoff, now.Add(wait), "")
		return
	}
	r.restarts++
	r.connect()
}

func (r *replica) connect() {
	r.become(messages.Connecting)
	r.do(StartWorker)
}

// endWorker ends the worker, if there is one.
func (r *replica) endWorker(how EffectKind) {
	if r.worker.overlapping {
		r.do(StopSuccessor)
	}
	switch {
	case r.connected():
		r.do(how)
	case r.state == messages.Connecting && r.started:
		r.do(StopWorker)
	}
	r.worker = worker{}
	r.m.breakers.endTrials(r.index)
}

func (r *replica) become(state messages.State) { r.becomeUntil(state, time.Time{}, "") }

func (r *replica) becomeUntil(state messages.State, retryAt time.Time, parked messages.ParkReason) {
	r.state, r.since, r.retryAt, r.parked, r.wakeAt = state, r.m.now, retryAt, parked, time.Time{}
	r.m.announce(r, messages.StateChanged)
}

func (r *replica) do(kind EffectKind) { r.m.do(Effect{Kind: kind, Replica: r.index}) }
