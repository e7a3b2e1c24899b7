package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// A removal is what `remove --json` prints.
type removal struct {
	Name   string `json:"name"`
	Config string `json:"config"`
	DryRun bool   `json:"dryRun"`
	// KeptForHermes reports that config.yaml has the name too, so that any login stays.
	KeptForHermes bool `json:"keptForHermes"`
}

func (a *app) removeCommand() *cobra.Command {
	var f editFlags
	cmd := &cobra.Command{
		Use:     "remove SERVER",
		Aliases: []string{"rm"},
		Short:   "Remove a server from mcp.toml",
		Long: `Remove a server from mcp.toml.

Its login goes too, unless Hermes's config.yaml has a server of the same name.`,
		Args:              oneServer,
		ValidArgsFunction: a.completeServer,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.remove(cmd.Context(), &f, args[0]) },
	}
	f.register(cmd, "do not ask first")
	return cmd
}

func (a *app) remove(ctx context.Context, f *editFlags, name string) error {
	h, err := a.openHome()
	if err != nil {
		return err
	}
	cfg, err := removable(h, name)
	if err != nil {
		return err
	}
	if a.mayPrompt(f) && !a.prompter.Confirm(ctx, fmt.Sprintf("Remove %s from %s?", printable.Line(name), printable.Line(h.Path()))) {
		a.notef("Nothing was removed.")
		return ctx.Err()
	}
	r := removal{Name: name, Config: h.Path(), DryRun: f.dryRun}
	err = a.edit(ctx, f, func(h *setup.Home) error {
		if _, err := removable(h, name); err != nil {
			return err
		}
		r.KeptForHermes = h.HermesHas(name)
		return h.Remove(name)
	}, nil)
	if err != nil {
		return err
	}
	if !r.KeptForHermes && !f.dryRun {
		a.forget(cfg, name)
	}
	for _, path := range h.Pointers(name) {
		a.warnf("%s was pointed at this server; remove its entry there too, or run %s", path, advice.Verb("import --undo", a.profile))
	}
	if f.json {
		return a.stdout.JSON(r)
	}
	a.stdout.Printf("%s %s from %s.\n", f.did("Removed", "remove"), printable.Line(name), printable.Line(r.Config))
	if r.KeptForHermes {
		a.stdout.Printf("Hermes's config.yaml has it too, so that entry and any login stay.\n")
	}
	return nil
}

// removable returns the config, or why the server is not ours to remove.
func removable(h *setup.Home, name string) (*config.Config, error) {
	cfg, err := h.Load()
	if err != nil || h.Has(name) {
		return cfg, err
	}
	s, err := oneshot.Find(cfg, name)
	if err != nil {
		return nil, err
	}
	return nil, exit.Usagef("server %q is in %s, which belongs to Hermes; remove it there, or with `hermes mcp remove`", name, s.Source)
}

// forget deletes the login and the pins that a later server of this name would inherit.
func (a *app) forget(cfg *config.Config, name string) {
	if s, err := oneshot.Find(cfg, name); err == nil && !isLocal(s) {
		if err := deleteLogin(cfg, *s); err != nil {
			a.warnf("its login could not be deleted: %v", err)
		}
	}
	if err := pins.New(filepath.Join(cfg.Home, "hermes-mcp", "pins"), cfg.Profile).Forget(name); err != nil {
		a.warnf("its pins could not be deleted: %v", err)
	}
}
