package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/form"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// An app is one run of the command: its streams and its global flags. Results go
// to stdout, and everything else to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr *terminal.Output
	prompter       *terminal.Prompter
	forms          *form.Filler
	// flushes write out the logs that the run has opened.
	flushes []func()

	configFiles []string
	profile     string
	logs        logFlags
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{stdin: stdin, stdout: terminal.NewOutput(stdout), stderr: terminal.NewOutput(stderr)}
	a.prompter = terminal.NewPrompter(stdin, a.stderr)
	a.forms = &form.Filler{Out: a.stderr, Prompter: a.prompter}
	return a
}

// run carries out a command line and returns the exit status. A verb for which a
// signal is the normal way to stop returns nil after one.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	for _, flush := range a.flushes {
		flush()
	}
	a.stderr.Status("")
	if signal, ok := errors.AsType[exit.Signal](context.Cause(ctx)); ok && err != nil {
		a.stderr.Printf("interrupted\n")
		return signal.Status()
	}
	if terminal.ReaderLeft(err) && errors.Is(err, a.stdout.Err()) {
		return exit.OK
	}
	status := a.report(err)
	if err := a.stdout.Err(); err != nil && !terminal.ReaderLeft(err) {
		status = exit.Combine(status, a.report(fmt.Errorf("writing the result: %w", err)))
	}
	return status
}

// report prints an error, unless it is only a status, and returns its exit status.
func (a *app) report(err error) int {
	if e, ok := errors.AsType[*exit.Error](err); err != nil && (!ok || e.Err != nil) {
		a.stderr.Printf("%s %s\n", a.stderr.Paint(terminal.Red, "error:"), printable.Text(err.Error()))
	}
	return exit.Status(err)
}

// warnf prints something that does not change the exit status.
func (a *app) warnf(format string, args ...any) {
	a.stderr.Printf("%s %s\n", a.stderr.Paint(terminal.Yellow, "warning:"), printable.Text(fmt.Sprintf(format, args...)))
}

// notef prints a line for a person, which is not part of the result.
func (a *app) notef(format string, args ...any) {
	a.stderr.Printf("%s\n", printable.Text(fmt.Sprintf(format, args...)))
}

// finish ends a verb with a status, after it prints the result if --json was given.
func (a *app) finish(status int, asJSON bool, result any) error {
	if asJSON {
		if err := a.stdout.JSON(result); err != nil {
			return err
		}
	}
	return exit.With(status)
}

// configSource says where the global flags point.
func (a *app) configSource() []config.Option {
	return []config.Option{config.Files(a.configFiles...), config.Profile(a.profile)}
}

// withEndpoint adapts a verb that needs to know where the config's gateways are.
func (a *app) withEndpoint(run func(ctx context.Context, endpoint control.Endpoint, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		endpoint, err := control.Locate(a.configSource()...)
		if err != nil {
			return err
		}
		return run(cmd.Context(), endpoint, args)
	}
}

// loadConfig reads the config and prints its warnings.
func (a *app) loadConfig() (*config.Config, error) {
	cfg, err := config.Load(a.configSource()...)
	if err != nil {
		return nil, exit.AsUsage(err)
	}
	for _, w := range cfg.Warnings {
		a.warnf("%s", w)
	}
	return cfg, nil
}

// sessionOptions connect the servers of a verb that runs once to the terminal.
func (a *app) sessionOptions() oneshot.Options {
	opts := oneshot.Options{
		Source: a.configSource(), Logger: a.logger(zerolog.Disabled),
		Progress: a.stderr.Status, Warnf: a.warnf, Verbose: a.logs.verbose > 0,
	}
	if a.prompter.Interactive() {
		opts.Elicit = a.forms.Elicit
	}
	return opts
}

// workDir is empty if the directory has been deleted.
func workDir() string {
	dir, _ := os.Getwd()
	return dir
}

// count returns "1 tool" or "2 tools".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
