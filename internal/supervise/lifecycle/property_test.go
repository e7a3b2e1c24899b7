package lifecycle_test

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// TestProperties plays the actor, and the worst servers and callers, under any
// rules. It has a fixed seed unless -rapid.seed gives another.
func TestProperties(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			d := newDriver(t)
			for range rapid.IntRange(1, 40).Draw(t, "moves") {
				// Storms come of doing the same few things over and over.
				moves := rapid.SliceOfN(rapid.Custom(drawMove), 1, 4).Draw(t, "moves")
				for range one(t, 1, 1, 30) {
					for _, m := range moves {
						d.play(m)
					}
				}
			}
			d.recover()
		}
	})
}

func one[T any](t *rapid.T, of ...T) T { return rapid.SampledFrom(of).Draw(t, "one") }

// A move is an event, after a pause.
type move struct {
	Pause time.Duration
	Event lifecycle.Event
}

func drawMove(t *rapid.T) move {
	return move{one(t, 0, 0, 0, 0, 100*time.Millisecond, 2*time.Second, 4*time.Minute), lifecycle.Event{
		Kind: one(t, lifecycle.Connected, lifecycle.Connected, lifecycle.Failed, lifecycle.Failed, lifecycle.Demand, lifecycle.Finished, lifecycle.Finished,
			lifecycle.Sent, lifecycle.Heard, lifecycle.Probed, lifecycle.Subscribed, lifecycle.Unsubscribed, lifecycle.Restart, lifecycle.Start,
			lifecycle.NewEntry, lifecycle.Measured, lifecycle.SuccessorConnected, lifecycle.SuccessorFailed),
		Class:    one(t, failure.Transient, failure.Transient, failure.Permanent, failure.Auth, failure.Expired),
		TimedOut: one(t, false, false, true), RetryAfter: one(t, 0, 0, 0, time.Millisecond, time.Hour),
		Call:    lifecycle.Call{Work: one(t, lifecycle.ToolCall, lifecycle.Read, lifecycle.Internal), Profile: one(t, "p", "q"), Tool: one(t, "a", "b", "c")},
		Bytes:   one[int64](t, 0, 150, 300),
		Outcome: lifecycle.Outcome(rapid.IntRange(0, int(lifecycle.Abandoned)).Draw(t, "outcome")),
		OK:      one(t, true, false),
	}}
}

// A driver does what the machine says, and checks what it says.
type driver struct {
	t       *rapid.T
	rules   lifecycle.Rules
	machine *lifecycle.Machine
	now     time.Time

	connected bool
	successor bool
	inFlight  int
	probe     int
	starts    []time.Time
	announced lifecycle.Condition
}

func newDriver(t *rapid.T) *driver {
	const off = config.Off
	span := func(d time.Duration) time.Duration { return one(t, 0, off, d) }
	entry := config.Server{
		URL: one(t, "", "", "https://example.com/mcp"), Lazy: one(t, false, true), Share: one(t, config.ShareAll, config.ShareClient),
		Policy: config.Policy{
			ConnectRetries: one(t, 0, off, 1), ReconnectRetries: one(t, 0, off, 1), RestartBurst: one(t, 0, off, 1),
			BreakerThreshold: one(t, 0, off, 1), BackoffJitter: one(t, 0.0, off, 0.5),
			ReconnectWait: span(time.Second), KeepaliveInterval: span(10 * time.Second), AuthGrace: span(time.Millisecond),
			ParkInterval: span(time.Minute), CooldownInitial: span(time.Millisecond),
			BreakerScope: one(t, config.BreakerPerTool, config.BreakerPerServer), Overlap: one(t, config.No, config.Yes), MaxMemory: one(t, 0, 100),
			IdleTimeout: span(time.Millisecond), MaxLifetime: span(time.Millisecond),
		},
	}
	d := &driver{t: t, now: epoch(), rules: lifecycle.RulesFor(resolve(entry), lifecycle.Role{Gateway: one(t, false, true)})}
	random := one(t, 0, 0.999)
	d.machine = lifecycle.New(d.now, d.rules, func() float64 { return random })
	d.step(lifecycle.Event{Kind: lifecycle.Start, Listed: one(t, false, true)})
	return d
}

