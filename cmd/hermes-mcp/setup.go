package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
)

// A setupResult is what `setup --json` prints.
type setupResult struct {
	Files  []*setup.FilePlan `json:"files"`
	DryRun bool              `json:"dryRun"`
}

func (a *app) setupCommand() *cobra.Command {
	var (
		f           editFlags
		job         setup.Job
		editorNames []string
		lazy        bool
	)
	cmd := &cobra.Command{
		Use:   "setup [FILE...]",
		Short: "Supervise your editors' servers where they are",
		Long: `Put "hermes-mcp run" in front of each local server in your editors' configs.

Nothing else in an entry changes, so the editor still decides its variables,
secrets, approval and directory. It starts no server, shows the change and asks.
With no FILE it reads the configs of every editor that it knows.`,
		Example: `  hermes-mcp setup
  hermes-mcp setup --editor cursor --lazy --set max_memory=1GiB
  hermes-mcp setup --undo`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			job.Profile, job.Files = a.profile, slices.Concat(a.configFiles, args)
			if cmd.Flags().Changed("lazy") {
				job.Lazy = map[bool]config.Switch{true: config.Yes, false: config.No}[lazy]
			}
			job.Editors, err = parseEditors(editorNames)
			if err == nil && !job.Undo {
				job.Program, err = daemon.Executable()
			}
			if err != nil {
				return exit.AsUsage(err)
			}
			return a.setUp(cmd.Context(), &f, &job)
		},
	}
	f.register(cmd, "make the change without asking")
	flags := cmd.Flags()
	flags.BoolVar(&job.Undo, "undo", false, "take run away again")
	flags.BoolVar(&job.Project, "project", false, "change the files of the project that you are in too")
	flags.StringSliceVar(&editorNames, "editor", nil, "only the editor of this `name`; repeatable")
	flags.StringArrayVar(&job.Servers, "server", nil, "only the server of this `name`; repeatable")
	flags.BoolVar(&lazy, "lazy", false, "start each server at its first use")
	flags.StringArrayVar(&job.Settings, "set", nil, "give run this `KEY=VALUE`, any key of an entry; repeatable")
	_ = cmd.RegisterFlagCompletionFunc("editor", cobra.FixedCompletions(editorSlugs(), cobra.ShellCompDirectiveNoFileComp))
	cmd.MarkFlagsMutuallyExclusive("undo", "lazy")
	cmd.MarkFlagsMutuallyExclusive("undo", "set")
	return cmd
}

func editorSlugs() []string {
	var slugs []string
	for _, editor := range editors.All() {
		slugs = append(slugs, editor.Slug())
	}
	return slugs
}

// parseEditors takes an editor's name in any case, or its first word: claude is both Claudes.
func parseEditors(names []string) ([]editors.Editor, error) {
	fold := func(name string) string { return strings.ToLower(strings.NewReplacer("-", "", " ", "").Replace(name)) }
	var chosen []editors.Editor
	for _, name := range names {
		matches := slices.DeleteFunc(editors.All(), func(editor editors.Editor) bool {
			word, _, _ := strings.Cut(editor.Slug(), "-")
			return fold(name) != word && fold(name) != fold(editor.Slug())
		})
		if len(matches) == 0 {
			return nil, exit.Usagef("unknown editor %q; choose from %s", name, strings.Join(editorSlugs(), ", "))
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

func (a *app) setUp(ctx context.Context, f *editFlags, job *setup.Job) error {
	plans, err := job.Plan()
	if unknown, ok := errors.AsType[*setup.UnknownServerError](err); ok {
		return exit.Errorf(exit.NotFound, "%w.%s", err, suggest.DidYouMean(unknown.Name, unknown.Known))
	} else if err != nil {
		return exit.AsUsage(err)
	}
	result, status := setupResult{plans, f.dryRun}, exit.OK
	changing := slices.DeleteFunc(slices.Clone(plans), func(p *setup.FilePlan) bool { return len(p.Changes()) == 0 })
	for _, p := range plans {
		if p.Error != "" && job.Undo && p.Recorded {
			status = a.report(exit.Usagef("%s's config is left as it is: %s", p.Editor, p.Error))
		} else if p.Error != "" {
			a.warnf("%s's config is left out: %s", p.Editor, p.Error)
		}
	}
	if _, err := exec.LookPath(setup.ProgramName); err != nil && !job.Undo && slices.ContainsFunc(changing, func(p *setup.FilePlan) bool { return p.Project != "" }) {
		a.warnf("a project's file is given the bare name %s, which is not in PATH here", setup.ProgramName)
	}
	if !f.json {
		a.printPlans(job, plans, changing)
	}

	switch {
	case len(changing) == 0 || f.dryRun:
		return a.finish(status, f.json, result)
	case f.yes:
	case !a.mayPrompt(f):
		status = exit.Combine(status, a.report(exit.Errorf(exit.NeedsUser, "nothing was changed: give --yes, or run this on a terminal")))
		return a.finish(status, f.json, result)
	case !a.prompter.Confirm(ctx, fmt.Sprintf("Change %s?", describeChanges(changing))):
		a.notef("Nothing was changed.")
		return ctx.Err()
	}
	if err := job.Apply(ctx, plans); err != nil {
		return exit.AsUsage(err)
	}
	for _, p := range changing {
		if p.Error != "" {
			status = a.report(exit.Usagef("%s is left as it is: %s", p.Path, p.Error))
		}
	}
	if !f.json {
		a.printWritten(job, changing)
	}
	return a.finish(status, f.json, result)
}
