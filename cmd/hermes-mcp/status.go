package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const watchInterval = time.Second

// A gatewayStatus is what `status` learns of one gateway.
type gatewayStatus struct {
	control.Info
	control.Report
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each running gateway, and how its servers are",
		Long: `Show each running gateway, and how its servers are.

It finds the background gateway, every serve and every run. --config or --profile narrows
that to the gateways of one config.`,
		Args: noArgs,
	}
	flags := newGatewayFlags(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again every second; with --json, a line each time")
	cmd.RunE = a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, _ []string) error {
		for {
			gateways, err := gatewayStatuses(ctx, flags.find(endpoint, func(control.Info) bool { return a.profile == "" && len(endpoint.Named) == 0 }))
			switch {
			case *watch && ctx.Err() != nil:
				return nil
			case *flags.json && *watch:
				err = json.NewEncoder(a.stdout).Encode(gateways)
			case *flags.json:
				err = errors.Join(err, a.stdout.JSON(gateways))
			default:
				if *watch && a.stdout.IsTerminal() {
					a.stdout.Printf("\x1b[H\x1b[2J")
				}
				a.printStatuses(gateways, time.Now())
			}
			if !*watch {
				return err
			}
			if a.stdout.Err() != nil {
				return a.stdout.Err()
			}
			a.report(err)
			if !wait.Sleep(ctx, watchInterval) {
				return nil
			}
		}
	})
	return cmd
}

// gatewayStatuses asks each gateway for its report, and closes them.
func gatewayStatuses(ctx context.Context, gateways *control.Gateways) ([]gatewayStatus, error) {
	defer gateways.Close()
	statuses, err := []gatewayStatus{}, cmp.Or(gateways.Missing(), gateways.Unresponsive())
	for _, c := range gateways.Conns {
		reply, failed := c.Do(ctx, control.Request{Op: control.Status})
		if failed == nil {
			statuses = append(statuses, gatewayStatus{c.Info, reply.Report})
		}
		err = errors.Join(err, failed)
	}
	return statuses, err
}

// printStatuses gives each gateway a table, and all runs one, since each editor has many.
func (a *app) printStatuses(all []gatewayStatus, now time.Time) {
	var runs []gatewayStatus
	gap := ""
	for _, g := range all {
		if g.Kind == control.Run {
			runs = append(runs, g)
			continue
		}
		a.stdout.Printf("%s", gap)
		a.printGateway(g, now)
		gap = "\n"
	}
	if len(runs) > 0 {
		a.stdout.Printf("%s", gap)
		a.printRuns(runs, now)
	}
}

func (a *app) printRuns(runs []gatewayStatus, now time.Time) {
	slices.SortFunc(runs, func(x, y gatewayStatus) int {
		return cmp.Or(cmp.Compare(x.Dir, y.Dir), cmp.Compare(x.Server, y.Server), cmp.Compare(x.PID, y.PID))
	})
	a.stdout.Printf("%s\n", a.stdout.Paint(terminal.Bold, count(len(runs), "server")+" under run"))
	var servers []shownServer
	for _, g := range runs {
		a.noteVersion(g.Info)
		for _, s := range g.Servers {
			servers = append(servers, shownServer{s, s.Server, g.Describe(), []string{strconv.Itoa(g.PID), g.Dir}})
		}
	}
	a.printServers(servers, []string{"PID", "DIRECTORY"}, now)
}

func (a *app) printGateway(g gatewayStatus, now time.Time) {
	out := a.stdout
	about := "up " + age(now.Sub(g.Started))
	if g.Kind == control.Background {
		about += ", " + count(g.Clients, "client")
	}
	out.Printf("%s: %s\n", out.Paint(terminal.Bold, printable.Line(g.Describe())), about)
	a.noteVersion(g.Info)
	if g.ConfigError != "" {
		a.printDetail(terminal.Red, "config", "the old one is still running: "+g.ConfigError)
	}
	a.printNodes(g.Nodes)
	if len(g.Servers) == 0 {
		out.Printf("No servers are configured.\n")
		return
	}
	var columns []string
	if len(g.Nodes) > 0 {
		columns = []string{"OWNER"} // Only in a cluster do servers have owners.
	}
	var servers []shownServer
	for _, s := range g.Servers {
		name := s.Server
		if len(g.Profiles) > 1 {
			name = s.Profile + "/" + name
		}
		if s.Instance != "" {
			name += " (" + s.Instance + ")"
		}
		servers = append(servers, shownServer{s, name, name, []string{cmp.Or(s.Owner, "-")}[:len(columns)]})
	}
	a.printServers(servers, columns, now)
}

// A shownServer has a label in its table, and a heading over its details.
type shownServer struct {
	control.ServerStatus
	label, heading string
	// last are its cells in the columns that not every table has.
	last []string
}

