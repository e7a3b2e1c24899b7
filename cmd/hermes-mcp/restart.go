package main

import (
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

func (a *app) restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart SERVER",
		Short: "Restart a server of the running gateway",
		Long: `Restart a server of the running gateway, or wake one that is idle or parked.
Its calls in flight fail as outcome unknown, and later ones wait for it.`,
		Args:              oneServer,
		ValidArgsFunction: a.completeServer,
	}
	chosen, asJSON := pidFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := a.running(cmd.Context(), chosen)
		if err != nil {
			return err
		}
		defer r.close()
		if len(r.conns) == 0 {
			return r.none()
		}
		return a.tell(cmd.Context(), r, control.Request{Op: control.Restart, Server: args[0]}, *asJSON,
			func(control.Reply) (string, error) { return "restarting " + args[0], nil })
	}
	return cmd
}
