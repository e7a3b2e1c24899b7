// Command hermes-mcp keeps MCP servers alive and their tools callable. It calls
// them from a shell, and serves them all as one MCP server.
//
// docs/README.md in the repository is the index of its manual.
package main

import (
	"os"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/service/gctune"
)

func main() {
	proc.ServeAsInit()
	chaos.Main() // The sample servers and the fault proxies of a chaos run are this program, run again.
	gctune.WhenQuiet(2 * time.Second)
	gctune.LimitGarbage()
	os.Exit(newApp(os.Stdin, os.Stdout, os.Stderr).run(exit.SignalContext(), os.Args[1:]))
}