func (a *app) printServers(servers []shownServer, lastColumns []string, now time.Time) {
	out := a.stdout
	columns := []string{"SERVER", "STATE", "UPTIME", "RESTARTS", "BREAKER", "QUEUE", "LATENCY", "MEMORY", "TOOLS"}
	rows := [][]terminal.Cell{terminal.Row(terminal.Faint, append(columns, lastColumns...)...)}
	for _, s := range servers {
		rows = append(rows, append(statusRow(s.label, s.ServerStatus, now), terminal.Row(terminal.Plain, s.last...)...))
	}
	out.Table(rows)
	for _, s := range servers {
		if s.Error != "" || s.Replacing != "" || s.Sandbox != nil || len(s.Withheld)+len(s.Breakers)+len(s.WaitingFor) > 0 {
			out.Printf("\n%s\n", out.Paint(terminal.Bold, printable.Line(s.heading)))
			a.printSandbox(s.Sandbox)
			a.printTroubles(&s.Status, now)
		}
	}
}

func (a *app) printTroubles(s *messages.Status, now time.Time) {
	a.printDetail(terminal.Red, "last error", s.Error)
	if s.RetryAt.After(now) {
		a.printDetail(terminal.Faint, "retry", "in "+age(s.RetryAt.Sub(now)))
	}
	a.printDetail(terminal.Faint, "next", s.Next)
	a.printDetail(terminal.Yellow, "replacing", s.Replacing)
	for _, c := range s.WaitingFor {
		a.printDetail(terminal.Faint, "waits for", cmp.Or(c.Name, "a call")+", sent "+age(now.Sub(c.Since))+" ago")
	}
	for _, b := range s.Breakers {
		a.printDetail(terminal.Red, "breaker", fmt.Sprintf("%s for %s: %s", b.Position, cmp.Or(b.Tool, "all tools"), b.Cause))
	}
	for _, w := range s.Withheld {
		a.printDetail(terminal.Yellow, "withheld", w.Tool+": "+w.Reason)
	}
}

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
		for _, server := range slices.Sorted(maps.Keys(n.CannotStart)) {
			a.printDetail(terminal.Yellow, "unfit", n.Name+" cannot start "+server+": "+n.CannotStart[server])
		}
	}
	a.stdout.Printf("\n")
}

// printDetail prints a labelled text, if there is one, with its lines aligned.
func (a *app) printDetail(style terminal.Style, label, text string) {
	const width = 10
	if text != "" {
		text = strings.ReplaceAll(printable.Text(text), "\n", "\n"+strings.Repeat(" ", width+4))
		a.stdout.Printf("  %s  %s\n", a.stdout.Paint(style, fmt.Sprintf("%-*s", width, label)), text)
	}
}

func statusRow(name string, s control.ServerStatus, now time.Time) []terminal.Cell {
	state := terminal.Cell{Text: string(s.State), Style: terminal.Yellow}
	uptime, breaker, queue, latency, memory := "-", "-", strconv.Itoa(s.Queued), "-", "-"
	switch s.State {
	case messages.Ready:
		uptime = age(now.Sub(s.Since))
		if s.Suspect {
			state.Text += " (suspect)"
		} else {
			state.Style = terminal.Green
		}
		if s.Replicas > 1 {
			state.Text += fmt.Sprintf(" (%d replicas)", s.Replicas)
		}
	case messages.Parked:
		state = terminal.Cell{Text: fmt.Sprintf("%s (%s)", s.State, s.Parked), Style: terminal.Red}
	case messages.Idle, messages.Disabled, messages.Stopped:
		state.Style = terminal.Faint
	default:
	}
	if s.Breaker != "" {
		breaker = string(s.Breaker)
	}
	if s.Breaker == messages.BreakerIsClosed && len(s.Breakers) > 0 {
		breaker = "partly open"
	}
	if s.InFlight > 0 {
		queue += fmt.Sprintf(" +%d running", s.InFlight)
	}
	if s.Latency > 0 {
		latency = fmt.Sprintf("%.1f ms", s.Latency.Seconds()*1000)
	}
	if s.Memory > 0 {
		memory = fmt.Sprintf("%.0f MiB", float64(s.Memory)/(1<<20))
	}
	return append([]terminal.Cell{{Text: name}, state},
		terminal.Row(terminal.Plain, uptime, strconv.Itoa(s.Restarts), breaker, queue, latency, memory, strconv.Itoa(s.Tools))...)
}

// age gives a time in its two largest units.
func age(d time.Duration) string {
	switch hours := int(d.Hours()); {
	case hours >= 24:
		return fmt.Sprintf("%dd%dh", hours/24, hours%24)
	case hours > 0:
		return fmt.Sprintf("%dh%dm", hours, int(d.Minutes())%60)
	default:
		return max(d, 0).Round(time.Second).String()
	}
}
