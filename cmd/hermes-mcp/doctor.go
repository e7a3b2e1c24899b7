package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [SERVER]",
		Short: "Find what is wrong, and say how to mend it",
		Long: `Find what is wrong with the config, the recorded environment, the editors' entries,
the running gateways and each server, and say how to mend it. It starts each server
as the gateway does, unless a gateway is running it.`,
		Args:              optionalServer,
		ValidArgsFunction: a.completeServer,
	}
	asJSON := jsonFlag(cmd)
	var timeout duration
	cmd.Flags().Var(&timeout, "timeout", "the most `time` for a server to connect")
	cmd.RunE = a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, args []string) error {
		reports, err := doctor.Run(ctx, doctor.Options{
			Endpoint: endpoint, Timeout: time.Duration(timeout), Version: version(), Session: a.sessionOptions(), Server: strings.Join(args, ""),
			Select: func(cfg *config.Config) (*oneshot.Target, error) { return a.selectServers(cfg, args) },
		})
		if reports == nil {
			return err
		}
		status := exit.Status(err)
		for _, r := range reports {
			if !r.OK {
				status = max(status, exit.Failed)
			}
			if !*asJSON {
				a.printDoctorReport(r)
			}
		}
		return a.finish(status, *asJSON, reports)
	})
	return cmd
}

func (a *app) printDoctorReport(r doctor.Report) {
	out := a.stdout
	result := out.Paint(terminal.Green, "ok")
	if !r.OK {
		result = out.Paint(terminal.Red, "failed")
	}
	out.Printf("%s: %s\n", out.Paint(terminal.Bold, printable.Line(r.Name)), result)
	a.printSandbox(r.Sandbox)
	for _, f := range r.Findings {
		style := terminal.Yellow
		if f.Level == doctor.Problem {
			style = terminal.Red
		}
		a.printDetail(style, string(f.Level), f.Text)
		a.printDetail(terminal.Faint, "stderr", strings.Join(f.Stderr, "\n"))
		a.printDetail(terminal.Faint, "mend", f.Mend)
	}
}
