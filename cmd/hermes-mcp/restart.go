package main

import (
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

func (a *app) restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart SERVER",
		Short: "Restart a server of the running gateway",
		Long: `Restart a server of the running gateway, and each run of that name, or wake one that is idle or parked.
Its calls in flight fail as outcome unknown, and later ones wait for it.`,
		Args:              oneServer,
		ValidArgsFunction: a.completeServer,
	}
	flags := newGatewayFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.sendToGateways(flags, control.Request{Op: control.Restart, Server: args[0]},
			func(control.Reply) (string, error) { return "restarting " + args[0], nil })
	}
	return cmd
}
