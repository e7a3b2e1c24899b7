package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
)

// editFlags belong to every verb that changes mcp.toml.
type editFlags struct{ yes, dryRun, json bool }

func (f *editFlags) register(cmd *cobra.Command, yesUsage string) {
	if yesUsage != "" {
		cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, yesUsage)
	}
	cmd.Flags().BoolVarP(&f.dryRun, "dry-run", "n", false, "show what would change, and change nothing")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

// did returns the past tense of a verb, or in a dry run "Would" and its plain form.
func (f *editFlags) did(past, present string) string {
	if f.dryRun {
		return "Would " + present
	}
	return past
}

// mayPrompt reports whether the flags and the terminal allow a prompt.
func (a *app) mayPrompt(f *editFlags) bool {
	return !f.yes && !f.json && !f.dryRun && a.prompter.Interactive()
}

// openHome reads the profile's files for a verb that edits them.
func (a *app) openHome() (*setup.Home, error) {
	h, err := setup.Open(a.profile)
	if err != nil {
		return nil, exit.AsUsage(err)
	}
	for _, file := range a.configFiles {
		if path, _ := filepath.Abs(file); path != h.Path() {
			return nil, exit.Usagef("this verb edits only %s, so it takes no --config; HERMES_HOME and --profile choose another", h.Path())
		}
	}
	if os.Getenv("HERMES_MCP_CONFIG") != "" {
		a.warnf("HERMES_MCP_CONFIG is set, so other verbs read its files in place of %s", h.Path())
	}
	return h, nil
}

// edit makes a change to the profile's files, and saves it unless this is a dry run.
func (a *app) edit(ctx context.Context, f *editFlags, change, then func(*setup.Home) error) (err error) {
	defer func() { err = exit.AsUsage(err) }()
	if !f.dryRun {
		return setup.Edit(ctx, a.profile, change, then)
	}
	h, err := setup.Open(a.profile)
	if err != nil {
		return err
	}
	if err := change(h); err != nil || then == nil {
		return err
	}
	return then(h)
}
