package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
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

// did returns the first form of a verb, or in a dry run "Would" and the second.
func (f *editFlags) did(past, present string) string {
	if f.dryRun {
		return "Would " + present
	}
	return past
}

// asks reports whether there is a person to put a question to.
func (a *app) asks(f *editFlags) bool {
	return !f.yes && !f.json && !f.dryRun && a.prompter.Interactive()
}

// openHome reads the profile's files for a verb that edits them.
func (a *app) openHome() (*setup.Home, error) {
	h, err := setup.Open(a.profile)
	if err != nil {
		return nil, &exitError{exitUsage, err}
	}
	for _, file := range a.configFiles {
		if path, _ := filepath.Abs(file); path != h.Path() {
			return nil, usagef("this verb edits only %s, so it takes no --config; HERMES_HOME and --profile choose another", h.Path())
		}
	}
	if os.Getenv("HERMES_MCP_CONFIG") != "" {
		a.warnf("HERMES_MCP_CONFIG is set, so other verbs read its files in place of %s", h.Path())
	}
	return h, nil
}

// edit makes a change to the profile's files, and saves it unless this is a dry run.
func (a *app) edit(ctx context.Context, f *editFlags, change, then func(*setup.Home) error) (err error) {
	defer func() {
		if _, decided := errors.AsType[*exitError](err); err != nil && !decided {
			err = &exitError{exitUsage, err}
		}
	}()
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

// probe connects afresh to servers of a config as the background gateway would,
// which leaves their packages and their lists in the caches that it reads.
func (a *app) probe(ctx context.Context, cfg *config.Config, servers []*config.Server, each func(*session, *config.Server)) error {
	work, err := daemon.WorkDir(cfg.Home)
	if err != nil {
		return err
	}
	for _, s := range servers {
		if s.Kind() == config.Stdio && s.Dir == "" && s.Share != config.ShareProject {
			s.Dir = work
		}
	}
	t := &target{config: cfg, servers: servers, asGateway: true}
	t.afresh()
	s, err := a.start(ctx, t)
	if err != nil {
		return err
	}
	defer s.end()
	if err := s.await(ctx, nil, nil); err != nil {
		return err
	}
	for _, server := range servers {
		each(s, server)
	}
	return nil
}
