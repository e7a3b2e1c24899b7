package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Stop the running gateway and its servers",
		Long: `Stop each gateway of this config, and wait until its servers are gone. Running
calls get drain_timeout to finish, and a gateway that hangs is killed. An
editor's next request starts a new background gateway. A run belongs to its
editor, and is stopped only by --pid.`,
		Args: noArgs,
	}
	flags := newGatewayFlags(cmd)
	cmd.RunE = a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, _ []string) error {
		return a.stop(ctx, endpoint, flags)
	})
	return cmd
}

func (a *app) stop(ctx context.Context, endpoint control.Endpoint, f gatewayFlags) error {
	gateways := f.find(endpoint, nil)
	defer gateways.Close()
	silent := gateways.TakeSilent(func(pid int, ofConfig bool) bool {
		return f.byPID() && pid == *f.pid && pid != 0 || !f.byPID() && ofConfig
	})
	// It is no failure that there is nothing to stop, unless --pid named it.
	switch missing := gateways.Missing(); {
	case missing == nil, len(silent) > 0, gateways.Unresponsive() != nil:
	case f.byPID():
		return missing
	case len(gateways.Others) > gateways.Runs:
		a.warnf("%v", missing)
	case gateways.Runs > 0:
		a.notef("No gateway is running. A server under run ends with its editor, or by --pid.")
	default:
		a.notef("No gateway is running.")
	}

	results, status := []gatewayResult{}, a.report(gateways.Unresponsive())
	record := func(info control.Info, err error) {
		result, text := gatewayResult{PID: info.PID, Kind: info.Kind}, "stopped"
		if errors.Is(err, control.ErrKilled) {
			result.Warnings, text, err = []string{err.Error()}, err.Error(), nil
		}
		if err != nil {
			result.Error = err.Error()
			status = exit.Combine(status, a.report(fmt.Errorf("the %s: %w", info.Describe(), err)))
		} else if !*f.json {
			a.stdout.Line(info.Describe() + ": " + text)
		}
		results = append(results, result)
	}
	for _, c := range gateways.Conns {
		record(c.Info, c.Stop(ctx))
	}
	for _, s := range silent {
		a.notef("The %s does not answer. It is killed after %v of silence.", s.Info.Describe(), control.HangAfter)
		record(s.Info, s.Stop(ctx))
	}
	return a.finish(status, *f.json, results)
}
