package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/content"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (a *app) readCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "read SERVER URI",
		Short:   "Read a resource",
		Long:    "Read a resource. A file or a pipe gets its exact bytes, text or not.",
		Example: "  hermes-mcp read assets file:///logo.png > logo.png",
		Args:    serverAnd(false, "URI"),
	}
	asJSON := jsonFlag(cmd)
	a.runRequest(cmd, messages.ReadResource, func(ctx context.Context, s *oneshot.Session, uri string, _ params.Arguments) error {
		result, err := s.Request(ctx, messages.Request{Method: messages.ReadResource, Name: uri})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.stdout.RawJSON(result.Raw)
		default:
			return a.printResource(content.OfResource(result.Raw))
		}
	})
	return cmd
}

func (a *app) printResource(blocks []content.Block) error {
	for _, block := range blocks {
		if a.stdout.IsTerminal() || len(blocks) > 1 && !block.Binary() {
			a.stdout.Line(block.String())
			if block.Binary() {
				a.notef("Redirect stdout to get its bytes.")
			}
			continue
		}
		data, err := block.Bytes()
		if err != nil {
			return err
		}
		_, _ = a.stdout.Write(data)
	}
	return nil
}
