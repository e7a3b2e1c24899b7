// Package lifecycle decides how a server is supervised: when to connect, back off, probe,
// park, drain and refuse calls, and which call goes next. It has no I/O, clock or
// goroutine; the server's actor feeds it events and carries out its effects.
package lifecycle

import (
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Machine is the policy of one server. It has a state machine for each replica, and the
// breakers that they share.
type Machine struct {
	rules  Rules
	random func() float64
	// The first replica starts with the server and holds its subscriptions. The others are
	// added when calls have to wait.
	replicas []*replica
	breakers breakers
	// shown is the state that was last announced.
	shown  messages.State
	probes int

	// now and effects belong to the Step in progress.
	now     time.Time
	effects []Effect
}

// New returns a Machine that waits for Start. Jitter comes from random, which returns
// numbers in [0, 1).
func New(now time.Time, rules Rules, random func() float64) *Machine {
	m := &Machine{rules: rules, random: random, now: now}
	m.breakers = breakers{m: m, all: map[breakerKey]*breaker{}}
	m.replicas = []*replica{newReplica(m, 0)}
	return m
}

// SetRules changes the rules for what is decided from now on.
func (m *Machine) SetRules(rules Rules) {
	if rules.BreakerScope != m.rules.BreakerScope || rules.BreakerThreshold <= 0 {
		clear(m.breakers.all)
	}
	m.rules = rules
	for _, r := range m.replicas {
		r.retries.setPace(m.now, &m.rules)
	}
}

// Step takes one event and returns what to do about it, in order. An event that means
// nothing in the present state has no effect.
func (m *Machine) Step(now time.Time, ev Event) []Effect {
	m.now, m.effects = now, nil
	switch ev.Kind {
	case Demand:
		m.demand(&ev)
	case Crowded:
		m.scaleUp(ev.Waiting)
	case Tick:
		m.breakers.tick()
		m.stepAll(&ev)
	case Stop:
		m.stepAll(&ev)
	case Restart:
		m.breakers.closeAll()
		m.stepAll(&ev)
	case NewEntry:
		m.breakers.closeAll()
		m.replicas[ev.Replica].step(&ev)
	default:
		m.replicas[ev.Replica].step(&ev)
	}
	return m.effects
}

func (m *Machine) stepAll(ev *Event) {
	for _, r := range slices.Backward(m.replicas) {
		r.step(ev)
	}
}

// demand starts the server, or limits its drain, if no replica is there to take a call. A
// transparent worker may need a probe first.
func (m *Machine) demand(ev *Event) {
	if m.lead().state == messages.Ready && !m.rules.Transparent {
		return
	}
	for _, r := range m.replicas {
		if r.index == 0 || r.state == messages.Draining {
			r.step(ev)
		}
	}
}

// scaleUp starts one more replica, unless enough are on their way for the calls that wait.
func (m *Machine) scaleUp(waiting int) {
	var idle *replica
	for _, r := range m.replicas[:min(len(m.replicas), m.rules.Replicas)] {
		if r.state == messages.Connecting {
			waiting--
		} else if r.state == messages.Idle && idle == nil {
			idle = r
		}
	}
	if waiting <= 0 || !m.lead().connected() {
		return
	}
	if idle == nil && len(m.replicas) < m.rules.Replicas {
		idle = newReplica(m, len(m.replicas))
		idle.state, idle.started, idle.starting, idle.retries.everConnected = messages.Idle, true, false, true
		m.replicas = append(m.replicas, idle)
	}
	if idle != nil {
		idle.step(&Event{Kind: Demand})
	}
}

// lead returns the replica whose state stands for the server's: the one nearest to taking a call.
func (m *Machine) lead() *replica {
	lead := m.replicas[0]
	for _, r := range m.replicas[1:] {
		// One that is left over from a greater number takes no more.
		if r.index < m.rules.Replicas && r.rank() > lead.rank() {
			lead = r
		}
	}
	return lead
}

// Condition returns the state, and what is shown beside it.
func (m *Machine) Condition() Condition {
	lead := m.lead()
	c := Condition{
		Replica: lead.index, State: lead.state, Since: lead.since, Parked: lead.parked, RetryAt: lead.retryAt,
		Proven: lead.worker.proven, Suspect: lead.worker.suspect, Breaker: m.breakers.position(breakerKey{}), Starting: m.replicas[0].starting,
		Deferred: !m.replicas[0].started && lead.state == messages.Idle,
	}
	for _, r := range m.replicas {
		c.Restarts += r.restarts
		c.Replacing = max(c.Replacing, r.worker.replacing)
	}
	return c
}

// Deadline returns when the Machine next needs a Tick, or the zero time.
func (m *Machine) Deadline() time.Time {
	if m.replicas[0].state == messages.Stopped {
		return time.Time{}
	}
	first := Earliest(m.breakers.next, m.breakers.ahead.until)
	for _, r := range m.replicas {
		first = Earliest(first, r.deadline())
	}
	return first
}

// Admit decides what becomes of a waiting call now. Give Demand first, so that a server
// that can wake does.
func (m *Machine) Admit(call Call) Verdict {
	lead := m.lead()
	takesCalls := lead.state == messages.Ready && !lead.worker.suspect
	switch {
	case lead.state == messages.Stopped:
		return Verdict{Decision: RefuseStopped}
	case lead.state == messages.Parked:
		return Verdict{Decision: RefuseParked, Until: Earliest(lead.retries.coolUntil, lead.retryAt)}
	case takesCalls || m.rules.BreakerScope != config.BreakerPerServer:
		// A breaker for the whole server waits its turn, since a new worker would close it.
		if v := m.breakers.admit(call); v.Decision != Send || takesCalls {
			return v
		}
	}
	return Verdict{Decision: Wait}
}

// TakesCalls reports whether a replica may be sent a call of that entry, if it has room.
func (m *Machine) TakesCalls(replica int, entry *config.Server) bool {
	r := m.replicas[replica]
	return r.state == messages.Ready && !r.worker.suspect && replica < m.rules.Replicas && (entry.Parallel || r.worker.graceUntil.IsZero())
}

// WaitLimit returns when a request that was queued at that time stops waiting for a server
// that is down. It is the zero time while the server is up or is making a fresh start, which
// has its own timeout.
func (m *Machine) WaitLimit(queued time.Time) time.Time {
	lead := m.lead()
	if lead.downSince.IsZero() {
		return time.Time{}
	}
	return Latest(queued, lead.downSince).Add(max(m.rules.ReconnectWait, 0))
}

// Awaits reports whether the failure of that probe would end the replica's worker.
func (m *Machine) Awaits(replica, probe int) bool {
	return probe != 0 && probe == m.replicas[replica].worker.probe
}

// Breakers returns those that are not closed, in a stable order.
func (m *Machine) Breakers() []messages.BreakerStatus { return m.breakers.status() }

// announce publishes a replica's transition. One that leaves the server's state as it was
// is news of that replica alone.
func (m *Machine) announce(r *replica, kind messages.EventKind) {
	cond := m.Condition()
	if kind == messages.StateChanged && len(m.replicas) > 1 && cond.State == m.shown {
		kind = messages.ReplicaChanged
	}
	m.shown = cond.State
	m.do(Effect{Kind: Announce, Replica: r.index, Event: kind, Condition: cond})
}

func (m *Machine) do(e Effect) { m.effects = append(m.effects, e) }
