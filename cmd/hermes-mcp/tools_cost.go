package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A serverCost is what one server's definitions add to a list of tools. The largest come first.
type serverCost struct {
	Server string     `json:"server"`
	Bytes  int        `json:"bytes"`
	Tools  []toolCost `json:"tools"`
}

type toolCost struct {
	Tool  string `json:"tool"`
	Bytes int    `json:"bytes"`
}

// costsOf measures each definition as JSON without spaces, so that a server's layout does not count.
func costsOf(tools []messages.Tool) []serverCost {
	costs := []serverCost{}
	var compact bytes.Buffer
	for i, t := range tools {
		if i == 0 || t.Server != tools[i-1].Server {
			costs = append(costs, serverCost{Server: t.Server})
		}
		compact.Reset()
		_ = json.Compact(&compact, t.Raw) // It was parsed when it was listed.
		c := &costs[len(costs)-1]
		c.Bytes, c.Tools = c.Bytes+compact.Len(), append(c.Tools, toolCost{t.Original, compact.Len()})
	}
	for _, c := range costs {
		slices.SortStableFunc(c.Tools, func(a, b toolCost) int { return cmp.Compare(b.Bytes, a.Bytes) })
	}
	slices.SortStableFunc(costs, func(a, b serverCost) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return costs
}

// printCosts prints a row for each server, or for each tool if there is only one server.
func (a *app) printCosts(costs []serverCost) {
	var total, tools int
	for _, c := range costs {
		total, tools = total+c.Bytes, tools+len(c.Tools)
	}
	share := func(bytes int) string { return fmt.Sprintf("%.0f%%", 100*float64(bytes)/float64(total)) }
	var rows [][]terminal.Cell
	switch len(costs) {
	case 0:
		return
	case 1:
		rows = append(rows, terminal.Row(terminal.Faint, "TOOL", "BYTES", "SHARE"))
		for _, t := range costs[0].Tools {
			rows = append(rows, terminal.Row(terminal.Plain, t.Tool, strconv.Itoa(t.Bytes), share(t.Bytes)))
		}
		rows = append(rows, terminal.Row(terminal.Bold, "total", strconv.Itoa(total)))
	default:
		rows = append(rows, terminal.Row(terminal.Faint, "SERVER", "TOOLS", "BYTES", "SHARE", "LARGEST"))
		for _, c := range costs {
			largest := fmt.Sprintf("%s (%d)", c.Tools[0].Tool, c.Tools[0].Bytes)
			rows = append(rows, terminal.Row(terminal.Plain, c.Server, strconv.Itoa(len(c.Tools)), strconv.Itoa(c.Bytes), share(c.Bytes), largest))
		}
		rows = append(rows, terminal.Row(terminal.Bold, "total", strconv.Itoa(tools), strconv.Itoa(total)))
	}
	a.stdout.Table(rows)
}
