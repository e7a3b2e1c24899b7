package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/terminal"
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
	flags.BoolVar(&f.noProbe, "no-probe", false, "do not offer to")
	cmd.MarkFlagsMutuallyExclusive("apply", "undo")
	cmd.MarkFlagsMutuallyExclusive("probe", "no-probe")
	cmd.MarkFlagsMutuallyExclusive("probe", "undo")
	cmd.MarkFlagsMutuallyExclusive("probe", "dry-run")
	return cmd
}

func (a *app) importServers(ctx context.Context, f *importFlags, files []string) error {
	result := imported{DryRun: f.dryRun}
	var cfg *config.Config
	err := a.edit(ctx, &f.editFlags, func(h *setup.Home) (err error) {
		result.Config, result.envFile = h.Path(), h.EnvPath()
		if result.Import, err = h.Import(files); err == nil {
			cfg, err = h.Load()
		}
		return err
	}, func(h *setup.Home) error {
		if !f.apply {
			return nil
		}
		program, err := ownPath()
		if err == nil {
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

// ownPath returns this program's absolute path. It prefers the one on PATH, which
// outlasts an upgrade when it is a package manager's link.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program's path: %w", err)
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

func (a *app) printImport(f *importFlags, r *imported) {
	out := a.stdout
	if len(r.Servers) == 0 {
		out.Printf("No servers were found. Name a file with `hermes-mcp import FILE`, or use `hermes-mcp add`.\n")
		return
	}
	rows := [][]terminal.Cell{terminal.Row(terminal.Faint, "SERVER", "RESULT", "HOST", "FILE")}
	for _, s := range r.Servers {
		rows = append(rows, []terminal.Cell{{Text: s.Name, Style: terminal.Bold}, describeOutcome(s), {Text: string(s.Host)}, {Text: s.Source}})
	}
	out.Table(rows)
	gap := "\n"
	for _, s := range r.Servers {
		for _, note := range s.Notes {
			out.Printf("%s%s (%s): %s\n", gap, out.Paint(terminal.Yellow, printable.Line(s.Name)), s.Host, printable.Line(note))
			gap = ""
		}
	}
	out.Printf("\n")
	if f.dryRun {
		for _, table := range r.Tables {
			out.Printf("%s\n", printable.Text(table))
		}
	}
	if len(r.Added) > 0 {
		out.Printf("%s %s to %s.\n", f.did("Added", "add"), count(len(r.Added), "server"), printable.Line(r.Config))
	} else {
		out.Printf("No new servers for %s.\n", printable.Line(r.Config))
	}
	a.printSideEffects(&f.editFlags, r.envFile, r.Variables, r.Environment)
	if !f.apply && !f.dryRun && len(r.Added) > 0 {
		out.Printf("To have your editors share these servers, run: hermes-mcp import --apply\n")
	}
}

func (a *app) printSideEffects(f *editFlags, envFile string, variables, environment []string) {
	if len(variables) > 0 {
		a.stdout.Printf("%s %s in %s: %s.\n", f.did("Kept", "keep"), count(len(variables), "secret"), printable.Line(envFile), strings.Join(variables, ", "))
	}
	if len(environment) > 0 {
		a.stdout.Printf("%s this shell's %s for the servers.\n", f.did("Recorded", "record"), strings.Join(environment, ", "))
	}
}

func describeOutcome(s *setup.Found) terminal.Cell {
	cell := terminal.Cell{Text: string(s.Outcome), Style: terminal.Faint}
	switch s.Outcome {
	case setup.Added:
		cell.Style = terminal.Green
	case setup.Merged:
		cell.Text = "duplicate, merged"
	case setup.Conflict:
		cell = terminal.Cell{Text: "conflict, added", Style: terminal.Yellow}
	case setup.Skipped:
		cell.Style = terminal.Yellow
	default:
	}
	if s.As != "" && s.As != s.Name {
		cell.Text += " as " + s.As
	}
	if s.As != "" && s.Project != "" {
		cell.Text += " (project " + filepath.Base(s.Project) + ")"
	}
	return cell
}

// reportChanges prints what was done to editors' files, in a format that takes the
// servers and the file, and returns the exit status.
func (a *app) reportChanges(f *editFlags, changes []setup.Change, format string) int {
	status := exitDone
	for _, c := range changes {
		if c.Error != "" {
			status = a.report(usagef("%s is left as it is: %s", c.Path, c.Error))
		}
		if f.json {
			continue
		}
		if len(c.Servers) > 0 {
			a.stdout.Printf("%s.\n", printable.Line(fmt.Sprintf(format, strings.Join(c.Servers, ", "), c.Path)))
		} else if len(c.Notes) > 0 {
			a.stdout.Printf("In %s:\n", printable.Line(c.Path))
		}
		if c.Backup != "" {
			a.stdout.Printf("  backup: %s\n", printable.Line(c.Backup))
		}
		for _, note := range c.Notes {
			a.stdout.Printf("  %s\n", printable.Line(note))
		}
	}
	if !f.json && !f.dryRun && slices.ContainsFunc(changes, func(c setup.Change) bool { return len(c.Servers) > 0 }) {
		a.stdout.Printf("Restart those editors for this to take effect.\n")
	}
	return status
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
