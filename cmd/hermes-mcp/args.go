package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func noArgs(_ *cobra.Command, args []string) error { return atMost(0, args) }

func optionalServer(_ *cobra.Command, args []string) error { return atMost(1, args) }

func oneServer(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("missing SERVER")
	}
	return atMost(1, args)
}

func oneServerOrAll(all *bool) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if *all && len(args) == 0 || !*all && len(args) == 1 {
			return nil
		}
		return errors.New("name one SERVER, or give --all")
	}
}

// serverAnd accepts a server, then the named arguments, and then others if more is
// set. With no names, the server may be left out. A command after -- takes its endpoint.
func serverAnd(more bool, names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		want, dash := append([]string{"SERVER"}, names...), cmd.ArgsLenAtDash()
		if dash == len(args) {
			return errors.New("a COMMAND must follow --")
		} else if dash >= 0 {
			args, want = args[:dash], names
		}
		switch err := atMost(len(want), args); {
		case len(args) < len(want) && len(names) > 0:
			return fmt.Errorf("missing %s", strings.Join(want[len(args):], " and "))
		case err == nil || more:
			return nil
		case dash < 0:
			return fmt.Errorf("%w; a COMMAND goes after --", err)
		default:
			return err
		}
	}
}

func atMost(n int, args []string) error {
	if len(args) > n {
		return fmt.Errorf("unexpected argument %q", args[n])
	}
	return nil
}
