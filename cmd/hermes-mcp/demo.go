package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/cmd/hermes-mcp/internal/demo"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const demoPause = 800 * time.Millisecond

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch sample servers break and recover",
		Long: `Start sample servers as child processes, call them, break them, and show what the
supervisor does about it. It needs no config, and reads and writes no files.`,
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log := a.logger(zerolog.Disabled)
		out := a.stdout
		if *asJSON {
			var lines []demo.Line
			if err := demo.Run(cmd.Context(), demo.Options{Logger: log, Show: func(l demo.Line) { lines = append(lines, l) }}); err != nil {
				return err
			}
			return out.JSON(lines)
		}
		opts := demo.Options{Logger: log, Show: a.demoPrinter()}
		if out.IsTerminal() {
			opts.Pause = demoPause
		}
		out.Printf("%s keeps MCP servers alive. These are real processes, on short timers.\n", out.Paint(terminal.Bold, "hermes-mcp"))
		if err := demo.Run(cmd.Context(), opts); err != nil {
			return err
		}
		out.Printf("\n%s\n  %s\n", out.Paint(terminal.Bold, "Now try a server of your own:"),
			out.Paint(terminal.Cyan, "hermes-mcp tools -- npx -y @modelcontextprotocol/server-everything"))
		return nil
	}
	return cmd
}

// demoPrinter prints numbered scenes, and under each a timeline.
func (a *app) demoPrinter() func(demo.Line) {
	const columns = "  %5.2fs  %-6s  %s %-10s  "
	out, scenes := a.stdout, 0
	hanging := "\n" + strings.Repeat(" ", len(fmt.Sprintf(columns, 0.0, "", " ", "")))
	return func(l demo.Line) {
		if l.Kind == demo.Scene {
			scenes++
			out.Printf("\n%s\n", out.Paint(terminal.Bold, fmt.Sprintf("%d. %s", scenes, l.Text)))
			return
		}
		mark, style := demoStyle(l)
		out.Printf("  %s  %-6s  %s  %s\n", out.Paint(terminal.Faint, fmt.Sprintf("%5.2fs", l.At.Seconds())), l.Server,
			out.Paint(style, fmt.Sprintf("%s %-10s", mark, l.Label)), strings.ReplaceAll(printable.Text(l.Text), "\n", hanging))
	}
}

func demoStyle(l demo.Line) (mark string, style terminal.Style) {
	switch state := messages.State(l.Label); {
	case l.Kind == demo.Call:
		return "→", terminal.Cyan
	case l.Kind == demo.Result:
		return "←", terminal.Cyan
	case l.Kind == demo.Refusal:
		return "←", terminal.Red
	case l.Kind == demo.Fault:
		return "×", terminal.Red
	case state == messages.Ready:
		return "●", terminal.Green
	case state == messages.Parked:
		return "■", terminal.Red
	case state == messages.Stopped:
		return "○", terminal.Faint
	default:
		return "◌", terminal.Yellow
	}
}
