package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// completeServer completes a first argument with the names in the config. It
// starts nothing, and keeps quiet about a config that is broken.
func (a *app) completeServer(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if cfg, err := config.Load(a.configSource()...); err == nil && len(args) == 0 {
		for _, s := range cfg.Servers {
			names = append(names, s.Name)
		}
	}
	return completions(names, typed)
}

func completeProfile(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names, _ := config.Profiles()
	return completions(append(names, config.DefaultProfile), typed)
}

func completions(names []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var fit []cobra.Completion
	for _, name := range names {
		if strings.HasPrefix(name, typed) && printable.Line(name) == name {
			fit = append(fit, name)
		}
	}
	return fit, cobra.ShellCompDirectiveNoFileComp
}
