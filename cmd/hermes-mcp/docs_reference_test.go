package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

func TestDocsGeneratedReference(t *testing.T) {
	root := commandTree()
	var verbs []*cobra.Command
	uses := map[string]int{}
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd != root {
			verbs = append(verbs, cmd)
			for _, f := range flagsOf(cmd) {
				uses[flagItem(f)]++
			}
		}
	})

	var global, shared, sections strings.Builder
	for _, f := range flagsOf(root) {
		global.WriteString(flagItem(f))
	}
	for _, cmd := range verbs {
		var own, others string
		for _, f := range flagsOf(cmd) {
			item := flagItem(f)
			if uses[item] < 3 {
				own += item
				continue
			}
			others += ", `--" + f.Name + "`"
			if !strings.Contains(shared.String(), item) {
				shared.WriteString(item)
			}
		}
		if others != "" {
			own += "- [Shared](#shared-flags):" + others[1:] + "\n"
		}
		usage := "`" + strings.TrimSuffix(cmd.UseLine(), " [flags]") + "`"
		if len(cmd.Aliases) > 0 {
			usage += ", or `" + strings.Join(cmd.Aliases, "`, `") + "`"
		}
		help := markdown(strings.TrimSpace(strings.Replace(cmp.Or(cmd.Long, cmd.Short+"."), targetHelp, "", 1)))
		section := fmt.Sprintf("## %s\n\n%s\n\n%s\n\n%s", strings.TrimPrefix(cmd.CommandPath(), "hermes-mcp "), usage, help, own)
		sections.WriteString(strings.TrimSpace(section) + "\n\n")
	}
	text := fmt.Sprintf("\n## Shared flags\n\nEvery verb takes these:\n\n%s\nSeveral take these:\n\n%s\n%s", &global, &shared, &sections)
	testenv.Generated(t, repository+"/docs/reference/commands.md", text)
}

func flagsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			flags = append(flags, f)
		}
	})
	return flags
}

func flagItem(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name := "`--" + f.Name + "`"
	if value != "" && f.NoOptDefVal == "" {
		name = "`--" + f.Name + " " + value + "`"
	}
	if f.Shorthand != "" {
		name = "`-" + f.Shorthand + "`, " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return fmt.Sprintf("- %s: %s\n", name, markdown(usage))
}

// markdown sets a help text's flags and variables as code, and its indented parts as blocks.
func markdown(help string) string {
	help = regexp.MustCompile(`(?m)^( .*)`).ReplaceAllString(help, "  $1")
	help = regexp.MustCompile(`(?m)^([^ \n].*\n) `).ReplaceAllString(help, "$1\n ")
	return regexp.MustCompile(`(^|\s)(--[a-z][a-z-]*|\$[\w{:}]+)`).ReplaceAllString(help, "$1`$2`")
}
