package main

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/form"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A selection is the filter that `configure` writes, and what its --json prints.
type selection struct {
	Name    string   `json:"name"`
	Config  string   `json:"config"`
	DryRun  bool     `json:"dryRun"`
	Include []string `json:"include,omitzero"`
	Exclude []string `json:"exclude,omitzero"`
}

func (a *app) configureCommand() *cobra.Command {
	var (
		f   editFlags
		s   selection
		all bool
	)
	cmd := &cobra.Command{
		Use:     "configure SERVER",
		Aliases: []string{"config"},
		Short:   "Choose which of a server's tools are offered",
		Long: `Choose which of a server's tools are offered.

With no flags it connects and shows a checklist. With one it starts nothing.`,
		Example: `  hermes-mcp configure github
  hermes-mcp configure github --include 'get_*,search_code'`,
		Args:              oneServer,
		ValidArgsFunction: a.completeServer,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.Name, s.DryRun = args[0], f.dryRun
			return a.configure(cmd.Context(), &f, s, all || s.Include != nil || s.Exclude != nil)
		},
	}
	f.register(cmd, "")
	cmd.Flags().StringSliceVar(&s.Include, "include", nil, "offer only these `names` or globs")
	cmd.Flags().StringSliceVar(&s.Exclude, "exclude", nil, "offer all but these `names` or globs")
	cmd.Flags().BoolVar(&all, "all", false, "offer every tool")
	cmd.MarkFlagsMutuallyExclusive("include", "exclude", "all")
	return cmd
}

func (a *app) configure(ctx context.Context, f *editFlags, s selection, given bool) error {
	h, err := a.openHome()
	if err != nil {
		return err
	}
	cfg, err := h.Load()
	if err != nil {
		return exit.AsUsage(err)
	}
	server, err := oneshot.Find(cfg, s.Name)
	if err != nil {
		return err
	}
	if !given {
		if !a.prompter.Interactive() {
			return exit.Usagef("the checklist needs a terminal; give --include, --exclude or --all")
		}
		include, changed, err := a.chooseTools(ctx, cfg, server)
		if err != nil || !changed {
			return err
		}
		s.Include = include
	}
	var copied bool
	s.Config = h.Path()
	if err := a.edit(ctx, f, func(h *setup.Home) (err error) {
		copied, err = h.SetFilter(s.Name, s.Include, s.Exclude)
		return err
	}, nil); err != nil {
		return err
	}
	if copied && !f.dryRun {
		a.notef("The entry is copied to %s, where it now wins over that in %s.", s.Config, server.Source)
	}
	if f.json {
		return a.stdout.JSON(s)
	}
	a.stdout.Printf("%s the tools of %s in %s: %s.\n", f.did("Set", "set"), printable.Line(s.Name), printable.Line(s.Config),
		describeFilter(config.Tools{Include: s.Include, Exclude: s.Exclude}))
	return nil
}

// chooseTools returns the tools that a person ticks, or nil if that is all of them,
// so that those which the server adds later are offered too.
func (a *app) chooseTools(ctx context.Context, cfg *config.Config, server *config.Server) (include []string, changed bool, err error) {
	filter := server.Tools
	tools, err := oneshot.AllTools(ctx, cfg, server, a.sessionOptions())
	if err != nil {
		return nil, false, err
	}
	section := catalog.NewSection(catalog.Host, server.Name, server.Name, filter, &catalog.Listing{Tools: tools}, nil)
	before := slices.DeleteFunc(toolNames(tools), func(name string) bool {
		_, offered := section.Tool(name)
		return !offered
	})
	if include, err = a.checklist(ctx, tools, before); err != nil {
		return nil, false, err
	}
	if slices.Equal(include, before) {
		a.notef("Nothing was changed.")
		return nil, false, nil
	}
	if len(include) == len(tools) {
		include = nil
	}
	return include, true, nil
}

// checklist lets a person tick tools, and returns their names. It is never nil.
func (a *app) checklist(ctx context.Context, tools []messages.Tool, chosen []string) ([]string, error) {
	items := make([]form.Item, len(tools))
	for i, tool := range tools {
		items[i] = form.Item{Name: tool.Original, Note: firstLine(tool.Description), Ticked: slices.Contains(chosen, tool.Original)}
	}
	chosen, err := a.forms.Checklist(ctx, items)
	if errors.Is(err, io.EOF) {
		err = errors.New("the input ended, so nothing was changed")
	}
	return chosen, err
}
