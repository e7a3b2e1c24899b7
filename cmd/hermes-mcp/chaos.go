package main

import "github.com/spf13/cobra"

func (a *app) chaosCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chaos",
		Short: "Break servers on purpose, and check what happens",
	}
	cmd.AddCommand(a.chaosRunCommand(), a.chaosWrapCommand())
	return cmd
}
