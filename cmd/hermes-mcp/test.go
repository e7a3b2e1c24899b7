package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const testTimeout = 30 * time.Second

// A finding is what `test` learns of one server.
type finding struct {
	Name      string `json:"name"`
	OK        bool   `json:"ok"`
	Transport string `json:"transport"`
	// Latency runs from our start until the server had listed, or had failed.
	Latency    time.Duration       `json:"latencyNs"`
	Revision   string              `json:"revision,omitempty"`
	ServerInfo json.RawMessage     `json:"serverInfo,omitempty"`
	Tools      []string            `json:"tools"`
	Resources  int                 `json:"resources"`
	Prompts    int                 `json:"prompts"`
	Warnings   []string            `json:"warnings,omitempty"`
	Advice     map[string]string   `json:"advice,omitempty"`
	Withheld   []messages.Withheld `json:"withheld,omitempty"`
	Error      *messages.Error     `json:"error,omitempty"`
}

func (a *app) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [SERVER]",
		Short: "Connect afresh to one server, or to all, and report",
		Example: `  hermes-mcp test
  hermes-mcp test https://mcp.example.com/mcp -H "Authorization: Bearer $TOKEN"
  hermes-mcp test --strict -- python server.py`,
		Args: serverAnd(false),
	}
	flags, asJSON := a.newTargetFlags(cmd), jsonFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail on whatever had to be tolerated or killed, and say how to mend it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, _, err := a.target(cmd, flags, args)
		if err != nil {
			return err
		}
		t.afresh()
		t.connectWithin(testTimeout)
		began := time.Now()
		s, err := a.start(cmd.Context(), t)
		if err != nil {
			return err
		}
		defer s.end()
		if *strict {
			return a.testStrictly(cmd.Context(), s, began, *asJSON)
		}

		findings := []finding{}
		var failures []error
		for _, server := range t.servers {
			if err := s.await(cmd.Context(), func(o messages.Offer) bool { return o.Server != server.Name }, nil); err != nil {
				return err
			}
			f := s.examine(server, began)
			if findings = append(findings, f); !*asJSON {
				a.printFinding(f)
			}
			if f.Error != nil {
				a.report(f.Error)
				failures = append(failures, f.Error)
			}
		}
		if *asJSON {
			if err := a.stdout.JSON(findings); err != nil {
				return err
			}
		}
		return t.verdict(failures)
	}
	return cmd
}

// examine describes a server that has had its attempt to connect.
func (s *session) examine(server *config.Server, began time.Time) finding {
	st, r := s.status(server.Name), s.redactor(server)
	f := finding{Name: server.Name, Transport: st.Transport, Tools: []string{}, Warnings: st.Warnings}
	if st.Since.After(began) {
		f.Latency = st.Since.Sub(began)
	}
	if e, failed := errors.AsType[*messages.Error](s.failure(server)); failed {
		e.Next = insteadOfTesting(e.Next, server.Kind() == config.Stdio)
		f.Error = e
		return f
	}
	offer, catalog := s.offer(server.Name), s.Catalog()
	f.OK, f.Revision, f.ServerInfo, f.Withheld = true, offer.Revision, r.JSON(offer.Info), st.Withheld
	for _, tool := range catalog.Tools {
		if tool.Server == server.Name {
			f.Tools = append(f.Tools, tool.Original)
		}
	}
	for _, resource := range catalog.Resources {
		if resource.Server == server.Name {
			f.Resources++
		}
	}
	for _, prompt := range catalog.Prompts {
		if prompt.Server == server.Name {
			f.Prompts++
		}
	}
	return f
}

func (a *app) printFinding(f finding) {
	out := a.stdout
	name := out.Paint(terminal.Bold, printable.Line(f.Name))
	detail := func(style terminal.Style, label, text string) {
		if text != "" {
			out.Printf("  %s %s\n", out.Paint(style, fmt.Sprintf("%-9s", label)), printable.Line(text))
		}
	}
	if f.OK {
		out.Printf("%s: %s in %d ms over %s\n", name, out.Paint(terminal.Green, "ok"), f.Latency.Milliseconds(), f.Transport)
		product := jsonrpc.GetString(f.ServerInfo, "name")
		version := jsonrpc.GetString(f.ServerInfo, "version")
		detail(terminal.Faint, "server", strings.TrimSpace(product+" "+version))
		detail(terminal.Faint, "revision", f.Revision)
		detail(terminal.Faint, "offers", count(len(f.Tools), "tool")+", "+count(f.Resources, "resource")+", "+count(f.Prompts, "prompt"))
		detail(terminal.Faint, "tools", strings.Join(f.Tools, ", "))
	} else {
		out.Printf("%s: %s after %d ms over %s\n", name, out.Paint(terminal.Red, "failed"), f.Latency.Milliseconds(), f.Transport)
	}
	for _, w := range f.Withheld {
		detail(terminal.Yellow, "withheld", w.Tool+": "+w.Reason)
	}
	for _, warning := range f.Warnings {
		detail(terminal.Yellow, "warning", warning)
	}
}
