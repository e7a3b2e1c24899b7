package main

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// runListing makes a verb list what servers offer. It calls show with what there
// is, and then reports the servers that are down.
func (a *app) runListing(cmd *cobra.Command, show func(*oneshot.Session, *messages.Catalog) error) {
	flags := a.newTargetFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, _, err := a.target(cmd, flags, args)
		if err != nil {
			return err
		}
		s, err := oneshot.List(cmd.Context(), t, a.sessionOptions())
		if err != nil {
			return err
		}
		defer s.End()
		catalog := s.Catalog()
		if err := show(s, catalog); err != nil {
			return err
		}
		for _, offer := range catalog.Servers {
			if offer.Starting {
				a.warnf("server %q is still starting, so its list is from the cache", offer.Server)
			}
		}
		status := exit.OK
		for _, server := range t.Servers {
			status = exit.Combine(status, a.report(s.Failure(server)))
		}
		return exit.With(targetStatus(t, status))
	}
}

// An entry is a tool or a prompt, as a list shows it.
type entry struct{ server, name, signature, description string }

// printEntries prints signatures under the names of their servers.
func (a *app) printEntries(c *messages.Catalog, entries []entry, what string) {
	a.noteIfNone(c, len(entries), what)
	const indent = "      "
	out := a.stdout
	for i, e := range entries {
		if i == 0 || e.server != entries[i-1].server {
			if i > 0 {
				out.Printf("\n")
			}
			out.Printf("%s\n", out.Paint(terminal.Bold, printable.Line(e.server)))
		}
		out.Printf("  %s%s\n", out.Paint(terminal.Cyan, printable.Line(e.name)), printable.Line(e.signature))
		if summary := firstLine(e.description); summary != "" {
			out.Printf("%s%s\n", indent, out.Paint(terminal.Faint, terminal.Clip(printable.Line(summary), out.Width()-len(indent))))
		}
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

// printItems prints a JSON array of items, each with our fields and then those of
// the server's definition that we have no field for.
func printItems[T any](out *terminal.Output, items []T, definition func(T) json.RawMessage) error {
	list := make([]json.RawMessage, len(items))
	for i, item := range items {
		var b bytes.Buffer
		enc := json.NewEncoder(&b)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(item); err != nil {
			return err
		}
		object := bytes.TrimSpace(b.Bytes())
		for key, value := range jsonrpc.Members(definition(item)) {
			if jsonrpc.Get(object, key) == nil {
				object = jsonrpc.Set(object, key, value)
			}
		}
		list[i] = object
	}
	return out.JSON(list)
}

// noteIfNone says that a list is empty, unless that is only because its servers are down.
func (a *app) noteIfNone(c *messages.Catalog, n int, what string) {
	if n == 0 && slices.ContainsFunc(c.Servers, func(o messages.Offer) bool { return o.Listed }) {
		a.notef("No %s are offered.", what)
	}
}
