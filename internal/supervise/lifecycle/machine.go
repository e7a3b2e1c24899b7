// Package lifecycle decides how a server is supervised: when to connect, back
// off, probe, park, recycle and refuse calls. It is a state machine with no I/O,
// clock or goroutine; the server's actor feeds it events and carries out its
// effects.
package lifecycle

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Machine is the policy of one server.
type Machine struct {
	rules  Rules
	random func() float64

	cond       Condition
	started    bool
	subscribed bool
	retries    retries
	// pace limits the starts that cost no budget.
	pace    *rate.Limiter
	worker  worker
	breaker breaker
	// downSince is when a server that callers expect to be up went down.
	downSince time.Time
	// wakeAt is when an idle server that was wanted too soon may start.
	wakeAt time.Time
	probes int

	// now and effects belong to the Step in progress.
	now     time.Time
	effects []Effect
}

// New returns a Machine that waits for Start. Jitter comes from random, which
// returns numbers in [0, 1).
func New(now time.Time, rules Rules, random func() float64) *Machine {
	return &Machine{
		rules: rules, random: random, now: now,
		pace: rate.NewLimiter(rate.Every(rules.RestartInterval), max(rules.RestartBurst, 1)),
		cond: Condition{State: messages.Connecting, Since: now, Breaker: messages.BreakerIsClosed, Starting: true},
	}
}

// SetRules changes the rules for what is decided from now on.
func (m *Machine) SetRules(rules Rules) {
	m.rules = rules
	m.pace.SetLimitAt(m.now, rate.Every(rules.RestartInterval))
	m.pace.SetBurstAt(m.now, max(rules.RestartBurst, 1))
}

// Condition returns the state, and what is shown beside it.
func (m *Machine) Condition() Condition { return m.cond }

// Step takes one event and returns what to do about it, in order. An event that
// means nothing in the present state has no effect.
func (m *Machine) Step(now time.Time, ev Event) []Effect {
	m.now, m.effects = now, nil
	switch {
	case m.cond.State == messages.Stopped:
	case ev.Kind == Stop:
		m.endWorker(StopWorker)
		m.cond.Starting = false
		m.become(messages.Stopped)
	case ev.Kind == Subscribed || ev.Kind == Unsubscribed:
		m.subscribed, m.worker.usedAt = ev.Kind == Subscribed, now
	case !m.started:
		if ev.Kind == Start {
			m.start(ev.Listed)
		}
	case ev.Kind == Restart:
		m.restart()
	case ev.Kind == ListedElsewhere:
		m.listedElsewhere()
	case m.cond.State == messages.Connecting:
		m.stepConnecting(ev)
	case m.cond.Connected():
		m.stepReady(ev)
	default:
		m.stepWaiting(ev)
	}
	if m.cond.State == messages.Idle && (m.subscribed || ev.Kind == Demand) {
		m.wake()
	}
	return m.effects
}

// Deadline returns when the Machine next needs a Tick, or the zero time.
func (m *Machine) Deadline() time.Time {
	if !m.cond.Connected() {
		return Earliest(m.cond.RetryAt, m.wakeAt)
	}
	return Earliest(m.breaker.until, m.proofAt(), m.keepaliveAt(), m.silentAt(), m.recycleAt(), m.drainAt(), m.worker.drainUntil)
}

func (m *Machine) start(listed bool) {
	m.started = true
	if listed && m.rules.Lazy {
		m.cond.Starting = false
		m.become(messages.Idle)
		return
	}
	m.connect()
}

func (m *Machine) stepConnecting(ev Event) {
	switch ev.Kind {
	case Connected:
		m.worker = worker{since: m.now, usedAt: m.now, heardAt: m.now}
		m.retries.everConnected = true
		m.cond.Starting, m.downSince = false, time.Time{}
		m.closeBreaker()
		m.become(messages.Ready)
	case Failed:
		m.failed(ev)
	default:
	}
}

// stepWaiting serves the states without a worker: idle, backoff and parked.
func (m *Machine) stepWaiting(ev Event) {
	switch {
	case ev.Kind == Tick && Due(m.now, m.wakeAt):
		m.wakeAt = time.Time{} // Whoever still wants the server says so again.
	case ev.Kind == Demand && m.cond.State == messages.Parked && !m.now.Before(m.retries.coolUntil),
		ev.Kind == Tick && Due(m.now, m.cond.RetryAt):
		if m.cond.State == messages.Parked {
			m.unpark()
		}
		m.reconnect()
	}
}

// wake starts an idle server, at the pace of restarts: one that is recycled as
// soon as it is up must not respawn as fast as callers ask.
func (m *Machine) wake() {
	if wait := m.paceWait(); wait > 0 {
		m.wakeAt = m.now.Add(wait)
		return
	}
	m.pace.ReserveN(m.now, 1)
	m.connect()
}

// restart is charged to no budget, but is paced like any other.
func (m *Machine) restart() {
	m.endWorker(StopWorker)
	m.retries.failures, m.retries.graceUsed = 0, false
	m.downSince = time.Time{}
	m.reconnectPaced()
}

// listedElsewhere ends a worker, or the attempts at one, that only the lists needed.
func (m *Machine) listedElsewhere() {
	if m.cond.State == messages.Idle || m.subscribed || m.worker.used || m.worker.active > 0 {
		return
	}
	m.cond.Starting, m.downSince = false, time.Time{}
	m.recycle()
}

func (m *Machine) connect() {
	m.become(messages.Connecting)
	m.do(Effect{Kind: StartWorker})
}

func (m *Machine) reconnect() {
	m.cond.Restarts++
	m.connect()
}

// endWorker ends the worker, if there is one.
func (m *Machine) endWorker(how EffectKind) {
	switch {
	case m.cond.Connected():
		m.do(Effect{Kind: how})
	case m.cond.State == messages.Connecting && m.started:
		m.do(Effect{Kind: StopWorker})
	}
	m.worker = worker{}
	m.cond.Proven, m.cond.Suspect, m.breaker.trying = false, false, false
}

// endOf says how a worker ends after a failure. One that lost only its
// session or its credentials can still answer what it has accepted.
func endOf(class failure.Class) EffectKind {
	if class == failure.Expired || class == failure.Auth {
		return DrainWorker
	}
	return StopWorker
}

func (m *Machine) become(state messages.State) { m.becomeUntil(state, time.Time{}, "") }

func (m *Machine) becomeUntil(state messages.State, retryAt time.Time, parked messages.ParkReason) {
	m.cond.State, m.cond.Since, m.cond.RetryAt, m.cond.Parked = state, m.now, retryAt, parked
	m.wakeAt = time.Time{}
	m.announce(messages.StateChanged)
}

func (m *Machine) announce(kind messages.EventKind) {
	m.do(Effect{Kind: Announce, Event: kind, Condition: m.cond})
}

func (m *Machine) do(e Effect) { m.effects = append(m.effects, e) }
