package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/content"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (a *app) promptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prompt SERVER PROMPT [key=value]...",
		Short:   "Fill in a prompt",
		Example: "  hermes-mcp prompt everything args-prompt city=Lisbon",
		Args:    serverAnd(true, "PROMPT"),
	}
	asJSON := jsonFlag(cmd)
	argsFlag(cmd)
	a.runRequest(cmd, messages.GetPrompt, func(ctx context.Context, s *oneshot.Session, name string, given params.Arguments) (err error) {
		req := messages.Request{Method: messages.GetPrompt, Name: name}
		prompts := s.Catalog().Prompts
		if i := slices.IndexFunc(prompts, func(p messages.Prompt) bool { return p.Original == req.Name }); i >= 0 {
			if req.Arguments, err = a.encodeArguments(given, req.Name, params.OfPrompt(prompts[i].Raw)); err != nil {
				return err
			}
		}
		result, err := s.Request(ctx, req)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.stdout.RawJSON(result.Raw)
		}
		a.printMessages(content.OfPrompt(result.Raw))
		return nil
	})
	return cmd
}

// printMessages names the speakers only where there are several messages, so that
// a plain prompt can be piped to a model.
func (a *app) printMessages(blocks []content.Block) {
	for _, block := range blocks {
		if len(blocks) > 1 {
			a.stdout.Printf("%s ", a.stdout.Paint(terminal.Bold, printable.Line(block.Role)+":"))
		}
		a.stdout.Line(block.String())
	}
}
