package main

import (
	"context"
	"io"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/service/serve"
)

func (a *app) daemonCommand() *cobra.Command {
	cmd := &cobra.Command{Use: daemon.Verb, Short: "Be the background gateway that connect starts", Hidden: true, Args: noArgs}
	detach := cmd.Flags().Bool(daemon.DetachFlag, false, "start it in another process, and wait until it answers")
	cmd.RunE = a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, _ []string) error {
		if *detach {
			return daemon.Detach(ctx, endpoint)
		}
		return serve.Background(ctx, endpoint, version(), func(file io.Writer) zerolog.Logger {
			return a.logTo(terminal.NewOutput(file), zerolog.InfoLevel, time.DateTime)
		})
	})
	return cmd
}
