package serve

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Background serves the clients of the control socket, until ctx ends or it is idle.
// newLog makes a log that writes to its file.
func Background(ctx context.Context, endpoint control.Endpoint, version string, newLog func(io.Writer) zerolog.Logger) error {
	starting, cancel := context.WithTimeout(ctx, daemon.StartTimeout)
	defer cancel()
	listener, err := endpoint.Listen(starting, control.Background)
	if err != nil {
		return err
	}
	s, err := startBackground(ctx, endpoint, listener, version, newLog)
	if err != nil {
		listener.Close()
		return err
	}
	if s.clients.awaitIdle(s.ctx, func() time.Duration { return s.sys.Config().Gateway.IdleExit }, s.gateway.HasTasks) {
		s.log.Info().Msg("stopping: no client has come for mcp.gateway.idle_exit")
	}
	// Nobody can reach a gateway that is stopping, and no other can start, so it must not hang there.
	limit, stopped := s.stopTimeout(), make(chan struct{})
	go func() {
		defer close(stopped)
		s.stop()
	}()
	if !wait.Awake(stopped, limit) {
		return fmt.Errorf("stopping has taken %v, so the servers are left to the watchdog", limit)
	}
	return nil
}

func startBackground(ctx context.Context, endpoint control.Endpoint, listener *control.Listener, version string, newLog func(io.Writer) zerolog.Logger) (*service, error) {
	cfg, err := config.Load(endpoint.Options()...)
	if err != nil {
		return nil, err
	}
	file := logfile.Writer{Path: endpoint.Log(), MaxBytes: cfg.Resolve(config.Server{}).Policy.MaxLogBytes}
	if _, err := file.Write(nil); err != nil {
		return nil, err
	}
	s := newService(control.Background, Options{Config: cfg, Source: endpoint.Options(), Gateway: gateway.Options{Version: version, Logger: newLog(file)}})
	s.listener, s.info.EndsWithParent = listener, daemon.EndsWithParent()
	s.log.Info().Str("version", version).Msg("the background gateway has started")
	for _, w := range cfg.Warnings {
		s.log.Warn().Msg(w.String())
	}
	return s, s.start(ctx)
}

// onDemand starts each server when a client first needs it, since an editor may use only one.
type onDemand struct{}

func (onDemand) Place(string, *config.Server) backend.Placement {
	return backend.Placement{OnDemand: true}
}
func (onDemand) Nodes() []messages.Node { return nil }
