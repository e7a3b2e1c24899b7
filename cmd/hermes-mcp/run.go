package main

import (
	"cmp"
	"errors"
	"io"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/stdio"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/service/serve"
)

func (a *app) runCommand() *cobra.Command {
	var entry config.Server
	var settings []string
	cmd := &cobra.Command{
		Use:   "run [--name NAME] [--lazy] [--set KEY=VALUE]... -- COMMAND [ARG...]",
		Short: "Supervise one server for one editor, and change nothing else",
		Long: `Supervise one stdio server for the client that starts this command. The server
gets our environment, directory and stderr, and every message as it was written.
If it crashes or hangs, a new process gets the same handshake and subscriptions.

It reads no config. ` + "`hermes-mcp setup`" + ` puts it in front of your editors' servers.`,
		Example: `  hermes-mcp run -- npx -y @modelcontextprotocol/server-memory
  hermes-mcp run --name db --lazy --set max_memory=512MiB -- uvx mcp-server-sqlite`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the server's command after --")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // The command's own flags are its own, also without --.
	flags.StringVar(&entry.Name, "name", "", "the server's `name` in status, logs and restart; by default its program's")
	flags.BoolVar(&entry.Lazy, "lazy", false, "answer the handshake and lists from the cache, and start it at first use")
	flags.StringArrayVar(&settings, "set", nil, "set a `KEY=VALUE` of a config entry, such as timeout=60s; repeatable")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(a.configFiles) > 0 {
			return exit.Usagef("run reads no config, so it takes no --config. Use --set KEY=VALUE.")
		}
		entry.Command, entry.Args = args[0], args[1:]
		if err := entry.Set(settings...); err != nil {
			return exit.Usagef("--set: %w", err)
		}
		entry.Name = cmp.Or(entry.Name, launcher.Name(entry.Command, entry.Args))
		opts := serve.RunOptions{Entry: entry, Source: a.configSource(), Gateway: gateway.Options{Version: version(), Logger: a.logger(zerolog.WarnLevel)}}
		return a.serveStdio("An editor runs this command; to try a server by hand, use `hermes-mcp test`.", func(in io.Reader, out io.Writer) error {
			stdio.SingleThread(in)
			return serve.Run(cmd.Context(), opts, in, out)
		})
	}
	return cmd
}
