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
A server that a gateway is running is not started again: the report is on that copy.`,
		Example: `  hermes-mcp test
  hermes-mcp test https://mcp.example.com/mcp -H "Authorization: Bearer $TOKEN"
  hermes-mcp test --strict -- python server.py`,
		Args: serverAnd(false),
	}
	flags, asJSON := a.newTargetFlags(cmd), jsonFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail on whatever had to be tolerated or killed, and say how to mend it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, _, err := a.target(cmd, flags, args)
		if err != nil {
			return err
		}
		checks, status := []oneshot.Check{}, exit.OK
		err = doctor.Test(cmd.Context(), t, *strict, a.sessionOptions(), func(c oneshot.Check) {
			checks = append(checks, c)
			if !*asJSON {
				a.printCheck(c, *strict)
			}
			if c.Error != nil {
				status = exit.Combine(status, a.report(c.Error))
			} else if !c.OK {
				status = exit.Failed
			}
		})
		if err != nil {
			return err
		}
		return a.finish(targetStatus(t, status), *asJSON, checks)
	}
	return cmd
}

func (a *app) printCheck(c oneshot.Check, strict bool) {
	out := a.stdout
	name, failed := out.Paint(terminal.Bold, printable.Line(c.Name)), out.Paint(terminal.Red, "failed")
	detail := func(style terminal.Style, label, text string) {
		if text != "" {
			out.Printf("  %s %s\n", out.Paint(style, fmt.Sprintf("%-9s", label)), printable.Line(text))
		}
	}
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
