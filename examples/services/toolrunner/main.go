// Command toolrunner gives a System's tools to a framework that takes a go-sdk session: the tool
// runner of Anthropic's SDK, with a mock in place of the API. The first call crashes its server,
// and the session goes on.
//
//	go run -C examples/services/toolrunner .
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/anthropics/anthropic-sdk-go"
	anthropicmcp "github.com/anthropics/anthropic-sdk-go/mcp"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/examples/services/internal/sample"
	"github.com/hermes-mcp/hermes-mcp/gateway"
)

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

	cfg := &config.Config{Profile: "acme", Servers: []config.Server{{Name: "charts", InProcess: sample.Charts()}}}
	sys, err := actors.Start(ctx, cfg, actors.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sys.Close()) }()

	transport := gateway.New(sys, gateway.Options{}).Transport(gateway.Scope{Profile: "acme"})
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	tools, err := anthropicmcp.NewBetaTools(listed.Tools, session)
	if err != nil {
		return err
	}

	runner := client.Beta.Messages.NewToolRunner(tools, anthropic.BetaToolRunnerParams{
		MaxIterations: 10,
		BetaMessageNewParams: anthropic.BetaMessageNewParams{
			Model: anthropic.ModelClaudeSonnet5, MaxTokens: 1024,
			Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("Draw a chart."))},
		},
	})
	reply, err := runner.RunToCompletion(ctx)
	if err != nil {
		return err
	}
	for _, block := range reply.Content {
		fmt.Println("model:", block.Text)
	}
	fmt.Println("restarts:", sys.Status()[0].Restarts)
	return nil
}
