package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

const quotedStderr = 10

// A checkup is what `doctor` found in the config, in a gateway or in a server.
type checkup struct {
	Subject  string           `json:"subject"`
	Name     string           `json:"name"`
	OK       bool             `json:"ok"`
	Findings []doctor.Finding `json:"findings"`
}

func newCheckup(subject, name string, findings ...doctor.Finding) checkup {
	return checkup{subject, name, doctor.Healthy(findings), append([]doctor.Finding{}, findings...)}
}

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
		checkups, err := a.examineAll(cmd.Context(), args, timeout)
		if checkups == nil {
			return err
		}
		if slices.ContainsFunc(checkups, func(c checkup) bool { return !c.OK }) && err == nil {
			err = exitWith(exitFailed)
		}
		if *asJSON {
			return errors.Join(a.stdout.JSON(checkups), err)
		}
		for _, c := range checkups {
			a.printCheckup(c)
		}
		return err
	}
	return cmd
}

// examineAll returns checkups with an error only for a config that cannot be read.
func (a *app) examineAll(ctx context.Context, names []string, timeout duration) ([]checkup, error) {
	r, err := a.running(ctx, ofThisConfig)
	if err != nil {
		return nil, err
	}
	defer r.close()
	_, unused := os.Stat(r.place.Log())
	cfg, err := config.Load(r.place.Options()...)
	var d *doctor.Doctor
	if err == nil {
		d, err = doctor.New(r.place.Location, cfg, os.Environ(), unused == nil)
	}
	if err != nil {
		broken := doctor.Finding{Level: doctor.Problem, Text: err.Error(), Mend: "Correct the file. No server can be examined until then."}
		return []checkup{newCheckup("config", "config", broken)}, exitWith(exitUsage)
	}
	t, err := a.among(cfg, names)
	if err != nil {
		return nil, err
	}
	checkups := append([]checkup{newCheckup("config", "config", d.Config(ctx)...)}, a.examineGateways(ctx, r)...)

	t.afresh()
	t.limit(timeout)
	t.connectWithin(testTimeout)
	s, err := a.start(ctx, t)
	if err != nil {
		return nil, err
	}
	defer s.end()
	if err := s.await(ctx, nil, nil); err != nil {
		return nil, err
	}
	for _, server := range t.servers {
		status := s.status(server.Name)
		status.Next, _, _ = strings.Cut(status.Next, testAdvice) // The doctor has its own.
		findings := slices.Concat(doctor.Outcome(a.profile, status, s.own.Stderr(server.Name, quotedStderr)), d.Entry(server))
		checkups = append(checkups, newCheckup("server", server.Name, findings...))
	}
	return checkups, nil
}

func (a *app) examineGateways(ctx context.Context, r *running) (checkups []checkup) {
	if r.silent != nil {
		checkups = append(checkups, newCheckup("gateway", "gateway",
			doctor.Finding{Level: doctor.Problem, Text: r.silent.Error(), Mend: "End its process; its servers end with it."}))
	}
	for _, c := range r.conns {
		reply, err := c.Ask(ctx, control.Request{Op: control.Status})
		checkups = append(checkups, newCheckup("gateway", describe(c.Info), doctor.Gateway(c.Info, version(), r.place.Profile, reply.Report, err)...))
	}
	return checkups
}

func (a *app) printCheckup(c checkup) {
	out := a.stdout
	verdict := out.Paint(terminal.Green, "ok")
	if !c.OK {
		verdict = out.Paint(terminal.Red, "failed")
	}
	out.Printf("%s: %s\n", out.Paint(terminal.Bold, printable.Line(c.Name)), verdict)
	for _, f := range c.Findings {
		style := terminal.Yellow
		if f.Level == doctor.Problem {
			style = terminal.Red
		}
		a.printDetail(style, string(f.Level), f.Text)
		a.printDetail(terminal.Faint, "stderr", strings.Join(f.Stderr, "\n"))
		a.printDetail(terminal.Faint, "mend", f.Mend)
	}
}
