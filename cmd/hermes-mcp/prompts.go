package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func (a *app) promptsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prompts [SERVER]",
		Short: "Show the prompts of one server, or of all",
		Args:  serverAnd(false),
	}
	asJSON := jsonFlag(cmd)
	a.runListing(cmd, func(_ *oneshot.Session, c *messages.Catalog) error {
		if *asJSON {
			return printItems(a.stdout, c.Prompts, func(p messages.Prompt) json.RawMessage { return p.Raw })
		}
		entries := make([]entry, len(c.Prompts))
		for i, p := range c.Prompts {
			entries[i] = entry{p.Server, p.Original, params.Signature(params.OfPrompt(p.Raw)), p.Description}
		}
		a.printEntries(c, entries, "prompts")
		return nil
	})
	return cmd
}
