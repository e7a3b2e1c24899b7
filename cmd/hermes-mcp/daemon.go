package main

import (
	"context"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/service/resident"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
)

func (a *app) daemonCommand() *cobra.Command {
	cmd := &cobra.Command{Use: daemon.Verb, Short: "Be the background gateway that connect starts", Hidden: true, Args: noArgs}
	detach := cmd.Flags().Bool(daemon.DetachFlag, false, "start it in another process, and wait until it answers")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		place, err := a.place()
		if err != nil {
			return err
		}
		if *detach {
			return daemon.Detach(cmd.Context(), place)
		}
		return a.serveBackground(cmd.Context(), place)
	}
	return cmd
}

func (a *app) serveBackground(ctx context.Context, place control.Place) error {
	patience, cancel := context.WithTimeout(ctx, daemon.StartTimeout)
	defer cancel()
	listener, err := place.Listen(patience, control.Background)
	if err != nil {
		return err
	}
	defer listener.Close()
	cfg, err := config.Load(place.Options()...)
	if err != nil {
		return err
	}
	file := logfile.Writer{Path: place.Log(), MaxBytes: cfg.Resolve(config.Server{}).Policy.MaxLogBytes}
	if _, err := file.Write(nil); err != nil {
		return err
	}
	toFile := &app{stderr: terminal.NewOutput(file), logs: a.logs}
	toFile.logs.dated = true
	log, flush := toFile.logger(zerolog.InfoLevel)
	defer flush()
	log.Info().Str("version", version()).Msg("the background gateway has started")
	for _, w := range cfg.Warnings {
		log.Warn().Msg(w.String())
	}

	profiles := []*config.Config{cfg}
	s, err := startService(ctx, profiles, gateway.Options{Version: version(), Logger: log})
	if err != nil {
		return err
	}
	<-a.reside(ctx, s, resident.Options{Profiles: profiles, Listener: listener, Info: control.Info{Kind: control.Background}}).Done()
	s.stop()
	return nil
}
