package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// printNodes prints the nodes of a gateway's cluster, if it is in one.
func (a *app) printNodes(nodes []messages.Node) {
	if len(nodes) == 0 {
		return
	}
	rows := [][]terminal.Cell{terminal.Row(terminal.Faint, "NODE", "STATE", "SERVERS", "ADDRESS", "LABELS")}
	for _, n := range nodes {
		name, state := n.Name, terminal.Cell{Text: string(n.State), Style: terminal.Yellow}
		if n.Self {
			name += " (this one)"
		}
		if n.State == messages.NodeReady {
			state.Style = terminal.Green
		}
		rows = append(rows, append([]terminal.Cell{{Text: name}, state},
			terminal.Row(terminal.Plain, strconv.Itoa(n.Servers), n.Address, cmp.Or(strings.Join(n.Labels, ","), "-"))...))
	}
	a.stdout.Table(rows)
	for _, n := range nodes {
		if n.Error != "" {
			a.printDetail(terminal.Red, string(n.State), n.Name+": "+n.Error)
		}
		if len(n.Differs) > 0 {
			a.printDetail(terminal.Yellow, "config", n.Name+" differs from this node in "+strings.Join(n.Differs, ", "))
		}
	}
	a.stdout.Printf("\n")
}

// withOwner adds the column of owners to a row, if the gateway is in a cluster.
func withOwner(row []terminal.Cell, nodes []messages.Node, style terminal.Style, owner string) []terminal.Cell {
	if len(nodes) == 0 {
		return row
	}
	return append(row, terminal.Cell{Text: cmp.Or(owner, "-"), Style: style})
}
