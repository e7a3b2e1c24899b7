package serve

import (
	"context"
	"io"
	"math"
	"os"
	"strings"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/telemetry"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// RunOptions describe the one server of [Run].
type RunOptions struct {
	// Entry has the name, the command and what was set.
	Entry   config.Server
	Source  []config.Option
	Gateway gateway.Options
}

// Run supervises one server for one client, until that leaves or ctx ends.
func Run(ctx context.Context, opts RunOptions, in io.Reader, out io.Writer) error {
	location, _ := config.Locate(opts.Source...) // With no home there is no cache or log, and the server still works.
	cfg, err := runConfig(opts.Entry, location)
	if err != nil {
		return err
	}
	s := newService(control.Run, Options{Config: cfg, Source: opts.Source, Gateway: opts.Gateway})
	s.info.Server, s.tracing = opts.Entry.Name, telemetry.Off
	if opts.Entry.Policy.Tracing == config.Yes {
		s.tracing = telemetry.Borrowed
	}
	s.info.Dir, _ = os.Getwd()
	if err := s.start(ctx); err != nil {
		return err
	}
	defer s.stop()
	var parked atomic.Bool
	events := s.sys.Events(s.ctx)
	s.tasks.Go(func() { s.followRun(events, &parked) })
	// A signal ends the calls at once, as it would have ended the server.
	err = s.gateway.ServeStream(s.ctx, in, out, gateway.Scope{Server: opts.Entry.Name})
	switch {
	case s.ctx.Err() != nil:
		return nil
	case err == nil && parked.Load():
		return exit.With(exit.Failed) // The log has said why.
	default:
		return err
	}
}

// runConfig returns a config with one entry, and none of the limits that protect clients from each other.
func runConfig(entry config.Server, at config.Location) (*config.Config, error) {
	switch {
	case entry.URL != "":
		return nil, exit.Usagef("run supervises a local command, and takes no url. For a remote server, use `hermes-mcp connect`.")
	case entry.Disabled:
		return nil, exit.Usagef("server %q is turned off by --set", entry.Name)
	}
	cfg := &config.Config{Profile: at.Profile, Home: at.Home}
	entry.Inherit, entry.Share = true, config.ShareClient
	entry.Secrets = append(entry.Secrets, inheritedSecrets()...)
	entry = cfg.Resolve(entry)
	if entry.Err != nil {
		return nil, exit.AsUsage(entry.Err)
	}
	entry, _ = entry.Transparent() // If it asks for more, it is served as a gateway's own would be.
	cfg.Servers = []config.Server{entry}
	cfg.Policy.MaxMessageBytes, cfg.Policy.MaxDepth, cfg.Policy.DrainTimeout = entry.Policy.MaxMessageBytes, entry.Policy.MaxDepth, entry.Policy.DrainTimeout
	cfg.Gateway = config.Gateway{
		MaxClientBytes: math.MaxInt / 2, MaxTotalBytes: math.MaxInt / 2, WriteTimeout: math.MaxInt64, StartupWait: entry.Policy.ConnectTimeout,
	}
	return cfg, nil
}

// inheritedSecrets returns the credentials in our environment, which must stay out of the log and the cache.
func inheritedSecrets() []string {
	variables := config.Server{Env: map[string]string{}}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		variables.Env[name] = value
	}
	return new(config.Config).Resolve(variables).Secrets
}

// followRun adds a line for each restart to the server's own stderr, which has the details.
func (s *service) followRun(events <-chan messages.Event, parked *atomic.Bool) {
	for ev := range events {
		if ev.Kind != messages.StateChanged || ev.Instance == "" || ev.State == messages.Stopped {
			continue
		}
		parked.Store(ev.State == messages.Parked)
		if ev.State == messages.Connecting && ev.Cause != "" {
			s.log.Warn().Str("server", ev.Server).Str("cause", failure.WithoutStderr(ev.Cause)).Msg("hermes-mcp is restarting the server")
		}
	}
}

// ownRow returns the one row that a run has in status: its instance's, under the server's name.
func ownRow(rows []messages.Status) []messages.Status {
	row := rows[len(rows)-1]
	row.Instance = ""
	return []messages.Status{row}
}
