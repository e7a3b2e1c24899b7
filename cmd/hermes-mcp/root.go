package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
)

// A group is a heading in the help, and its verbs.
type group struct {
	title string
	verbs []*cobra.Command
}

// groups lists every verb. Each has a file of its own.
func (a *app) groups() []group {
	return []group{
		{"Use servers:", []*cobra.Command{
			a.demoCommand(),
			a.listCommand(),
			a.toolsCommand(),
			a.callCommand(),
			a.resourcesCommand(),
			a.readCommand(),
			a.promptsCommand(),
			a.promptCommand(),
		}},
		{"Serve them:", []*cobra.Command{
			a.runCommand(),
			a.serveCommand(),
			a.connectCommand(),
			a.statusCommand(),
			a.callsCommand(),
			a.uiCommand(),
			a.logsCommand(),
			a.restartCommand(),
			a.reloadCommand(),
			a.stopCommand(),
		}},
		{"Set up and check:", []*cobra.Command{
			a.setupCommand(),
			a.importCommand(),
			a.addCommand(),
			a.removeCommand(),
			a.configureCommand(),
			a.testCommand(),
			a.doctorCommand(),
			a.chaosCommand(),
			a.approveCommand(),
			a.loginCommand(),
			a.logoutCommand(),
			a.secretCommand(),
		}},
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hermes-mcp",
		Short: "Keep MCP servers alive and their tools callable",
		Long: `hermes-mcp keeps MCP servers alive and their tools callable.

It reads mcp_servers from config.yaml and mcp.toml in $HERMES_HOME (~/.hermes,
or on Windows %LOCALAPPDATA%\hermes).
To see it work with no config, run: hermes-mcp demo

Exit status: 0 done, 1 a server or tool failed, 2 usage or config,
3 no such server or tool, 4 needs login or approval.`,
		Version:       version(),
		Args:          knownVerb,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(usageError)

	flags := root.PersistentFlags()
	flags.StringArrayVarP(&a.configFiles, "config", "c", nil, "read this `file` in place of the usual ones; repeatable")
	flags.StringVarP(&a.profile, "profile", "p", "", "use the profile of this `name`")
	a.logs.register(flags)
	_ = root.RegisterFlagCompletionFunc("profile", completeProfile)

	for _, g := range a.groups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, verb := range g.verbs {
			verb.GroupID = g.title
			root.AddCommand(verb)
		}
	}
	root.AddCommand(a.versionCommand(), a.daemonCommand())
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = knownTopic
	applyConventions(root)
	return root
}

// applyConventions gives a command and those below it completion of choices, and usage errors.
func applyConventions(cmd *cobra.Command) {
	completeChoices(cmd)
	if cmd.HasSubCommands() && !cmd.Runnable() {
		cmd.Args, cmd.RunE = knownVerb, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			// Cobra checks the flags later, where their errors cannot be told from a verb's.
			if err := errors.Join(check(cmd, args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return usageError(cmd, err)
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		applyConventions(sub)
	}
}

// usageError turns a mistake in the command line into a usage error.
func usageError(cmd *cobra.Command, err error) error {
	return exit.Usagef("%w\nUsage: %s\nRun `%s --help` for more.", err, cmd.UseLine(), cmd.CommandPath())
}

// knownVerb refuses the arguments of a command that only has verbs below it.
func knownVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var verbs []string
	for _, verb := range cmd.Commands() {
		if verb.IsAvailableCommand() {
			verbs = append(verbs, verb.Name())
		}
	}
	return fmt.Errorf("unknown command %q.%s", args[0], suggest.DidYouMean(args[0], verbs))
}

// knownTopic refuses help on an unknown verb, for which cobra would show its parent's.
func knownTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err != nil || !cmd.HasSubCommands() {
		return err
	}
	return knownVerb(cmd, rest)
}
