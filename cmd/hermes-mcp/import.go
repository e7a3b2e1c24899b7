package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

type importFlags struct {
	editFlags
	apply, undo, probe, noProbe bool
}

// An imported is what `import --json` prints.
type imported struct {
	*setup.Import
	Config  string         `json:"config"`
	DryRun  bool           `json:"dryRun"`
	Applied []setup.Change `json:"applied,omitzero"`
	Probes  []finding      `json:"probes,omitzero"`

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
It starts a server only to probe it, and changes an editor's file only with --apply.`,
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
				return usagef("--undo restores every file that --apply changed, and takes no FILE")
			}
			return a.undoImport(cmd.Context(), &f.editFlags)
		},
	}
	f.register(cmd, "accept the offer to probe without being asked")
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
	result := imported{DryRun: f.dryRun}
	program, err := ownPath()
	if f.apply && err != nil {
		return usagef("%w", err)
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
			a.warnf("%s's config is left out: %s", source.Host, source.Error)
		}
	}
	if !f.json {
		a.printImport(f, &result)
	}
	status := a.reportChanges(&f.editFlags, result.Applied, f.did("Pointed", "point")+" %s at the gateway in %s")
	if f.tookEffect(result.Applied) {
		a.stdout.Printf("To give the editors their entries back, run %s.\n", advice.Verb("import --undo", a.profile))
	}

	if servers := toProbe(cfg, result.Import, f.probe); len(servers) > 0 && a.wantsProbe(ctx, f, len(servers)) {
		began := time.Now()
		err := a.probe(ctx, cfg, servers, func(s *session, server *config.Server) {
			found := s.examine(server, began)
			if result.Probes = append(result.Probes, found); found.Error != nil {
				status = together(status, a.report(found.Error))
			} else if !f.json {
				a.stdout.Printf("%s: %s, %s\n", printable.Line(found.Name), a.stdout.Paint(terminal.Green, "ok"), count(len(found.Tools), "tool"))
			}
		})
		if err != nil {
			return err
		}
	}
	if f.json {
		if err := a.stdout.JSON(result); err != nil {
			return err
		}
	}
	return exitWith(status)
}

// toProbe returns the enabled servers that were just added, or all that were found.
func toProbe(cfg *config.Config, im *setup.Import, all bool) []*config.Server {
	var servers []*config.Server
	for i, s := range cfg.Servers {
		found := slices.ContainsFunc(im.Servers, func(f *setup.Found) bool { return f.As == s.Name })
		if !s.Disabled && (all && found || slices.Contains(im.Added, s.Name)) {
			servers = append(servers, &cfg.Servers[i])
		}
	}
	return servers
}

func (a *app) wantsProbe(ctx context.Context, f *importFlags, n int) bool {
	if f.noProbe || f.dryRun {
		return false
	}
	return f.probe || f.yes || a.asks(&f.editFlags) &&
		a.prompter.Confirm(ctx, fmt.Sprintf("Start %s once now, to check them and warm their caches?", count(n, "server")))
}

// builtByGoRun matches where `go run` puts a program: in its work directory, or its cache.
var builtByGoRun = lazy.Regexp(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`)

// ownPath returns a lasting absolute path to this program. It prefers the one on PATH,
// which outlasts an upgrade when it is a package manager's link.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program's path: %w", err)
	}
	if builtByGoRun().MatchString(filepath.ToSlash(self)) {
		return "", errors.New("--apply gives the editors this program's path, and `go run` does not keep the program; install it with `go install`, and run that")
	}
	if onPath, err := exec.LookPath("hermes-mcp"); err == nil && filepath.IsAbs(onPath) {
		a, errA := os.Stat(self)
		b, errB := os.Stat(onPath)
		if errA == nil && errB == nil && os.SameFile(a, b) {
			return onPath, nil
		}
	}
	return self, nil
}

func (a *app) undoImport(ctx context.Context, f *editFlags) error {
	changes, err := setup.Undo(ctx, a.profile, f.dryRun)
	if err != nil {
		return &exitError{exitUsage, err}
	}
	status := a.reportChanges(f, changes, f.did("Restored", "restore")+" %s in %s")
	if f.json {
		if err := a.stdout.JSON(changes); err != nil {
			return err
		}
	} else if len(changes) == 0 {
		a.stdout.Printf("Nothing to undo.\n")
	}
	return exitWith(status)
}
