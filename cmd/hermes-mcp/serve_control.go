package main

import (
	"context"
	"os"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/resident"
)

// place returns where the gateways of the global flags' config are found.
func (a *app) place() (control.Place, error) {
	at, err := config.Locate(a.configOptions()...)
	if err != nil {
		return control.Place{}, &exitError{exitUsage, err}
	}
	return control.At(at), nil
}

// reside lets the other verbs reach a service, and reloads its config. The context
// that it returns also ends when the service is told to stop.
func (a *app) reside(ctx context.Context, s *service, opts resident.Options) context.Context {
	place, err := a.place()
	if err == nil && opts.Listener == nil {
		opts.Listener, err = place.Listen(ctx, opts.Info.Kind)
	}
	if err != nil {
		s.log.Warn().Err(err).Msg("there is no control socket, so `hermes-mcp status` will not find this gateway")
	}
	opts.System, opts.Gateway, opts.Info.Version = s.sys, s.gateway, version()
	opts.Reload.At, opts.Reload.Log = place.Location, s.log
	ctx, opts.Stop = context.WithCancel(ctx)
	s.resident = resident.Start(opts)
	return ctx
}

// workDir is empty if the directory has been deleted.
func workDir() string {
	dir, _ := os.Getwd()
	return dir
}
