// Command host is a small program that supervises MCP servers: it lists their
// tools, calls them, and carries on when one crashes.
//
//	go run ./examples/host
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func main() {
	// The example needs no server installed, because this program doubles as one.
	faults.Main()

	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	// A real host names its own commands and URLs here, or calls config.Load.
	sample, err := faults.Script{Tools: []string{"echo", "sleep", "die"}}.Command()
	if err != nil {
		return err
	}
	cfg := &config.Config{Servers: []config.Server{{Name: "sample", Command: sample.Path, Args: sample.Args}}}

	sys, err := actors.Start(ctx, cfg, actors.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sys.Close()) }()
	if err := sys.WaitReady(ctx); err != nil {
		return err
	}
	for _, tool := range sys.Tools() {
		fmt.Println("tool:", tool.Name)
	}

	res, err := sys.Call(ctx, "mcp__sample__sleep", json.RawMessage(`{"ms":100,"steps":2}`), func(p messages.Progress) {
		fmt.Printf("progress: %v of %v\n", p.Progress, p.Total)
	})
	if err != nil {
		return err
	}
	fmt.Println("result:", res.Text())

	// This tool crashes its server. It may have had an effect, so it is not sent again.
	_, err = sys.Call(ctx, "mcp__sample__die", nil)
	if failed, ok := errors.AsType[*messages.Error](err); ok {
		fmt.Printf("error: %s; safe to retry: %t\n", failed.Kind, failed.RetrySafe)
	}

	// The next call waits for the new process.
	res, err = sys.Call(ctx, "mcp__sample__echo", json.RawMessage(`{"id":9007199254740993}`))
	if err != nil {
		return err
	}
	fmt.Println("result:", res.Text())
	for _, s := range sys.Status() {
		fmt.Printf("status: %s is %s; restarts: %d\n", s.Server, s.State, s.Restarts)
	}
	return nil
}
