package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// gatewayFlags belong to the verbs that act on running gateways.
type gatewayFlags struct {
	cmd  *cobra.Command
	pid  *int
	json *bool
}

func newGatewayFlags(cmd *cobra.Command) gatewayFlags {
	return gatewayFlags{cmd, cmd.Flags().Int("pid", 0, "only the gateway with this process `id`, whatever its config"), jsonFlag(cmd)}
}

func (f gatewayFlags) byPID() bool { return f.cmd.Flags().Changed("pid") }

// find connects to the gateway of --pid, or else to those of the config and those that also
// accepts. The caller must close them.
func (f gatewayFlags) find(endpoint control.Endpoint, also func(control.Info) bool) *control.Gateways {
	return endpoint.Find(f.cmd.Context(), func(info control.Info) bool {
		if f.byPID() {
			return info.PID == *f.pid
		}
		return info.Serves(endpoint.Location) || also != nil && also(info)
	})
}

// A gatewayResult is what `restart`, `reload` and `stop` print of one gateway with --json.
type gatewayResult struct {
	PID  int          `json:"pid"`
	Kind control.Kind `json:"kind"`
	control.Reloaded
}

// sendToGateways makes a request of each chosen gateway. describe words a reply for a person.
func (a *app) sendToGateways(f gatewayFlags, req control.Request, describe func(control.Reply) (string, error)) error {
	endpoint, err := control.Locate(a.configSource()...)
	if err != nil {
		return err
	}
	gateways := f.find(endpoint, func(info control.Info) bool { return info.Kind == control.Run && info.Server == req.Server })
	defer gateways.Close()
	if err := gateways.Missing(); err != nil {
		return err
	}
	hasRun := slices.ContainsFunc(gateways.Conns, func(c *control.Conn) bool { return c.Info.Kind == control.Run })

	results, status := []gatewayResult{}, a.report(gateways.Unresponsive())
	for _, c := range gateways.Conns {
		req.Profile = ""
		if slices.Contains(c.Info.Profiles, endpoint.Profile) {
			req.Profile = endpoint.Profile
		}
		var text string
		reply, err := c.Do(f.cmd.Context(), req)
		if e, ok := errors.AsType[*messages.Error](err); ok && e.Kind == messages.UnknownServer && hasRun && c.Info.Kind != control.Run {
			continue // The name is that of a run.
		}
		if err == nil {
			text, err = describe(reply)
		}
		if err != nil {
			reply.Reloaded.Error = err.Error()
		} else if !*f.json {
			a.stdout.Line(c.Info.Describe() + ": " + text)
		}
		results, status = append(results, gatewayResult{c.Info.PID, c.Info.Kind, reply.Reloaded}), exit.Combine(status, a.report(err))
	}
	return a.finish(status, *f.json, results)
}
