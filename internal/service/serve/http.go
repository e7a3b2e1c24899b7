package serve

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

// HTTPOptions are what a gateway on HTTP needs beside its Options.
type HTTPOptions struct {
	Listen ListenOptions
	// Cluster is nil for a gateway on its own.
	Cluster *ClusterOptions
	// AllProfiles also serves each other profile that has tokens.
	AllProfiles bool
	Warnf       func(format string, args ...any)
	// Announce is told how to connect, once the port is open. With NoAuth, client is zero.
	Announce func(url string, client, admin Token)
}

// HTTP serves until ctx ends or the gateway is told to stop. It checks its options
// and opens its ports before it starts any server.
func HTTP(ctx context.Context, opts Options, h HTTPOptions) error {
	address, err := h.Listen.resolve()
	if err != nil {
		return err
	}
	s := newService(control.HTTP, opts)
	if h.AllProfiles && !opts.Demo {
		s.profiles = append(s.profiles, profilesWithTokens(h.Warnf)...)
	}
	client, admin, err := loadTokens(opts.Source, s.profiles, h.Listen.NoAuth)
	if err != nil {
		return err
	}
	s.reload.AllProfiles = h.AllProfiles
	s.reload.Check = func(next []*config.Config) error { return checkDistinct(client, next) }
	g := &s.opts.Gateway
	g.NoAuth, g.AllowedHosts, g.AdminToken = h.Listen.NoAuth, address.allowedHosts, admin.Secret
	if !g.NoAuth {
		g.Tokens = []config.Token{{Name: "default", Secret: client.Secret}}
	}

	listener, url, err := address.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	if h.Cluster != nil {
		if s.node, err = h.Cluster.newNode(s.log); err != nil {
			return err
		}
		defer s.node.Close()
	}
	s.info.URL = url
	h.Announce(url, client, admin)
	if err := s.start(ctx); err != nil {
		return err
	}

	server := &http.Server{
		Handler:           s.gateway,
		TLSConfig:         address.tls,
		ReadHeaderTimeout: 10 * time.Second,
		// Longer than clients keep a connection, so that none is closed under a call.
		IdleTimeout: 15 * time.Minute,
		// Anyone can make net/http log, with a failed handshake for one, so its lines are sampled.
		ErrorLog: slog.NewLogLogger(zerolog.NewSlogHandler(s.log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if address.tls != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err = <-failed:
	case <-s.ctx.Done():
	}
	s.stop()
	// The last replies may still be in net/http's buffers.
	flushing, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = server.Shutdown(flushing)
	_ = server.Close()
	return err
}

// profilesWithTokens returns the profiles, beside the default one, that a token can
// open. One that cannot be read is left out with a warning.
func profilesWithTokens(warnf func(string, ...any)) (profiles []*config.Config) {
	names, err := config.Profiles()
	if err != nil {
		warnf("only the default profile is served: %v", err)
	}
	for _, name := range names {
		cfg, err := config.Load(config.Profile(name))
		if err != nil {
			warnf("profile %q is not served: %v", name, err)
			continue
		}
		for _, w := range cfg.Warnings {
			warnf("%s", w)
		}
		if len(cfg.Gateway.Tokens) > 0 {
			profiles = append(profiles, cfg)
		}
	}
	return profiles
}
