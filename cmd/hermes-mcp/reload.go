package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

func (a *app) reloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have the running gateway read its config again",
		Long: `Have the running gateway read its config again. Only the servers that changed
restart, after their calls finish. A broken file leaves the old config running.`,
		Args: noArgs,
	}
	chosen, asJSON := pidFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := a.running(cmd.Context(), chosen)
		if err != nil {
			return err
		}
		defer r.close()
		if len(r.conns) == 0 {
			return r.none()
		}
		return a.tell(cmd.Context(), r, control.Request{Op: control.Reload}, *asJSON, a.reloaded)
	}
	return cmd
}

func (a *app) reloaded(reply control.Reply) (string, error) {
	done := reply.Reloaded
	for _, warning := range done.Warnings {
		a.warnf("%s", warning)
	}
	if done.Error != "" {
		return "", usagef("the old config is still running: %s", done.Error)
	}
	var parts []string
	note := func(what string, servers []string) {
		if len(servers) > 0 {
			parts = append(parts, what+" "+strings.Join(servers, ", "))
		}
	}
	note("added", done.Added)
	note("changed", done.Changed)
	note("removed", done.Removed)
	return "reloaded; " + cmp.Or(strings.Join(parts, "; "), "its servers were up to date"), nil
}
