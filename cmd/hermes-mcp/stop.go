package main

import (
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Stop the running gateway and its servers",
		Long: `Stop each gateway of this config, and wait until its servers are gone. Running
calls get drain_timeout to finish. An editor's next request starts a new
background gateway.`,
		Args: noArgs,
	}
	flags := newGatewayFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return a.sendToGateways(flags, control.Request{Op: control.Stop}, func(control.Reply) (string, error) { return "stopped", nil })
	}
	return cmd
}
