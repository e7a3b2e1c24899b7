package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/browser"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/ui"
)

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open a page with every running server, its tools, and the calls",
		Long: `Open the status page for everything that runs under this home: the background
gateway, every serve and every run, in every profile. It is served on loopback
until you stop this command, and the link that is printed signs in once.`,
		Args: noArgs,
	}
	port := cmd.Flags().Uint16("port", 0, "listen on this `port`, in place of any free one")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the link")
	cmd.RunE = a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, _ []string) error {
		site, err := ui.Listen(endpoint, *port, version(), func(link string) { a.notef("Signed in. For another tab: %s", link) })
		if err != nil {
			return err
		}
		link := site.Link()
		a.stdout.Line(link)
		a.notef("The link works once. Ctrl-C stops the page.")
		if !*noBrowser {
			if err := browser.Open(link); err != nil {
				a.notef("Open it yourself, since no browser could be started: %v.", err)
			}
		}
		return site.Serve(ctx)
	})
	return cmd
}
