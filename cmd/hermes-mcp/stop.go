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
	chosen, asJSON := pidFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := a.running(cmd.Context(), chosen)
		if err != nil {
			return err
		}
		defer r.close()
		switch {
		case len(r.conns) > 0 || r.silent != nil:
		case cmd.Flags().Changed("pid"):
			return r.none()
		case len(r.others) > 0:
			a.warnf("%v", r.none())
		default:
			a.notef("No gateway is running.")
		}
		return a.tell(cmd.Context(), r, control.Request{Op: control.Stop}, *asJSON,
			func(control.Reply) (string, error) { return "stopped", nil })
	}
	return cmd
}
