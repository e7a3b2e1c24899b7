package main

import (
	"cmp"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// printSandbox prints what confines a server, if anything does.
func (a *app) printSandbox(s *messages.Sandbox) {
	if s == nil {
		return
	}
	network := cmp.Or(strings.Join(s.Hosts, ", "), "none")
	if s.AnyNetwork {
		network = "any"
	}
	a.printDetail(terminal.Green, "sandbox", "enforced by "+s.EnforcedBy)
	a.printDetail(terminal.Faint, "reads", strings.Join(append([]string{"the system", "its program"}, s.Read...), ", "))
	a.printDetail(terminal.Faint, "writes", strings.Join(append([]string{"its private home"}, s.Write...), ", "))
	a.printDetail(terminal.Faint, "home", s.Home)
	a.printDetail(terminal.Faint, "network", network)
}
