package main

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// cacheWait is how long a server has to start before its cached lists will do.
	cacheWait = 3 * time.Second
	// surveyWait is how long one server may hold up the lists of the others.
	surveyWait = 15 * time.Second
)

// survey runs a verb that lists what servers offer. It shows what there is, and
// then reports the servers that are down.
func (a *app) survey(cmd *cobra.Command, flags *targetFlags, args []string, show func(*session, *messages.Catalog) error) error {
	ctx := cmd.Context()
	t, _, err := a.target(cmd, flags, args)
	if err != nil {
		return err
	}
	if len(t.servers) > 1 {
		t.connectWithin(surveyWait)
	}
	s, err := a.share(ctx, t)
	if err != nil {
		return err
	}
	defer s.end()
	patience, cancel := context.WithTimeout(ctx, cacheWait)
	defer cancel()
	if err := s.await(ctx, func(o messages.Offer) bool { return o.Listed && patience.Err() != nil }, patience.Done()); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	catalog := s.Catalog()
	if err := show(s, catalog); err != nil {
		return err
	}
	for _, offer := range catalog.Servers {
		if offer.Starting {
			a.warnf("server %q is still starting, so its list is from the cache", offer.Server)
		}
	}
	var failures []error
	for _, server := range t.servers {
		if err := s.failure(server); err != nil {
			a.report(err)
			failures = append(failures, err)
		}
	}
	return t.verdict(failures)
}

// An entry is a tool or a prompt, as a list shows it.
type entry struct{ server, name, signature, description string }

// printEntries prints signatures under the names of their servers.
func (a *app) printEntries(entries []entry) {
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

// noteIfNone explains an empty list that no failure does.
func (a *app) noteIfNone(c *messages.Catalog, n int, what string) {
	if n == 0 && slices.ContainsFunc(c.Servers, func(o messages.Offer) bool { return o.Listed }) {
		a.notef("No %s are offered.", what)
	}
}
