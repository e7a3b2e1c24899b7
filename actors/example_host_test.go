package actors_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

// These examples need the user's servers, so they are compiled and not run.

func ExampleStart() {
	ctx := context.Background()
	cfg, err := config.Load() // or build a config.Config in code
	if err != nil {
		panic(err)
	}
	sys, err := actors.Start(ctx, cfg, actors.Options{})
	if err != nil {
		panic(err)
	}
	defer sys.Close()

	res, err := sys.Call(ctx, "mcp__files__read_text_file", json.RawMessage(`{"path":"notes.txt"}`))
	if failed, ok := errors.AsType[*messages.Error](err); ok {
		fmt.Println(failed.Kind, failed.RetrySafe, failed.Next)
		return
	}
	fmt.Println(res.Text())
}

func ExampleView_Do() {
	ctx, sys := context.Background(), started()
	defer sys.Close()

	res, err := sys.Do(ctx, messages.Request{Method: messages.ReadResource, Server: "wiki", Name: "wiki://home"})
	fmt.Println(res.Text(), err)
}

func ExampleView_Changed() {
	ctx, sys := context.Background(), started()
	defer sys.Close()

	for ctx.Err() == nil {
		changed := sys.Changed() // before reading, so that no change is missed
		fmt.Println(len(sys.Tools()), "tools")
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func ExampleView_Login() {
	ctx, sys := context.Background(), started()
	defer sys.Close()

	err := sys.Login(ctx, "docs", messages.Login{
		Browser: func(_ context.Context, url string) error { fmt.Println("Open", url); return nil },
	})
	fmt.Println(err)
}

// A host offers the catalog to its model, and carries out the model's call.
func ExampleView_Catalog() {
	ctx, sys, dir := context.Background(), started(), os.TempDir()
	defer sys.Close()

	c := sys.Catalog()
	tools := slices.Concat(c.Tools, c.Utilities)
	request := model.Anthropic(tools) // or model.OpenAI: the request's "tools" array

	tool, args := tools[0], json.RawMessage(`{}`) // the model's choice
	res, err := sys.Call(ctx, tool.Name, model.Arguments(tool, args))
	reply := model.Renderer{MediaDir: dir}.Render(c, res, err)
	fmt.Printf("%s\n%s\n", request, reply)
}

// started returns a System of the user's servers, once each is ready or has failed.
func started() *actors.System {
	cfg, err := config.Load()
	if err != nil {
		log.Fatal(err)
	}
	sys, err := actors.Start(context.Background(), cfg, actors.Options{})
	if err == nil {
		err = sys.WaitReady(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
	return sys
}
