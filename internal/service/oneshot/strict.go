package oneshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema/validate"
)

// Limits are the times that a strict test allows a server.
type Limits struct {
	// Connect is for starting and listing the tools, and List for each other list.
	Connect time.Duration `json:"connectNs"`
	List    time.Duration `json:"listNs"`
	// Exit follows the end of stdin, and Terminate SIGTERM. A remote server has neither.
	Exit      time.Duration `json:"exitNs,omitempty"`
	Terminate time.Duration `json:"terminateNs,omitempty"`
	// Call is zero if no tool is to be called.
	Call time.Duration `json:"callNs,omitempty"`
}

func limitsOf(server config.Server) *Limits {
	p := server.Policy
	limits := &Limits{Connect: p.ConnectTimeout, List: p.ProbeTimeout}
	if server.Kind() == config.Stdio {
		limits.Exit, limits.Terminate = max(p.StdinGrace, 0), max(p.TermGrace, 0)
	}
	return limits
}

func (l Limits) String() string {
	var parts []string
	for _, limit := range []struct {
		time time.Duration
		what string
	}{
		{l.Connect, "to connect"}, {l.List, "for a list of prompts or resources"}, {l.Call, "for a call"},
		{l.Exit, "to exit once stdin closes"}, {l.Terminate, "after SIGTERM"},
	} {
		if limit.time > 0 {
			parts = append(parts, fmt.Sprintf("%gs %s", limit.time.Seconds(), limit.what))
		}
	}
	return strings.Join(parts, ", ")
}

// CheckStrictly fails a server for any warning, and for an invalid schema. It stops the
// servers before it reports, since how they stop can cause a warning.
func (s *Session) CheckStrictly(ctx context.Context, report func(Check)) error {
	if err := s.Wait(ctx); err != nil {
		return err
	}
	var checks []Check
	for _, server := range s.Servers {
		c := s.verdict(server, true)
		c.Calls, c.Limits, c.Warnings, c.Advice = new(0), limitsOf(s.Config.Resolve(*server)), nil, map[string]string{}
		s.checkSchemas(server, &c)
		checks = append(checks, c)
	}
	if s.Close() != nil {
		return exit.With(exit.Failed) // End prints the error.
	}
	for i, c := range checks {
		status := s.StatusOf(s.Servers[i])
		maps.Copy(c.Advice, status.Advice)
		c.Warnings = slices.Concat(status.Warnings, c.Warnings)
		c.OK = c.OK && len(c.Warnings) == 0
		report(c)
	}
	return nil
}

// checkSchemas is not part of listing, since a server is used whatever it finds.
func (s *Session) checkSchemas(server *config.Server, c *Check) {
	const shown = 3
	for _, tool := range s.Catalog().Tools {
		if tool.Server != server.Name {
			continue
		}
		for _, key := range []string{"inputSchema", "outputSchema"} {
			if problems := validate.Check(jsonrpc.Get(tool.Raw, key)); len(problems) > 0 {
				text := fmt.Sprintf("tool %.100q has an invalid %s: %s", tool.Original, key, strings.Join(problems[:min(len(problems), shown)], "; "))
				text = s.Redactor(server).String(text)
				c.Warnings, c.Advice[text] = append(c.Warnings, text), "Write valid JSON Schema. Clients and model providers refuse a tool, or every tool, for less."
			}
		}
	}
}
