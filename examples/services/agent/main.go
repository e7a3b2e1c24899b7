// Command agent is an agent loop on Anthropic's SDK, with a mock in place of the API. Package model
// makes the tools and the results that the loop sends. The first call crashes its server.
//
//	go run -C examples/services/agent .
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/examples/services/internal/sample"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

const maxTurns = 10

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	api := sample.Model()
	defer api.Close()
	// With no options, it calls the real API.
	client := anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(api.URL), option.WithAPIKey("unused"))

	cfg := &config.Config{Servers: []config.Server{{Name: "charts", InProcess: sample.Charts()}}}
	sys, err := actors.Start(ctx, cfg, actors.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sys.Close()) }()
	if err := sys.WaitServer(ctx, "charts"); err != nil {
		return err
	}

	params := anthropic.MessageNewParams{
		Model: anthropic.ModelClaudeSonnet5, MaxTokens: 1024,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Draw a chart."))},
	}
	for range maxTurns {
		catalog := sys.Catalog() // The tools may change between turns.
		reply, err := client.Messages.New(ctx, params, option.WithJSONSet("tools", model.Anthropic(catalog.Tools)))
		if err != nil {
			return err
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range reply.Content {
			switch block := block.AsAny().(type) {
			case anthropic.TextBlock:
				fmt.Println("model:", block.Text)
			case anthropic.ToolUseBlock:
				results = append(results, callTool(ctx, sys.View, catalog, block))
			}
		}
		if len(results) == 0 {
			return nil
		}
		params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(results...))
	}
	return errors.New("the model did not finish")
}

// callTool never fails: the model is told what went wrong, and whether to try again.
func callTool(ctx context.Context, view *actors.View, catalog *messages.Catalog, use anthropic.ToolUseBlock) anthropic.ContentBlockParamUnion {
	args := use.Input
	for _, tool := range catalog.Tools {
		if tool.Name == use.Name {
			args = model.Arguments(tool, args)
		}
	}
	res, err := view.Call(ctx, use.Name, args)
	content, failed := model.Renderer{}.Anthropic(catalog, res, err), err != nil || res.IsError
	fmt.Printf("call: %s %s; failed: %t\n", use.Name, args, failed)

	result := anthropic.ToolResultBlockParam{ToolUseID: use.ID, IsError: param.NewOpt(failed)}
	result.SetExtraFields(map[string]any{"content": content})
	return anthropic.ContentBlockParamUnion{OfToolResult: &result}
}
