package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A resource is a resource or a template, as it is listed.
type resource struct {
	messages.Resource
	Template bool `json:"template"`
}

func (a *app) resourcesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resources [SERVER]",
		Short: "Show the resources and templates of one server, or of all",
		Args:  serverAnd(false),
	}
	asJSON := jsonFlag(cmd)
	a.runListing(cmd, func(_ *oneshot.Session, c *messages.Catalog) error {
		var all []resource
		for _, r := range c.Resources {
			all = append(all, resource{r, false})
		}
		for _, r := range c.Templates {
			all = append(all, resource{r, true})
		}
		if *asJSON {
			return printItems(a.stdout, all, func(r resource) json.RawMessage { return r.Raw })
		}
		if len(all) == 0 {
			a.noteIfNone(c, 0, "resources")
			return nil
		}
		rows := [][]terminal.Cell{terminal.Row(terminal.Faint, "SERVER", "URI", "TYPE", "NAME")}
		for _, r := range all {
			rows = append(rows, []terminal.Cell{{Text: r.Server}, {Text: r.URI, Style: terminal.Cyan}, {Text: r.MIMEType}, {Text: r.Name}})
		}
		a.stdout.Table(rows)
		return nil
	})
	return cmd
}
