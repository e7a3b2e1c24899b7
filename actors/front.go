package actors

import (
	"cmp"
	"context"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// front is the System as an actor, for hosts that are made of them. It stands
// beside the tree, so that nothing a host sends can disturb the servers.
type front struct {
	system *System
	// subscribers holds the end of each subscription, by the subscriber's address.
	subscribers map[string]context.CancelFunc
	// placed is closed when the last call has its place in a queue, or has to wait.
	placed  chan struct{}
	stopped bool
	release func()
}

type closeFront struct{ quiet }

func newFront(s *System) *front {
	f := &front{system: s, subscribers: map[string]context.CancelFunc{}, placed: make(chan struct{}), release: s.tree.tasks.hold()}
	close(f.placed)
	return f
}

func (f *front) Receive(ctx actor.Context) {
	t := f.system.tree
	defer t.guard(ctx.Message(), "front", nil)
	sender := ctx.Sender()
	switch m := ctx.Message().(type) {
	case *messages.Call:
		if m != nil {
			f.call(m, sender)
		}
	case *messages.Subscribe:
		if m != nil && sender != nil {
			ctx.Watch(sender)
			f.subscribe(m.Profile, sender)
		}
	case *messages.Unsubscribe:
		if sender != nil {
			ctx.Unwatch(sender)
			f.unsubscribe(sender)
		}
	case *actor.Terminated:
		f.unsubscribe(m.Who)
	case closeFront:
		ctx.Stop(ctx.Self())
	case *actor.Stopped:
		for _, cancel := range f.subscribers {
			cancel()
		}
		f.stopped = true
		f.release()
	}
}

// leftovers answers the calls that are in the front's mailbox when it stops.
// Proto.Actor drops those, without even a dead letter.
type leftovers struct{ front *front }

func (l leftovers) MessageReceived(envelope any) {
	_, msg, sender := actor.UnwrapEnvelope(envelope)
	if m, _ := msg.(*messages.Call); l.front.stopped && m != nil && sender != nil {
		l.front.system.tree.send(sender, &messages.Reply{Call: m, Err: named(failure.Closed(m.Request.Server), m.Request.Name)})
	}
}

func (leftovers) MailboxStarted()   {}
func (leftovers) MessagePosted(any) {}
func (leftovers) MailboxEmpty()     {}

// call carries out a request on a goroutine, which lets the one before it get its
// place first: an actor expects its messages to keep their order.
func (f *front) call(m *messages.Call, sender *actor.PID) {
	t, before, placed := f.system.tree, f.placed, make(chan struct{})
	f.placed = placed
	t.tasks.run(func() {
		<-before
		req, yield := m.Request, sync.OnceFunc(func() { close(placed) })
		req.Caller.Waiting = func() {
			yield()
			waiting(&m.Request.Caller)
		}
		reply := &messages.Reply{Call: m}
		reply.Result, reply.Err = f.system.Profile(m.Profile).Do(cmp.Or(m.Context, context.Background()), req)
		yield()
		if sender != nil {
			t.send(sender, reply)
		}
	})
}

func (f *front) subscribe(profile string, to *actor.PID) {
	f.unsubscribe(to)
	ctx, cancel := context.WithCancel(context.Background())
	f.subscribers[addressOf(to)] = cancel
	t, events := f.system.tree, f.system.Profile(profile).Events(ctx)
	t.tasks.run(func() {
		for ev := range events {
			t.actors.Root.Send(to, ev)
		}
	})
}

func (f *front) unsubscribe(who *actor.PID) {
	if cancel := f.subscribers[addressOf(who)]; cancel != nil {
		cancel()
		delete(f.subscribers, addressOf(who))
	}
}

func addressOf(pid *actor.PID) string { return pid.Address + "/" + pid.Id }
