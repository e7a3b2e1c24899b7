package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

func (a *app) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [SERVER]",
		Short: "Start one server, or all, and report how it connects",
		Long: `Start one server, or all, as the gateway does, and report how it connects.
A server that a gateway is running is not started again: the report is on that copy.
Otherwise it gets the background gateway's environment, if you use that gateway.

With --exercise it also calls one server's tools, with valid, boundary and malformed
arguments, in parallel and over and over, and exits 1 if it finds a bug. The calls
are real. Only tools that are marked read-only get them, unless --allow names others.`,
		Example: `  hermes-mcp test
  hermes-mcp test https://mcp.example.com/mcp -H "Authorization: Bearer $TOKEN"
  hermes-mcp test --strict -- python server.py
  hermes-mcp test --exercise --allow 'create_*' --junit mcp.xml -- node server.js`,
		Args: serverAnd(false),
	}
	flags, asJSON := a.newTargetFlags(cmd), jsonFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail on whatever had to be tolerated or killed, and say how to mend it")
	exercising := newExerciseFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := exercising.check(args); err != nil {
			return err
		}
		t, _, err := a.target(cmd, flags, args)
		if err != nil {
			return err
		}
		if exercising.on {
			return a.exercise(cmd.Context(), t, exercising, a.wordsOf(cmd, flags, t, args), *asJSON)
		}
		checks, status := []oneshot.Check{}, exit.OK
		err = doctor.Test(cmd.Context(), t, *strict, a.sessionOptions(), func(c oneshot.Check) {
			checks = append(checks, c)
			if !*asJSON {
				a.printCheck(c, *strict)
			}
			status = exit.Combine(status, a.checkStatus(c))
		})
		if err != nil {
			return err
		}
		return a.finish(targetStatus(t, status), *asJSON, checks)
	}
	return cmd
}

// checkStatus prints a check's error, and returns its exit status.
func (a *app) checkStatus(c oneshot.Check) int {
	switch {
	case c.Error != nil:
		return a.report(c.Error)
	case c.OK:
		return exit.OK
	default:
		return exit.Failed
	}
}

func (a *app) printLabelled(style terminal.Style, label, text string) {
	if text != "" {
		a.stdout.Printf("  %s %s\n", a.stdout.Paint(style, fmt.Sprintf("%-9s", label)), printable.Line(text))
	}
}

func (a *app) printCheck(c oneshot.Check, strict bool) {
	out := a.stdout
	name, failed := out.Paint(terminal.Bold, printable.Line(c.Name)), out.Paint(terminal.Red, "failed")
	detail := a.printLabelled
	switch ok := out.Paint(terminal.Green, "ok"); {
	case c.OK && c.Gateway != "":
		out.Printf("%s: %s in the %s\n", name, ok, printable.Line(c.Gateway))
	case c.OK:
		out.Printf("%s: %s in %d ms over %s\n", name, ok, c.Latency.Milliseconds(), c.Transport)
	case c.Gateway != "":
		out.Printf("%s: %s\n", name, failed)
	case c.Error != nil:
		out.Printf("%s: %s after %d ms over %s\n", name, failed, c.Latency.Milliseconds(), c.Transport)
	default:
		out.Printf("%s: %s with %s over %s\n", name, failed, count(len(c.Warnings), "fault"), c.Transport)
	}
	if c.OK {
		detail(terminal.Faint, "server", strings.TrimSpace(jsonrpc.GetString(c.ServerInfo, "name")+" "+jsonrpc.GetString(c.ServerInfo, "version")))
		detail(terminal.Faint, "revision", c.Revision)
		detail(terminal.Faint, "offers", count(len(c.Tools), "tool")+", "+count(c.Resources, "resource")+", "+count(c.Prompts, "prompt"))
		detail(terminal.Faint, "tools", strings.Join(c.Tools, ", "))
		for _, w := range c.Withheld {
			detail(terminal.Yellow, "withheld", w.Tool+": "+w.Reason)
		}
	}
	for _, warning := range c.Warnings {
		if strict && c.Gateway == "" {
			detail(terminal.Red, "fault", warning)
			detail(terminal.Faint, "mend", c.Advice[warning])
		} else {
			detail(terminal.Yellow, "warning", warning)
		}
	}
	if c.Limits != nil && c.Gateway == "" {
		detail(terminal.Faint, "limits", c.Limits.String())
		detail(terminal.Faint, "called", "no tool; --exercise calls them")
	}
}
