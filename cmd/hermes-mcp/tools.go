package main

import (
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

func (a *app) toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools [SERVER]",
		Short: "Show the tools of one server, or of all",
		Long: `Show the tools of one server, or of all. A lazy server is listed from the cache,
and so, with a warning, is one that is still starting after 3 s.`,
		Example: `  hermes-mcp tools
  hermes-mcp tools --cost
  hermes-mcp tools github --format anthropic
  hermes-mcp tools -- npx -y @modelcontextprotocol/server-memory`,
		Args: serverAnd(false),
	}
	asJSON := jsonFlag(cmd)
	format := choice{allowed: []string{"openai", "anthropic"}}
	cmd.Flags().Var(&format, "format", "print the tools array for a `provider`: openai or anthropic")
	inline := cmd.Flags().Bool("inline-refs", false, "replace each $ref in an input schema by its target")
	cost := cmd.Flags().Bool("cost", false, "show the bytes of each server's definitions, which a model is sent with every turn")
	cmd.MarkFlagsMutuallyExclusive("cost", "format")
	a.runListing(cmd, func(s *oneshot.Session, c *messages.Catalog) error {
		for _, st := range s.Status() {
			for _, w := range st.Withheld {
				a.warnf("server %q: tool %q is withheld: %s", st.Server, w.Tool, w.Reason)
			}
		}
		tools := c.Tools
		if *inline {
			tools = catalog.InlineRefs(tools)
		}
		switch {
		case *cost && *asJSON:
			return a.stdout.JSON(costsOf(tools))
		case *cost:
			a.noteIfNone(c, len(tools), "tools")
			a.printCosts(costsOf(tools))
			return nil
		case format.value == "openai":
			return a.stdout.JSON(model.OpenAI(slices.Concat(tools, c.Utilities)))
		case format.value == "anthropic":
			return a.stdout.JSON(model.Anthropic(slices.Concat(tools, c.Utilities)))
		case *asJSON:
			return printItems(a.stdout, tools, func(t messages.Tool) json.RawMessage { return t.Raw })
		}
		entries := make([]entry, len(tools))
		for i, t := range tools {
			entries[i] = entry{t.Server, t.Original, params.Signature(params.Of(t.InputSchema)), t.Description}
		}
		a.printEntries(c, entries, "tools")
		return nil
	})
	return cmd
}
