package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

type approveFlags struct{ yes, json bool }

// A reviewedChange is what `approve --json` prints of a change. It holds no secrets.
type reviewedChange struct {
	Server string `json:"server"`
	messages.ToolChange
	Approved bool `json:"approved"`
}

func (a *app) approveCommand() *cobra.Command {
	var f approveFlags
	cmd := &cobra.Command{
		Use:   "approve [SERVER [TOOL...]]",
		Short: "Review the tools that an untrusted server has changed or added",
		Long: `Review the tools that an untrusted server has changed or added since its
definitions were pinned. Each is withheld until it is approved. One whose
definition depends on the client is offered only in the form approved last.`,
		ValidArgsFunction: a.completeServer,
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "approve without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, named := cmd.Context(), min(len(args), 1)
		t, err := a.configured(args[:named])
		if err != nil {
			return err
		}
		r, err := oneshot.StartReview(ctx, t, a.sessionOptions())
		if err != nil {
			return err
		}
		defer r.End()
		if len(r.Servers) == 0 {
			a.notef("Nothing to approve: only the tools of an untrusted server are pinned.")
		}
		all, status := []reviewedChange{}, exit.OK
		for _, server := range r.Servers {
			reviewed, err := a.review(ctx, f, r, server, args[named:])
			if ctx.Err() != nil {
				return ctx.Err()
			}
			all, status = append(all, reviewed...), exit.Combine(status, a.report(err))
		}
		return a.finish(status, f.json, all)
	}
	return cmd
}

// review shows a server's changes to the named tools, or to any, and approves those that the user accepts.
func (a *app) review(ctx context.Context, f approveFlags, r *oneshot.Review, server *config.Server, tools []string) (reviewed []reviewedChange, err error) {
	changes, err := r.Changes(ctx, server, tools)
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 {
		a.notef("Nothing to approve: the tools of %q are as they were pinned.", server.Name)
		return nil, nil
	}
	asking := !f.yes && !f.json && a.prompter.Interactive()
	// Nobody should be asked about a difference that went into a pipe.
	out := a.stdout
	if asking && !out.IsTerminal() {
		out = a.stderr
	}
	redactor, left := r.Redactor(server), 0
	for _, change := range changes {
		// Only known values are hidden. Otherwise a server could hide any text by making it look like a credential.
		shown := messages.ToolChange{Before: redactor.ValuesInJSON(change.Before), After: redactor.ValuesInJSON(change.After)}
		shown.Tool, _ = jsonrpc.String(redactor.ValuesInJSON(jsonrpc.Quote(change.Tool)))
		if !f.json {
			printChange(out, server.Name, shown)
		}
		approved := f.yes || asking && a.prompter.Confirm(ctx, "Approve it?")
		if approved {
			if err := r.Approve(ctx, server, change); err != nil {
				return reviewed, err
			}
			a.notef("Approved %q.", shown.Tool)
		} else {
			left++
		}
		reviewed = append(reviewed, reviewedChange{server.Name, shown, approved})
	}
	if left == 0 {
		return reviewed, nil
	}
	err = exit.Errorf(exit.NeedsUser, "server %q: %s still withheld", server.Name, count(left, "tool"))
	if !asking {
		err = fmt.Errorf("%w. Add --yes to approve, or run this on a terminal", err)
	}
	return reviewed, err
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
