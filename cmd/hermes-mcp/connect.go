package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/service/stdioproxy"
)

func (a *app) connectCommand() *cobra.Command {
	var search bool
	var dir string
	cmd := &cobra.Command{
		Use:   "connect [SERVER]",
		Short: "Be a stdio MCP server that joins the shared background gateway",
		Long: `Be a stdio MCP server that joins the one background gateway, and starts it if
need be. Put this command in each editor, and they share one process a server.

It offers every server merged, or SERVER under its own names.`,
		Example: `  hermes-mcp connect
  hermes-mcp connect github
  hermes-mcp connect files --dir ~/work/app`,
		Args:              optionalServer,
		ValidArgsFunction: a.completeServer,
		RunE: a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, args []string) error {
			if endpoint.SafeMode {
				return exit.Usagef("HERMES_SAFE_MODE is set, so no servers are offered")
			}
			dir, err := a.clientDir(dir)
			if err != nil {
				return exit.Usagef("--dir: %w", err)
			}
			req := control.Request{Op: control.Attach, Profile: endpoint.Profile, Dir: dir, Search: search}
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
				if err == nil && conn.Info.EndsWithParent {
					a.warnf("the %s: %s. %s", conn.Info.Describe(), daemon.EndsWithParentCause, daemon.EndsWithParentMend)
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
	cmd.Flags().StringVar(&dir, "dir", "", "work in this project's `directory`, for an editor that starts us in another")
	_ = cmd.MarkFlagDirname("dir")
	return cmd
}

// clientDir returns the directory that the client works in, given the value of --dir.
func (a *app) clientDir(dir string) (string, error) {
	// No shell comes between an editor and us.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(dir)+"/", "~/") {
		dir = home + dir[1:]
	}
	info, err := os.Stat(dir)
	switch {
	case dir == "":
		return workDir(), nil
	case err != nil && strings.Contains(dir, "${"):
		// A window with no folder open has nothing to put there, and still needs its servers.
		a.warnf("--dir is ignored, since the editor has not filled in %s", dir)
		return workDir(), nil
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the directory %q does not exist", dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%q is not a directory", dir)
	}
	return filepath.Abs(dir)
}

// noteVersion points out a gateway that an upgrade has left running.
func (a *app) noteVersion(info control.Info) {
	switch {
	case info.Version == version():
	case info.Kind == control.Run: // A plain stop leaves it alone.
		a.warnf("the %s is hermes-mcp %s, and this is %s. Restart its editor to replace it.", info.Describe(), info.Version, version())
	default:
		a.warnf("the running gateway (pid %d) is hermes-mcp %s, and this is %s. Run `hermes-mcp stop` to replace it.", info.PID, info.Version, version())
	}
}