func (d *driver) play(m move) {
	d.wait(m.Pause)
	ev := m.Event
	ev.Probe, ev.Expiry = d.probe, d.now.Add(time.Minute)
	if (ev.Kind == lifecycle.SuccessorConnected || ev.Kind == lifecycle.SuccessorFailed) && !d.successor {
		return
	}
	if ev.Kind == lifecycle.Sent || ev.Kind == lifecycle.Finished && d.inFlight == 0 {
		if d.machine.Admit(ev.Call).Decision != lifecycle.Send {
			return
		}
		if !d.connected {
			d.t.Fatal("a request is sent with no connection")
		}
		d.inFlight++
		d.step(lifecycle.Event{Kind: lifecycle.Sent, Call: ev.Call})
	}
	if ev.Kind == lifecycle.Finished {
		d.inFlight--
	}
	if ev.Kind != lifecycle.Sent {
		d.step(ev)
	}
}

func (d *driver) wait(pause time.Duration) {
	end := d.now.Add(pause)
	for at := d.machine.Deadline(); lifecycle.Due(end, at); at = d.machine.Deadline() {
		if at.After(d.now) {
			d.now = at
		}
		d.step(lifecycle.Event{Kind: lifecycle.Tick})
		if lifecycle.Due(d.now, d.machine.Deadline()) {
			d.t.Fatalf("a tick leaves the deadline in the past, in %+v", d.machine.Condition())
		}
	}
	d.now = end
}

func (d *driver) step(ev lifecycle.Event) {
	for _, e := range d.machine.Step(d.now, ev) {
		if wantsConnection := e.Kind != lifecycle.StartWorker && e.Kind != lifecycle.PromoteSuccessor; e.Kind != lifecycle.Announce && d.connected != wantsConnection {
			d.t.Fatalf("effect %d while connected is %v", e.Kind, d.connected)
		}
		switch e.Kind {
		case lifecycle.StartWorker:
			d.connected = true
			d.countStart()
		case lifecycle.StopWorker, lifecycle.DrainWorker:
			d.connected, d.inFlight = false, 0
		case lifecycle.StartSuccessor:
			if d.successor {
				d.t.Fatal("there are two successors")
			}
			d.successor = true
			d.countStart()
		case lifecycle.StopSuccessor, lifecycle.PromoteSuccessor:
			d.connected, d.successor = true, false
		case lifecycle.Measure:
		case lifecycle.Probe:
			d.probe = e.Probe
		case lifecycle.Announce:
			d.announced = e.Condition
		}
	}
	c := d.machine.Condition()
	if c != d.announced {
		d.t.Fatalf("%+v was not announced", c)
	}
	if d.connected != (c.State == messages.Connecting || c.Connected()) || (c.Proven || c.Suspect) && !c.Connected() {
		d.t.Fatalf("connected is %v in %+v", d.connected, c)
	}
}

// countStart allows, in ten seconds: the first start and a burst, one paced start
// a second, a free retry for each of those, and what the shortest backoff lets by.
func (d *driver) countStart() {
	const window, limit = 10 * time.Second, 2*(1+5+10) + 20
	d.starts = append(slices.DeleteFunc(d.starts, func(at time.Time) bool { return d.now.Sub(at) >= window }), d.now)
	if len(d.starts) > limit {
		d.t.Fatalf("%d starts in %v", len(d.starts), window)
	}
}

// recover behaves well. A call must then get through, after at most the longest
// cooldown, and a server that parks for a time must not even need one to wake.
func (d *driver) recover() {
	for ; d.inFlight > 0; d.play(move{Event: lifecycle.Event{Kind: lifecycle.Finished}}) {
		d.wait(time.Second)
	}
	d.play(move{Event: lifecycle.Event{Kind: lifecycle.SuccessorFailed}})
	d.play(move{Event: lifecycle.Event{Kind: lifecycle.Heard}})
	d.wait(d.rules.CooldownMax * 3 / 2)
	if state := d.machine.Condition().State; state == messages.Backoff || state == messages.Parked && d.rules.ParkInterval > 0 {
		d.t.Fatalf("it is still in %+v", d.machine.Condition())
	}
	d.step(lifecycle.Event{Kind: lifecycle.Probed, Probe: d.probe, OK: true})
	d.step(lifecycle.Event{Kind: lifecycle.Demand})
	d.step(lifecycle.Event{Kind: lifecycle.Connected})
	if v := d.machine.Admit(lifecycle.Call{Profile: "p", Tool: "a"}); v.Decision != lifecycle.Send {
		d.t.Fatalf("the verdict is %+v in %+v", v, d.machine.Condition())
	}
	d.step(lifecycle.Event{Kind: lifecycle.Stop})
	if !d.machine.Deadline().IsZero() {
		d.t.Fatal("it has a deadline after Stop")
	}
}
