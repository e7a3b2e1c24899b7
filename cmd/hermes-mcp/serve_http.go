package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/reload"
	"github.com/hermes-mcp/hermes-mcp/internal/service/resident"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

func (a *app) serveHTTP(ctx context.Context, f *serveFlags) error {
	site, err := f.site()
	if err != nil {
		return err
	}
	first, err := a.servedConfig(f)
	if err != nil {
		return err
	}
	opts := f.options()
	opts.AllowedHosts = site.hosts
	var token bearer
	if !f.noAuth {
		if token, err = a.keptToken(first.Home, tokenVariable, "token"); err != nil {
			return err
		}
		opts.Tokens = []config.Token{{Name: "default", Secret: token.secret}}
	}
	profiles := []*config.Config{first}
	if !f.demo {
		profiles = append(profiles, a.profilesWithTokens()...)
	}
	if err := distinctTokens(token, profiles); err != nil {
		return err
	}
	admin, err := a.adminToken(token, profiles)
	if err != nil {
		return err
	}
	opts.AdminToken = admin.secret

	// A port that is taken is found out before any server starts.
	listener, url, err := site.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	log, flush := a.logger(zerolog.InfoLevel)
	defer flush()
	node, err := f.cluster.newNode(log)
	if err != nil {
		return err
	}
	if node != nil {
		defer node.Close()
	}
	a.announce(url, token, log)
	a.announcePage(url, admin, log)
	opts.Logger = log
	s, err := startServiceOn(ctx, node, profiles, opts)
	if err != nil {
		return err
	}
	ctx = a.reside(ctx, s, resident.Options{
		Profiles: profiles, Info: control.Info{Kind: control.HTTP, URL: url, Demo: f.demo},
		Reload: reload.Options{Others: !a.oneConfig(), Check: func(next []*config.Config) error { return distinctTokens(token, next) }},
	})

	server := &http.Server{
		Handler:           s.gateway,
		TLSConfig:         site.tls,
		ReadHeaderTimeout: 10 * time.Second,
		// Longer than clients keep a connection, so that none is closed under a call.
		IdleTimeout: 15 * time.Minute,
		// What net/http reports, such as a failed handshake, anyone can cause at will.
		ErrorLog: slog.NewLogLogger(zerolog.NewSlogHandler(log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if site.tls != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.stop()
	// The last answers may still be in net/http's buffers.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(last)
	_ = server.Close()
	return err
}

// oneConfig reports whether one profile or config was asked for.
func (a *app) oneConfig() bool {
	return a.profile != "" || len(a.configFiles) > 0 || os.Getenv("HERMES_MCP_CONFIG") != ""
}

// profilesWithTokens returns the other profiles that a token can open, unless one
// config was asked for. One that cannot be read costs only itself.
func (a *app) profilesWithTokens() []*config.Config {
	if a.oneConfig() {
		return nil
	}
	names, err := config.Profiles()
	if err != nil {
		a.warnf("only the default profile is served: %v", err)
	}
	var profiles []*config.Config
	for _, name := range names {
		if cfg, err := a.loadConfig(config.Profile(name)); err != nil {
			a.warnf("profile %q is not served: %v", name, err)
		} else if len(cfg.Gateway.Tokens) > 0 {
			profiles = append(profiles, cfg)
		}
	}
	return profiles
}

// announce tells the user how to connect. A log file is never given the token.
func (a *app) announce(url string, token bearer, log zerolog.Logger) {
	if a.logs.format.value == "json" {
		log.Info().Str("url", url).Str("token_file", token.file).Msg("serving")
		return
	}
	headers, note := "", ""
	if token.secret != "" {
		shown := "${" + tokenVariable + "}"
		if token.file != "" && a.stderr.IsTerminal() {
			shown = token.secret
		}
		headers = fmt.Sprintf(`, "headers": {"Authorization": %q}`, "Bearer "+shown)
	}
	if token.file != "" {
		note = "The token is in " + printable.Line(token.file) + "\n"
	}
	a.stderr.Printf("Serving MCP at %s\n%sThe entry for your client:\n  {\"mcpServers\": {\"hermes\": {\"type\": \"http\", \"url\": %q%s}}}\n",
		printable.Line(url), note, url, headers)
}
