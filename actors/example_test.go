package actors_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func Example() {
	// A real host gives a Command or a URL, and leaves Dial out.
	server, err := faults.New(faults.Script{Tools: []string{"echo", "die"}})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	dial := func(context.Context, config.Server) (io.ReadWriteCloser, error) { return server.Dial(), nil }

	ctx := context.Background()
	cfg := &config.Config{Servers: []config.Server{{Name: "sample", Command: "sample-server"}}}
	sys, err := actors.Start(ctx, cfg, actors.Options{Dial: dial})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer sys.Close()

	// The server crashes in the second call, and is back for the third.
	for _, tool := range []string{"mcp__sample__echo", "mcp__sample__die", "mcp__sample__echo"} {
		result, err := sys.Call(ctx, tool, []byte(`{"n":1}`))
		if failed, ok := errors.AsType[*messages.Error](err); ok {
			fmt.Printf("%s; safe to retry: %v\n", failed.Kind, failed.RetrySafe)
			continue
		}
		fmt.Println(result.Text())
	}
	// Output:
	// {"n":1}
	// outcome unknown; safe to retry: false
	// {"n":1}
}

// A host that is made of actors runs the tree in its own system, and calls by message.
func ExampleSystem_PID() {
	server, err := faults.New(faults.Script{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	dial := func(context.Context, config.Server) (io.ReadWriteCloser, error) { return server.Dial(), nil }

	host := hostSystem() // from actor.NewActorSystem
	cfg := &config.Config{Servers: []config.Server{{Name: "sample", Command: "sample-server"}}}
	sys, err := actors.Start(context.Background(), cfg, actors.Options{ActorSystem: host, Dial: dial})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer sys.Close()

	call := &messages.Call{Request: messages.Request{Name: "mcp__sample__echo", Arguments: []byte(`{"n":1}`)}}
	answer, err := host.Root.RequestFuture(sys.PID(), call, time.Minute).Result()
	if reply, ok := answer.(*messages.Reply); ok {
		fmt.Println(reply.Result.Text(), reply.Err)
	} else {
		fmt.Println(err)
	}
	// Output: {"n":1} <nil>
}

func ExampleMiddleware() {
	audit := func(next actors.Handler) actors.Handler {
		return func(ctx context.Context, in *actors.Invocation) (messages.Result, error) {
			res, err := next(ctx, in)
			fmt.Println(in.Profile, in.Server, in.Name, err)
			return res, err
		}
	}
	ctx := context.Background()
	server, _ := faults.New(faults.Script{})
	defer server.Close()
	sys, err := actors.Start(ctx, &config.Config{Servers: []config.Server{{Name: "sample", Command: "unused"}}}, actors.Options{
		Middleware: []actors.Middleware{audit},
		Dial:       func(context.Context, config.Server) (io.ReadWriteCloser, error) { return server.Dial(), nil },
	})
	if err != nil {
		panic(err)
	}
	defer sys.Close()
	_, _ = sys.Call(ctx, "mcp__sample__echo", nil)
	// Output: default sample echo <nil>
}
