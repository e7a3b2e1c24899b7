package main

import (
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/content"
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
	flags, asJSON := a.newTargetFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, args, err := a.target(cmd, flags, args)
		if err != nil {
			return err
		}
		s, err := a.connect(cmd.Context(), t)
		if err != nil {
			return err
		}
		defer s.end()
		result, err := s.request(cmd.Context(), messages.Request{Method: messages.ReadResource, Name: args[0]})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.stdout.RawJSON(result.Raw)
		default:
			return a.printResource(content.OfResource(result.Raw))
		}
	}
	return cmd
}

func (a *app) printResource(blocks []content.Block) error {
	for _, block := range blocks {
		if a.stdout.IsTerminal() || len(blocks) > 1 && !block.Binary() {
			if a.stdout.Line(block.String()); block.Binary() {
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
