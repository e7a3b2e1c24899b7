package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (a *app) promptsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prompts [SERVER]",
		Short: "Show the prompts of one server, or of all",
		Args:  serverAnd(false),
	}
	flags, asJSON := a.newTargetFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.survey(cmd, flags, args, func(_ *session, c *messages.Catalog) error {
			if *asJSON {
				return printItems(a.stdout, c.Prompts, func(p messages.Prompt) json.RawMessage { return p.Raw })
			}
			entries := make([]entry, len(c.Prompts))
			for i, p := range c.Prompts {
				entries[i] = entry{p.Server, p.Original, params.Signature(params.OfPrompt(p.Raw)), p.Description}
			}
			a.printEntries(entries)
			a.noteIfNone(c, len(entries), "prompts")
			return nil
		})
	}
	return cmd
}
