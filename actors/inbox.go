package actors

import (
	"cmp"
	"context"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// inbox is the System as an actor, for hosts that are made of them. It stands
// beside the tree, so that nothing a host sends can disturb the servers.
type inbox struct {
	system *System
	// subscribers holds the end of each subscription, by the subscriber's address.
	subscribers map[string]context.CancelFunc
	// placed is closed when the last call has its place in a queue, or has to wait.
	placed  chan struct{}
	stopped bool
}

type closeInbox struct{ actorsys.Quiet }

func newInbox(s *System) *inbox {
	in := &inbox{system: s, subscribers: map[string]context.CancelFunc{}, placed: make(chan struct{})}
	s.tree.sys.Tasks.Add()
	close(in.placed)
	return in
}

func (in *inbox) Receive(ctx actor.Context) {
	defer actorsys.Guard(ctx.Message(), "the inbox actor", in.system.tree.sys)
	sender := ctx.Sender()
	switch m := ctx.Message().(type) {
	case *messages.Call:
		if m != nil {
			in.call(m, sender)
		}
	case *messages.Subscribe:
		if m != nil && sender != nil {
			ctx.Watch(sender)
			in.subscribe(m.Profile, sender)
		}
	case *messages.Unsubscribe:
		if sender != nil {
			ctx.Unwatch(sender)
			in.unsubscribe(sender)
		}
	case *actor.Terminated:
		in.unsubscribe(m.Who)
	case closeInbox:
		ctx.Stop(ctx.Self())
	case *actor.Stopped:
		for _, cancel := range in.subscribers {
			cancel()
		}
		in.stopped = true
		in.system.tree.sys.Tasks.Done()
	}
}

// lateCalls answers the calls that are in the inbox's mailbox when it stops.
// Proto.Actor drops those, without even a dead letter.
type lateCalls struct{ inbox *inbox }

func (l lateCalls) MessageReceived(envelope any) {
	_, msg, sender := actor.UnwrapEnvelope(envelope)
	if m, _ := msg.(*messages.Call); l.inbox.stopped && m != nil && sender != nil {
		l.inbox.system.tree.sys.Send(sender, &messages.Reply{Call: m, Err: named(failure.Closed(m.Request.Server), m.Request.Name)})
	}
}

func (lateCalls) MailboxStarted()   {}
func (lateCalls) MessagePosted(any) {}
func (lateCalls) MailboxEmpty()     {}

// call carries out a request on a goroutine, which lets the one before it get its
// place first: an actor expects its messages to keep their order.
func (in *inbox) call(m *messages.Call, sender *actor.PID) {
	t, before, placed := in.system.tree, in.placed, make(chan struct{})
	in.placed = placed
	t.sys.Tasks.Go(func() {
		<-before
		req, yield := m.Request, sync.OnceFunc(func() { close(placed) })
		req.Caller.Waiting = func() {
			yield()
			if waiting := m.Request.Caller.Waiting; waiting != nil {
				waiting()
			}
		}
		reply := &messages.Reply{Call: m}
		reply.Result, reply.Err = in.system.Profile(m.Profile).Do(cmp.Or(m.Context, context.Background()), req)
		yield()
		if sender != nil {
			t.sys.Send(sender, reply)
		}
	})
}

func (in *inbox) subscribe(profile string, to *actor.PID) {
	in.unsubscribe(to)
	ctx, cancel := context.WithCancel(context.Background())
	in.subscribers[addressOf(to)] = cancel
	t, events := in.system.tree, in.system.Profile(profile).Events(ctx)
	t.sys.Tasks.Go(func() {
		for ev := range events {
			t.sys.Root.Send(to, ev)
		}
	})
}

func (in *inbox) unsubscribe(who *actor.PID) {
	if cancel := in.subscribers[addressOf(who)]; cancel != nil {
		cancel()
		delete(in.subscribers, addressOf(who))
	}
}

func addressOf(pid *actor.PID) string { return pid.Address + "/" + pid.Id }
