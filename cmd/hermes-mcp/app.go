package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/form"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
)

// An app is one run of the command: its streams and its global flags. Results go
// to stdout, and everything else to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr *terminal.Output
	prompter       *terminal.Prompter

	configFiles []string
	profile     string
	logs        logFlags
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{stdin: stdin, stdout: terminal.NewOutput(stdout), stderr: terminal.NewOutput(stderr)}
	a.prompter = terminal.NewPrompter(stdin, a.stderr)
	return a
}

// run carries out a command line and returns the exit status. A verb that takes a
// signal as its cue to finish returns nil.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	a.stderr.Status("")
	if signal, ok := errors.AsType[interruption](context.Cause(ctx)); ok && err != nil {
		a.stderr.Printf("interrupted\n")
		return signal.status()
	}
	if terminal.ReaderLeft(err) && errors.Is(err, a.stdout.Err()) {
		return exitDone
	}
	status := a.report(err)
	if err := a.stdout.Err(); err != nil && !terminal.ReaderLeft(err) {
		status = together(status, a.report(fmt.Errorf("writing the result: %w", err)))
	}
	return status
}

// filler puts forms to the person at the terminal.
func (a *app) filler() *form.Filler { return &form.Filler{Out: a.stderr, Prompter: a.prompter} }

// configOptions say where the global flags point.
func (a *app) configOptions() []config.Option {
	return []config.Option{config.Files(a.configFiles...), config.Profile(a.profile)}
}

// loadConfig reads the config and prints its warnings. Options override the flags.
func (a *app) loadConfig(opts ...config.Option) (*config.Config, error) {
	cfg, err := config.Load(append(a.configOptions(), opts...)...)
	if err != nil {
		return nil, &exitError{exitUsage, err}
	}
	for _, w := range cfg.Warnings {
		a.warnf("%s", w)
	}
	return cfg, nil
}
