package actors_test

import (
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func hostSystem() *actor.ActorSystem {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	system.EventStream = eventstream.NewEventStream() // Its subscribers would outlive the test.
	return system
}

// An inbox stands for a host's actor. Whoever watches it waits until gate is closed.
type inbox struct {
	record[*messages.Reply]
	pid  *actor.PID
	gate chan struct{}
}

func newInbox(system *actor.ActorSystem) *inbox {
	in := &inbox{gate: make(chan struct{})}
	in.pid, _ = system.ProcessRegistry.Add(in, "inbox")
	return in
}

func (in *inbox) SendUserMessage(_ *actor.PID, m any) {
	if reply, ok := m.(*messages.Reply); ok {
		in.add(reply)
	}
}

func (in *inbox) SendSystemMessage(*actor.PID, any) { <-in.gate }
func (*inbox) Stop(*actor.PID)                      {}

func TestAnActorsCallsKeepTheirOrder(t *testing.T) {
	system := hostSystem()
	setup{opts: actors.Options{ActorSystem: system}}.run(t, func(r *rig) {
		in, place := newInbox(system), map[*messages.Call]string{}
		for i := range 100 {
			call := &messages.Call{Request: request("counter", `{}`)}
			place[call] = strconv.Itoa(i + 1)
			system.Root.RequestWithCustomSender(r.PID(), call, in.pid)
		}
		replies := in.all()
		equal(r, "replies", len(replies), len(place))
		for _, reply := range replies {
			r.must(reply.Err)
			equal(r, "a call's turn", reply.Result.Text(), place[reply.Call])
		}
	})
}

func TestACallThatCloseOvertakesIsAnswered(t *testing.T) {
	system := hostSystem()
	setup{opts: actors.Options{ActorSystem: system}}.run(t, func(r *rig) {
		in := newInbox(system)
		system.Root.RequestWithCustomSender(r.PID(), &messages.Subscribe{}, in.pid)
		go r.Close()
		synctest.Wait()
		system.Root.RequestWithCustomSender(r.PID(), &messages.Call{Request: request("echo", `{}`)}, in.pid)
		close(in.gate)
		replies := in.all()
		if len(replies) != 1 {
			r.t.Fatalf("got %d replies, want 1", len(replies))
		}
		r.fails(replies[0].Err, messages.Closed)
	})
}
