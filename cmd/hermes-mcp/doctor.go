package main

import (
	"errors"
	"slices"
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
		Long: `Find what is wrong with the config, the recorded environment, the running
gateways and each server, and say how to mend it. It starts each server afresh.`,
		Args:              optionalServer,
		ValidArgsFunction: a.completeServer,
	}
	asJSON := jsonFlag(cmd)
	var timeout duration
	cmd.Flags().Var(&timeout, "timeout", "the most `time` for a server to connect")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		endpoint, err := control.Locate(a.configSource()...)
		if err != nil {
			return err
		}
		reports, err := doctor.Run(cmd.Context(), doctor.Options{
			Endpoint: endpoint, Timeout: time.Duration(timeout), Version: version(), Session: a.sessionOptions(),
			Select: func(cfg *config.Config) (*oneshot.Target, error) { return a.selectServers(cfg, args) },
		})
		if reports == nil {
			return err
		}
		if slices.ContainsFunc(reports, func(r doctor.Report) bool { return !r.OK }) && err == nil {
			err = exit.With(exit.Failed)
		}
		if *asJSON {
			return errors.Join(a.stdout.JSON(reports), err)
		}
		for _, r := range reports {
			a.printDoctorReport(r)
		}
		return err
	}
	return cmd
}

func (a *app) printDoctorReport(r doctor.Report) {
	out := a.stdout
	result := out.Paint(terminal.Green, "ok")
	if !r.OK {
		result = out.Paint(terminal.Red, "failed")
	}
	out.Printf("%s: %s\n", out.Paint(terminal.Bold, printable.Line(r.Name)), result)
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
