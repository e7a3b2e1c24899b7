package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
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
	flags := newGatewayFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return a.sendToGateways(flags, control.Request{Op: control.Reload}, a.describeReload)
	}
	return cmd
}

func (a *app) describeReload(reply control.Reply) (string, error) {
	done := reply.Reloaded
	for _, warning := range done.Warnings {
		a.warnf("%s", warning)
	}
	if done.Error != "" {
		return "", exit.Usagef("the old config is still running: %s", done.Error)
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
