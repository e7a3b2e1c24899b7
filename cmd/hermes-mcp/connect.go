package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/service/stdioproxy"
)

func (a *app) connectCommand() *cobra.Command {
	var search bool
	cmd := &cobra.Command{
		Use:   "connect [SERVER]",
		Short: "Be a stdio MCP server that joins the shared background gateway",
		Long: `Be a stdio MCP server that joins the one background gateway, and starts it if
need be. Put this command in each editor, and they share one process a server.

It offers every server merged, or SERVER under its own names.`,
		Example: `  hermes-mcp connect
  hermes-mcp connect github`,
		Args:              optionalServer,
		ValidArgsFunction: a.completeServer,
		RunE: a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, args []string) error {
			if endpoint.SafeMode {
				return exit.Usagef("HERMES_SAFE_MODE is set, so no servers are offered")
			}
			req := control.Request{Op: control.Attach, Profile: endpoint.Profile, Dir: workDir(), Search: search}
			if len(args) > 0 {
				req.Server = args[0]
			}
			client, first := daemon.Client{Endpoint: endpoint, Program: daemon.ThisProgram(), Warnf: a.warnf}, true
			dial := func(ctx context.Context) (stdioproxy.Conn, control.Limits, error) {
				conn, limits, err := client.Attach(ctx, req)
				// A later gateway of another version is the upgrade, which stopping would not undo.
				if err == nil && first {
					a.noteVersion(conn.Info)
				}
				first = false
				return conn, limits, err
			}
			return a.serveStdio("This command belongs in an editor's config.", func(in io.Reader, out io.Writer) error {
				return stdioproxy.Run(ctx, in, out, stdioproxy.Options{Dial: dial, Warnf: a.warnf})
			})
		}),
	}
	cmd.Flags().BoolVar(&search, "search", false, "offer tools that search, describe and call, in place of all the others")
	return cmd
}

// noteVersion points out a gateway that an upgrade has left running.
func (a *app) noteVersion(info control.Info) {
	if info.Version != version() {
		a.warnf("the running gateway (pid %d) is hermes-mcp %s, and this is %s. Run `hermes-mcp stop` to replace it.", info.PID, info.Version, version())
	}
}
