package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// front is the System as an actor, for hosts that are made of them. It stands
// beside the tree, so that nothing a host sends can disturb the servers.
type front struct {
	system *System
	// subscribers holds the end of each subscription, by the subscriber's address.
	subscribers map[string]context.CancelFunc
	stopped     func()
}

type closeFront struct{ quiet }

func newFront(s *System) *front {
	return &front{system: s, subscribers: map[string]context.CancelFunc{}, stopped: s.tree.tasks.hold()}
}

func (f *front) Receive(ctx actor.Context) {
	t := f.system.tree
	defer t.guard(ctx.Message(), "front", nil)
	sender := ctx.Sender()
	switch m := ctx.Message().(type) {
	case *messages.Call:
		if m != nil {
			t.tasks.run(func() { f.call(m, sender) })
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
		f.stopped()
	}
}

func (f *front) call(m *messages.Call, sender *actor.PID) {
	ctx := m.Context
	if ctx == nil {
		ctx = context.Background()
	}
	reply := &messages.Reply{Call: m}
	reply.Result, reply.Err = f.system.Profile(m.Profile).Do(ctx, m.Request)
	if sender != nil {
		f.system.tree.send(sender, reply)
	}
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
