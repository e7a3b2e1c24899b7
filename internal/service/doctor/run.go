package doctor

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
)

// A Report is what was found in the config, in a gateway or in a server.
type Report struct {
	Subject  string    `json:"subject"`
	Name     string    `json:"name"`
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
}

func newReport(subject, name string, findings ...Finding) Report {
	ok := !slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Problem })
	return Report{subject, name, ok, append([]Finding{}, findings...)}
}

// Options say what is examined.
type Options struct {
	Endpoint control.Endpoint
	// Select chooses the servers of the config.
	Select func(*config.Config) (*oneshot.Target, error)
	// Timeout, unless it is zero, is how long each has to connect.
	Timeout time.Duration
	// Version is our own, to compare with a gateway's.
	Version string
	Session oneshot.Options
}

// Run examines the config, its running gateways and its servers, which it starts.
// It returns both a report and an error only for a config that cannot be read.
func Run(ctx context.Context, opts Options) ([]Report, error) {
	const stderrLines = 10
	d, err := newDoctor(opts.Endpoint, os.Environ())
	if err != nil {
		broken := Finding{Level: Problem, Text: err.Error(), Mend: "Correct the file. No server can be examined until then."}
		return []Report{newReport("config", "config", broken)}, exit.With(exit.Usage)
	}
	t, err := opts.Select(d.shell.config)
	if err != nil {
		return nil, err
	}
	reports := append([]Report{newReport("config", "config", d.checkConfig(ctx)...)}, checkGateways(ctx, opts.Endpoint, opts.Version)...)

	t.SetTimeout(opts.Timeout)
	s, err := oneshot.StartFresh(ctx, t, opts.Session)
	if err != nil {
		return nil, err
	}
	defer s.End()
	if err := s.Wait(ctx); err != nil {
		return nil, err
	}
	for _, server := range t.Servers {
		status := s.StatusOf(server)
		status.Next, _, _ = strings.Cut(status.Next, oneshot.TestAdvice) // checkStatus has better.
		findings := checkStatus(opts.Endpoint.Profile, status, s.Stderr(server.Name, stderrLines))
		reports = append(reports, newReport("server", server.Name, append(findings, d.checkEntry(server)...)...))
	}
	return reports, nil
}
