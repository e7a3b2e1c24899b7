package main

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	// defaultCalls is how many entries a person is shown, unless --lines says otherwise.
	defaultCalls   = 50
	followInterval = 100 * time.Millisecond
)

type callsFlags struct {
	filter                          history.Filter
	lines                           uint
	follow, summary, restarts, json bool
}

func (a *app) callsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calls [SERVER]",
		Short: "Show what was called, and why calls failed and servers restarted",
		Long: `Show the history of calls through run, connect, serve and this command, with the
restarts of servers among them. Nothing needs to be running.`,
		Example: `  hermes-mcp calls -f
  hermes-mcp calls github --failed --since 2h
  hermes-mcp calls --summary --client cursor`,
		Args:              optionalServer,
		ValidArgsFunction: a.completeServer,
	}
	f, flags := &callsFlags{}, cmd.Flags()
	flags.StringVar(&f.filter.Client, "client", "", "only clients with this `text` in their name, id, token's name or way in")
	flags.StringVar(&f.filter.Tool, "tool", "", "only tools, prompts and resources with this `text` in their name")
	flags.BoolVar(&f.filter.Failed, "failed", false, "leave out the calls that succeeded")
	flags.Var((*moment)(&f.filter.Since), "since", "only from this `time`: 10m or 2d ago, 14:30 today, or 2026-01-31")
	flags.Var((*moment)(&f.filter.Until), "until", "only up to this `time`")
	flags.BoolVar(&f.restarts, "restarts", false, "only restarts and the other events of servers")
	flags.UintVarP(&f.lines, "lines", "n", 0, "only the last `number`; by default 50, and all for --json and --summary")
	flags.BoolVarP(&f.follow, "follow", "f", false, "keep showing new calls")
	flags.BoolVar(&f.summary, "summary", false, "sum up by tool: calls, failures, p50, p99 and bytes returned")
	flags.BoolVar(&f.json, "json", false, "print the call log's lines")
	cmd.MarkFlagsMutuallyExclusive("summary", "follow")
	cmd.MarkFlagsMutuallyExclusive("summary", "restarts")
	cmd.RunE = a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, args []string) error {
		if len(args) > 0 {
			f.filter.Server = args[0]
		}
		return a.showCalls(ctx, f, flags.Changed("lines"), history.File(filepath.Join(endpoint.Home, "hermes-mcp")))
	})
	return cmd
}

func (a *app) showCalls(ctx context.Context, f *callsFlags, limited bool, file string) error {
	var reader history.Reader
	all, err := reader.Next(file)
	if err != nil {
		return err
	}
	if reader.Later > 0 {
		a.warnf("%s: left out %s that a later hermes-mcp wrote", file, count(reader.Later, "line"))
	}
	if reader.Damaged > 0 {
		a.warnf("%s: left out %s that cannot be read", file, count(reader.Damaged, "line"))
	}
	chosen := f.choose(all)
	if len(chosen) == 0 {
		a.noteNoCalls(all, f.filter.Server, file)
	}
	switch n := uint(len(chosen)); {
	case limited:
		chosen = chosen[n-min(f.lines, n):]
	case n > defaultCalls && !f.json && !f.summary:
		a.notef("The last %d of %d. --lines shows more.", defaultCalls, n)
		chosen = chosen[n-defaultCalls:]
	}
	if f.summary {
		return a.printTotals(history.Summarize(chosen), f.json)
	}
	table := callTable{out: a.stdout, causes: map[string]string{}}
	for {
		if f.json {
			printStored(a.stdout, chosen)
		} else {
			table.print(chosen, time.Now())
		}
		if !f.follow || a.stdout.Err() != nil || !wait.Sleep(ctx, followInterval) {
			return a.stdout.Err()
		}
		more, err := reader.Next(file)
		if err != nil {
			return err
		}
		chosen = f.choose(more)
	}
}

// choose returns the entries to show. A script gets lines of one shape: calls, or else events.
func (f *callsFlags) choose(entries []history.Entry) (chosen []history.Entry) {
	for i := range entries {
		e := &entries[i]
		wanted := !f.restarts
		if !e.IsCall() {
			wanted = f.restarts || !f.json && !f.summary
		}
		if wanted && f.filter.Match(e) {
			chosen = append(chosen, *e)
		}
	}
	return chosen
}

func (a *app) noteNoCalls(all []history.Entry, server, file string) {
	var servers []string
	for i := range all {
		servers = append(servers, all[i].Server)
	}
	slices.Sort(servers)
	switch servers := slices.Compact(servers); {
	case len(all) == 0:
		a.notef("No calls have been recorded in %s yet.", file)
	case server != "" && !slices.Contains(servers, server):
		a.notef("The history has nothing of a server %q.%s", server, suggest.DidYouMean(server, servers))
	default:
		a.notef("Nothing in the history matches.")
	}
}
