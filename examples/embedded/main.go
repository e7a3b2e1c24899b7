// Command embedded runs the supervision tree in a host's own actor system. The
// host's actor subscribes to events and calls a tool, both by message.
//
//	go run ./examples/embedded
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// agent is the host's actor. It calls a tool when its server is ready.
type agent struct {
	mcp  *actor.PID
	done chan<- error
}

func (a *agent) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		// Request, unlike Send, tells the tree whom to answer.
		ctx.Request(a.mcp, &messages.Subscribe{})
	case messages.Event:
		a.observe(ctx, m)
	case *messages.Reply:
		if m.Err == nil {
			fmt.Printf("reply: %s gave %s\n", m.Call.Request.Name, m.Result.Text())
		}
		a.finish(ctx, m.Err)
	}
}

func (a *agent) observe(ctx actor.Context, ev messages.Event) {
	switch {
	case ev.Kind != messages.StateChanged:
	case ev.State == messages.Ready:
		fmt.Printf("event: %s is %s\n", ev.Server, ev.State)
		ctx.Request(a.mcp, &messages.Call{Request: messages.Request{
			Server: ev.Server, Name: "echo", Arguments: json.RawMessage(`{"hello":"actors"}`),
		}})
	case ev.State == messages.Parked:
		a.finish(ctx, fmt.Errorf("%s is parked: %s", ev.Server, ev.Cause))
	}
}

// finish stops the actor, which also ends its subscription.
func (a *agent) finish(ctx actor.Context, err error) {
	ctx.Stop(ctx.Self())
	a.done <- err
}

func main() {
	// The example needs no server installed, because this program doubles as one.
	faults.Main()

	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	defer system.Shutdown()

	sample, err := faults.Script{Tools: []string{"echo"}}.Command()
	if err != nil {
		return err
	}
	cfg := &config.Config{Servers: []config.Server{{Name: "sample", Command: sample.Path, Args: sample.Args}}}
	sys, err := actors.Start(context.Background(), cfg, actors.Options{ActorSystem: system})
	if err != nil {
		return err
	}

	done := make(chan error, 1)
	system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &agent{mcp: sys.PID(), done: done} }))

	// Close stops the tree and its servers, and leaves the actor system running.
	return errors.Join(<-done, sys.Close())
}
