package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Report is what was found in the config, an editor's file, a gateway or a server.
type Report struct {
	Subject  string    `json:"subject"`
	Name     string    `json:"name"`
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
	// Sandbox is nil unless the subject is a confined server.
	Sandbox *messages.Sandbox `json:"sandbox,omitempty"`
}

func newReport(subject, name string, findings ...Finding) Report {
	ok := !slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Problem })
	return Report{Subject: subject, Name: name, OK: ok, Findings: append([]Finding{}, findings...)}
}

// Options say what is examined.
type Options struct {
	Endpoint control.Endpoint
	// Select chooses the servers of the config. Server is the one that the user named, or empty.
	Server string
	Select func(*config.Config) (*oneshot.Target, error)
	// Timeout, unless it is zero, is how long each has to connect.
	Timeout time.Duration
	// Version is our own, to compare with a gateway's.
	Version string
	Session oneshot.Options
}

// Run examines the config, the editors' entries, the running gateways and the servers. It may
// change the environment and the directory of this process. It returns both a report and an
// error only for a config that cannot be read.
func Run(ctx context.Context, opts Options) ([]Report, error) {
	var b *background
	var inEditors []editorEntry
	at := opts.Endpoint.Location
	cfg, err := config.Load(at.Options()...)
	if err == nil {
		inEditors = readEditors(at, projectsOf(cfg))
		b, err = newBackground(opts.Endpoint, cfg, func() []editorEntry { return inEditors })
	}
	if err != nil {
		broken := Finding{Level: Problem, Text: err.Error(), Mend: "Correct the file. No server can be examined until then."}
		return []Report{newReport("config", "config", broken)}, exit.With(exit.Usage)
	}
	t, err := opts.Select(cfg)
	if err != nil {
		return nil, err
	}
	t.SetTimeout(opts.Timeout)
	reports := slices.Concat([]Report{newReport("config", "config", checkConfig(ctx, cfg, at)...)},
		checkEditors(inEditors, cfg, opts.Server), checkGateways(ctx, opts.Endpoint, opts.Version))
	ofEntries := checkEntries(t, inEditors)

	tr, err := startTrial(ctx, b, t, opts.Session)
	if err != nil {
		return nil, err
	}
	defer tr.End()
	if err := tr.Wait(ctx); err != nil {
		return nil, err
	}
	for _, server := range t.Servers {
		report := newReport("server", server.Name, append(tr.checkServer(server), ofEntries[server.Name]...)...)
		report.Sandbox = tr.StatusOf(server).Sandbox
		reports = append(reports, report)
	}
	return reports, nil
}

func projectsOf(cfg *config.Config) (dirs []string) {
	for _, s := range cfg.Servers {
		dirs = append(dirs, s.Projects...)
	}
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}
