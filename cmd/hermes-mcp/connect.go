package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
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
		RunE: func(cmd *cobra.Command, args []string) error {
			place, err := a.place()
			if err != nil {
				return err
			}
			if place.SafeMode {
				return usagef("HERMES_SAFE_MODE is set, so no servers are offered")
			}
			req := control.Request{Op: control.Attach, Profile: place.Profile, Dir: workDir(), Search: search}
			if len(args) > 0 {
				req.Server = args[0]
			}
			if a.prompter.Interactive() {
				a.notef("Waiting for an MCP client on stdin. This command belongs in an editor's config.")
			}
			in, out, restore := polled(a.stdin, a.stdout)
			defer restore()
			err = stdioproxy.Run(cmd.Context(), in, out, stdioproxy.Options{
				Join: func(ctx context.Context) (stdioproxy.Link, control.Limits, error) { return a.attach(ctx, place, req) },
				Note: func(text string) { a.warnf("%s", text) },
			})
			if terminal.ReaderLeft(err) {
				return nil
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&search, "search", false, "offer tools that search, describe and call, in place of all the others")
	return cmd
}

func (a *app) attach(ctx context.Context, place control.Place, req control.Request) (stdioproxy.Link, control.Limits, error) {
	const attempts = 3 // a gateway may be leaving just as we come
	for attempt := 1; ; attempt++ {
		conn, err := daemon.Join(ctx, place)
		if err != nil {
			err = fmt.Errorf("the gateway cannot start: %w", err)
		} else if reply, refusal := conn.Ask(ctx, req); refusal == nil {
			a.noteVersion(conn.Info)
			return conn, reply.Limits, nil
		} else {
			err = refusal
			_ = conn.Close()
		}
		if _, broken := errors.AsType[daemon.ConfigError](err); broken {
			err = &exitError{exitUsage, err}
		}
		if attempt == attempts || !errors.Is(err, control.ErrNone) {
			return nil, control.Limits{}, err
		}
	}
}

// noteVersion points out a gateway that an upgrade has left running.
func (a *app) noteVersion(info control.Info) {
	if info.Version != version() {
		a.warnf("the running gateway (pid %d) is hermes-mcp %s, and this is %s. Run `hermes-mcp stop` to replace it.", info.PID, info.Version, version())
	}
}
