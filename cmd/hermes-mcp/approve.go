package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A review is one run of `approve`.
type review struct {
	*session
	yes, json bool
	// tools are the ones to look at. Empty means all.
	tools []string
	// inGateway are the changes that a gateway meets, by server.
	inGateway map[string][]messages.ToolChange
	seen      []reviewed
}

// A reviewed is a change, without secrets, and what became of it.
type reviewed struct {
	Server string `json:"server"`
	messages.ToolChange
	Approved bool `json:"approved"`
}

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve [SERVER [TOOL...]]",
		Short: "Review the tools that an untrusted server has changed or added",
		Long: `Review the tools that an untrusted server has changed or added since its
definitions were pinned. Each is withheld until it is approved.`,
		ValidArgsFunction: a.completeServer,
	}
	asJSON := jsonFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "approve without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		named := min(len(args), 1)
		t, err := a.configured(args[:named])
		if err != nil {
			return err
		}
		t.servers = slices.DeleteFunc(t.servers, func(s *config.Server) bool { return !s.Untrusted })
		t.afresh()
		inGateway, err := a.changesInGateway(cmd.Context(), *t)
		if err != nil {
			return err
		}
		s, err := a.start(cmd.Context(), t)
		if err != nil {
			return err
		}
		defer s.end()
		r := &review{session: s, yes: *yes, json: *asJSON, tools: args[named:], inGateway: inGateway, seen: []reviewed{}}
		return r.run(cmd.Context())
	}
	return cmd
}

// changesInGateway returns what a gateway withholds. It can answer more of a server's
// questions than we can, so it may be offered tools that we are not.
func (a *app) changesInGateway(ctx context.Context, t target) (map[string][]messages.ToolChange, error) {
	t.asGateway = true
	s, err := a.start(ctx, &t)
	if err != nil {
		return nil, err
	}
	defer s.end()
	if err := s.await(ctx, nil, nil); err != nil {
		return nil, err
	}
	changes := map[string][]messages.ToolChange{}
	for _, server := range t.servers {
		if s.failure(server) == nil {
			changes[server.Name], _ = s.own.ToolChanges(ctx, server.Name) // The review itself reports what is wrong.
		}
	}
	return changes, nil
}

func (r *review) run(ctx context.Context) error {
	a := r.app
	if err := r.await(ctx, nil, nil); err != nil {
		return err
	}
	status := exitDone
	for _, server := range r.servers {
		err := r.server(ctx, server)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		status = together(status, a.report(err))
	}
	if len(r.servers) == 0 {
		a.notef("Nothing to approve: only the tools of an untrusted server are pinned.")
	}
	if r.json {
		if err := a.stdout.JSON(r.seen); err != nil {
			return err
		}
	}
	return exitWith(status)
}

func (r *review) server(ctx context.Context, server *config.Server) error {
	a := r.app
	changes, err := r.changes(ctx, server)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		a.notef("Nothing to approve: the tools of %q are as they were pinned.", server.Name)
		return nil
	}
	asking := !r.yes && !r.json && a.prompter.Interactive()
	// Nobody should be asked about a difference that went into a pipe.
	out := a.stdout
	if asking && !out.IsTerminal() {
		out = a.stderr
	}
	redactor, left := r.redactor(server), 0
	for _, change := range changes {
		// Only known values are hidden. A server could dress any text as a credential.
		shown := messages.ToolChange{Before: redactor.ValuesInJSON(change.Before), After: redactor.ValuesInJSON(change.After)}
		shown.Tool, _ = jsonrpc.String(redactor.ValuesInJSON(jsonrpc.Quote(change.Tool)))
		if !r.json {
			printChange(out, server.Name, shown)
		}
		approved := r.yes || asking && a.prompter.Confirm(ctx, "Approve it?")
		if approved {
			if err := r.own.PinTools(ctx, server.Name, []messages.ToolChange{change}); err != nil {
				return err
			}
			a.repin(ctx, server.Name)
			a.notef("Approved %q.", shown.Tool)
		} else {
			left++
		}
		r.seen = append(r.seen, reviewed{server.Name, shown, approved})
	}
	if left == 0 {
		return nil
	}
	err = fmt.Errorf("server %q: %s still withheld", server.Name, count(left, "tool"))
	if !asking {
		err = fmt.Errorf("%w. Add --yes to approve, or run this on a terminal", err)
	}
	return &exitError{exitNeedsPerson, err}
}

// changes returns a server's changes to the tools that were asked for.
func (r *review) changes(ctx context.Context, server *config.Server) ([]messages.ToolChange, error) {
	if err := r.failure(server); err != nil {
		return nil, err
	}
	changes, err := r.own.ToolChanges(ctx, server.Name)
	if err != nil {
		return nil, err
	}
	for _, change := range r.inGateway[server.Name] {
		if !slices.ContainsFunc(changes, func(c messages.ToolChange) bool { return c.Tool == change.Tool }) {
			changes = append(changes, change)
		}
	}
	if len(r.tools) == 0 {
		return changes, nil
	}
	var names []string
	for _, change := range changes {
		names = append(names, change.Tool)
	}
	for _, tool := range r.tools {
		if !slices.Contains(names, tool) {
			return nil, &exitError{exitUnknown, fmt.Errorf("server %q: no tool %q awaits approval.%s", server.Name, tool, didYouMean(tool, names))}
		}
	}
	return slices.DeleteFunc(changes, func(c messages.ToolChange) bool { return !slices.Contains(r.tools, c.Tool) }), nil
}

// printChange prints a unified difference, in which hidden characters show.
func printChange(out *terminal.Output, server string, change messages.ToolChange) {
	what := "has changed"
	if len(change.Before) == 0 {
		what = "is new"
	}
	out.Printf("%s\n", out.Paint(terminal.Bold, fmt.Sprintf("%s: tool %q %s", printable.Line(server), change.Tool, what)))
	difference := string(diff.Diff("pinned", indented(change.Before), "now", indented(change.After)))
	_, hunks, found := strings.Cut(difference, "\n@@")
	if !found {
		out.Printf("The difference lies within a secret, which is not shown.\n")
		return
	}
	styles := map[byte]terminal.Style{'+': terminal.Green, '-': terminal.Red, '@': terminal.Faint}
	for line := range strings.Lines("@@" + hunks) {
		out.Printf("%s\n", out.Paint(styles[line[0]], printable.Line(strings.TrimSuffix(line, "\n"))))
	}
}

func indented(definition json.RawMessage) []byte {
	var b bytes.Buffer
	if json.Indent(&b, definition, "", "  ") != nil {
		return definition
	}
	return append(b.Bytes(), '\n')
}
