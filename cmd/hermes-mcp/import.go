package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

type importFlags struct {
	editFlags
	apply, undo, probe, noProbe bool
}

// An importResult is what `import --json` prints.
type importResult struct {
	*setup.Import
	Config  string          `json:"config"`
	DryRun  bool            `json:"dryRun"`
	Applied []setup.Change  `json:"applied,omitzero"`
	Probes  []oneshot.Check `json:"probes,omitzero"`

	envFile string
}

func (a *app) importCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Gather the servers of your editors into mcp.toml",
		Long: `Gather the servers of your editors into mcp.toml.

With no FILE it reads the configs of every editor that it knows, yours and those
of the project that you are in. Duplicates are merged, and secrets go to .env.
It starts a server only to probe it, and changes an editor's file only with --apply.

A shared server does not get its editor's directory, roots or variables. To have
servers supervised with no such change, use hermes-mcp setup.`,
		Example: `  hermes-mcp import --dry-run
  hermes-mcp import --apply --probe
  hermes-mcp import --undo`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			files := slices.Concat(a.configFiles, args)
			if !f.undo {
				return a.importServers(cmd.Context(), &f, files)
			}
			if len(files) > 0 {
				return exit.Usagef("--undo restores every file that --apply changed, and takes no FILE")
			}
			return a.undoImport(cmd.Context(), &f.editFlags)
		},
	}
	f.register(cmd, "ask nothing, and accept the offer to probe")
	flags := cmd.Flags()
	flags.BoolVar(&f.apply, "apply", false, "make Claude, Cursor, VS Code, Codex and Hermes use the shared gateway")
	flags.BoolVar(&f.undo, "undo", false, "take back --apply")
	flags.BoolVar(&f.probe, "probe", false, "start each server once, which checks it and warms its caches")
	flags.BoolVar(&f.noProbe, "no-probe", false, "do not offer to probe")
	cmd.MarkFlagsMutuallyExclusive("apply", "undo")
	cmd.MarkFlagsMutuallyExclusive("probe", "no-probe")
	cmd.MarkFlagsMutuallyExclusive("probe", "undo")
	cmd.MarkFlagsMutuallyExclusive("probe", "dry-run")
	return cmd
}

func (a *app) importServers(ctx context.Context, f *importFlags, files []string) error {
	result := importResult{DryRun: f.dryRun}
	program, err := daemon.Executable()
	if f.apply {
		if err != nil {
			return exit.AsUsage(err)
		}
		if agreed, err := a.agreeToSharing(ctx, f, files); !agreed {
			return err
		}
	}
	var cfg *config.Config
	err = a.edit(ctx, &f.editFlags, func(h *setup.Home) (err error) {
		result.Config, result.envFile = h.Path(), h.EnvPath()
		if result.Import, err = h.Import(files); err == nil {
			cfg, err = h.Load()
		}
		return err
	}, func(h *setup.Home) (err error) {
		if f.apply {
			result.Applied, err = h.Apply(result.Import, program, f.dryRun)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, source := range result.Sources {
		if source.Error != "" {
			a.warnf("%s's config is left out: %s", source.Editor, source.Error)
		}
	}
	if !f.json {
		a.printImport(f, &result)
	}
	status := a.reportChanges(&f.editFlags, result.Applied, f.did("Pointed", "point")+" %s at the gateway in %s")
	if !f.json && slices.ContainsFunc(result.Applied, func(c setup.Change) bool { return len(c.Notes) > 0 }) {
		a.stdout.Printf("%s can supervise a local server that is left as it is.\n", advice.Verb("setup", a.profile))
	}
	if f.tookEffect(result.Applied) {
		a.stdout.Printf("To give the editors their entries back, run %s.\n", advice.Verb("import --undo", a.profile))
	}

	if servers := toProbe(cfg, result.Import, f.probe); len(servers) > 0 && a.wantsProbe(ctx, f, len(servers)) {
		s, err := oneshot.Probe(ctx, cfg, servers, a.sessionOptions())
		if err != nil {
			return err
		}
		defer s.End()
		for _, server := range servers {
			c := s.Check(server)
			result.Probes = append(result.Probes, c)
			if c.Error != nil {
				status = exit.Combine(status, a.report(c.Error))
			} else if !f.json {
				a.stdout.Printf("%s: %s, %s\n", printable.Line(c.Name), a.stdout.Paint(terminal.Green, "ok"), count(len(c.Tools), "tool"))
			}
		}
	}
	return a.finish(status, f.json, result)
}

// agreeToSharing says what --apply would change for each server, before anything is
// written, and on a terminal asks whether to go on.
func (a *app) agreeToSharing(ctx context.Context, f *importFlags, files []string) (bool, error) {
	if f.json {
		return true, nil
	}
	h, err := setup.Open(a.profile)
	if err != nil {
		return false, exit.AsUsage(err)
	}
	im, err := h.Import(files)
	if err != nil {
		return false, exit.AsUsage(err)
	}
	if !a.printSharing(im) || !a.mayPrompt(&f.editFlags) || a.prompter.Confirm(ctx, "Share them all the same?") {
		return true, nil
	}
	a.notef("Nothing was changed.")
	return false, ctx.Err()
}

// toProbe returns the enabled servers that were just added, or all that were found. It leaves
// out those that would fetch a secret, which may ask a person to unlock it.
func toProbe(cfg *config.Config, im *setup.Import, all bool) []*config.Server {
	var servers []*config.Server
	for i, s := range cfg.Servers {
		found := slices.ContainsFunc(im.Servers, func(f *setup.Found) bool { return f.As == s.Name })
		if !s.Disabled && len(s.SecretRefs()) == 0 && (all && found || slices.Contains(im.Added, s.Name)) {
			servers = append(servers, &cfg.Servers[i])
		}
	}
	return servers
}

func (a *app) wantsProbe(ctx context.Context, f *importFlags, n int) bool {
	if f.noProbe || f.dryRun {
		return false
	}
	return f.probe || f.yes || a.mayPrompt(&f.editFlags) &&
		a.prompter.Confirm(ctx, fmt.Sprintf("Start %s once now, to check them and warm their caches?", count(n, "server")))
}

func (a *app) undoImport(ctx context.Context, f *editFlags) error {
	changes, err := setup.Undo(ctx, a.profile, f.dryRun)
	if err != nil {
		return exit.AsUsage(err)
	}
	status := a.reportChanges(f, changes, f.did("Restored", "restore")+" %s in %s")
	if len(changes) == 0 && !f.json {
		a.stdout.Printf("Nothing to undo.\n")
	}
	return a.finish(status, f.json, changes)
}
