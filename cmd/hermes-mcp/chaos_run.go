package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

type chaosRunFlags struct {
	seed     uint64
	duration duration
	junit    string
	timeline bool
	env      []string
	asJSON   *bool
}

func (a *app) chaosRunCommand() *cobra.Command {
	var f chaosRunFlags
	cmd := &cobra.Command{
		Use:   "run [SCENARIO.toml...] [-- COMMAND [ARG...]]",
		Short: "Run your servers through a scenario of faults, and check the promises",
		Long: `Run your servers through a scenario of faults, and check the promises.

Only the servers and tools that the scenario names are used, with temporary state
and short timers. The calls are real. With no file, the built-in scenarios run on
sample servers. With a COMMAND, that is the scenario's one server, and its tables
need no server key. A scenario looks like this:

  duration = "5s"

  [[call]]
  server = "files"
  tool = "list_allowed_directories"

  [[step]]
  at = "1s"
  server = "files"
  fault = "kill"

  [[expect]]
  server = "files"
  recovery = "3s"

The report keeps the supervisor's promises apart from the servers' own conduct. A
crash that no fault caused fails the run, as does a server on which no call succeeds.

Exit status: 0 nothing broke, 1 something did, 2 a bad scenario or config.`,
		Example: `  hermes-mcp chaos run
  hermes-mcp chaos run restart.toml --seed 7 --junit chaos.xml
  hermes-mcp chaos run restart.toml -- python server.py`,
		Args: scenariosAndCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, command := splitScenarios(cmd, args)
			err := a.chaosRun(cmd.Context(), &f, paths, command)
			if errors.Is(err, chaos.ErrScenario) {
				return exit.AsUsage(err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&f.seed, "seed", 0, "the `number` behind the schedule and the workload, in place of the scenario's")
	flags.Var(&f.duration, "duration", "run for this `time`, in place of the scenario's")
	flags.StringVar(&f.junit, "junit", "", "also write the checks to this `file` as JUnit XML")
	flags.BoolVar(&f.timeline, "timeline", false, "print the whole timeline, however long")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "give a COMMAND this `NAME=value`, or our own value of NAME; repeatable")
	f.asJSON = jsonFlag(cmd)
	return cmd
}

// splitScenarios takes what follows -- for a COMMAND, unless it is a scenario too.
func splitScenarios(cmd *cobra.Command, args []string) (paths, command []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) && filepath.Ext(args[dash]) != ".toml" {
		return args[:dash], args[dash:]
	}
	return args, nil
}

func scenariosAndCommand(cmd *cobra.Command, args []string) error {
	switch paths, command := splitScenarios(cmd, args); {
	case len(command) > 0 && len(paths) == 0:
		return errors.New("a COMMAND needs a scenario that says what to call; `hermes-mcp test --exercise -- COMMAND` needs none")
	case len(command) == 0 && cmd.Flags().Changed("env"):
		return errors.New("--env goes with a COMMAND; a configured server has it in its entry")
	}
	return nil
}

func loadScenarios(paths []string, server string) ([]*chaos.Scenario, error) {
	if len(paths) == 0 {
		return chaos.Builtin()
	}
	scenarios := make([]*chaos.Scenario, len(paths))
	for i, path := range paths {
		var err error
		scenarios[i], err = chaos.LoadFor(path, server)
		if err != nil {
			return nil, err
		}
	}
	return scenarios, nil
}

func (a *app) chaosRun(ctx context.Context, f *chaosRunFlags, paths, command []string) error {
	opts, server := chaos.Options{Seed: f.seed, Duration: time.Duration(f.duration), Logger: a.logger(zerolog.Disabled)}, ""
	if len(command) > 0 {
		t, err := (&targetFlags{env: f.env}).command(command)
		if err != nil {
			return err
		}
		opts.Config, server = t.Config, t.Servers[0].Name
	}
	scenarios, err := loadScenarios(paths, server)
	if err != nil {
		return err
	}
	if server == "" && slices.ContainsFunc(scenarios, (*chaos.Scenario).NeedsConfig) {
		if opts.Config, err = a.loadConfig(); err != nil {
			return err
		}
	}
	var reports []*chaos.Report
	// A file that cannot be written is found out now, and an old result does not linger.
	if err := f.writeJUnit(reports); err != nil {
		return exit.AsUsage(err)
	}
	status := exit.OK
	for _, scenario := range scenarios {
		opts.Progress = a.chaosProgress(scenario.Name())
		report, err := chaos.Run(ctx, scenario, opts)
		a.stderr.Status("")
		if err != nil {
			return err
		}
		reports = append(reports, report)
		if !report.OK {
			status = exit.Failed
		}
		if !*f.asJSON {
			a.printChaosReport(report, f.timeline)
		}
	}
	if !*f.asJSON && len(reports) > 1 {
		a.printChaosTotal(reports)
	}
	return cmp.Or(f.writeJUnit(reports), a.finish(status, *f.asJSON, reports))
}

func (f *chaosRunFlags) writeJUnit(reports []*chaos.Report) error {
	if f.junit == "" {
		return nil
	}
	var xml bytes.Buffer
	if err := chaos.WriteJUnit(&xml, reports); err != nil {
		return err
	}
	return os.WriteFile(f.junit, xml.Bytes(), 0o666)
}

// chaosProgress names the seed first, so that a run that is cut short can be repeated.
func (a *app) chaosProgress(scenario string) func(chaos.Progress) {
	scenario = printable.Line(scenario)
	return func(p chaos.Progress) {
		clock := fmt.Sprintf("%v of %v", p.Elapsed.Truncate(time.Second), p.Duration)
		switch {
		case p.Elapsed == 0:
			a.stderr.Printf("Running %s with --seed %d\n", scenario, p.Seed)
			clock = "starting"
		case p.Elapsed > p.Duration:
			clock = "settling"
		}
		a.stderr.Status(fmt.Sprintf("%s: %d of %d ready, %s, %d failed, %s",
			clock, p.Ready, p.Servers, count(p.Calls, "call"), p.Failures, count(p.Faults, "fault")))
	}
}
