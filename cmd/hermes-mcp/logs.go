package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs [SERVER]",
		Short: "Show a server's stderr, or the log of the background gateway",
		Example: `  hermes-mcp logs github -f
  hermes-mcp logs -n 200`,
		Args:              optionalServer,
		ValidArgsFunction: a.completeServer,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep showing new lines")
	most := cmd.Flags().UintP("lines", "n", 50, "begin with the last `number` of lines")
	asJSON := cmd.Flags().Bool("json", false, "print each line as a JSON string")
	cmd.RunE = a.withEndpoint(func(ctx context.Context, endpoint control.Endpoint, args []string) (err error) {
		log := &logfile.Reader{Path: endpoint.Log()}
		if len(args) > 0 {
			if log.Path, err = serverLog(endpoint, args[0]); err != nil {
				return err
			}
		}
		show := func(line string) error {
			if *asJSON {
				return a.stdout.JSON(line)
			}
			a.stdout.Printf("%s\n", printable.Text(line))
			return a.stdout.Err()
		}
		lines, err := log.Next()
		if err != nil {
			return err
		}
		if len(lines) == 0 {
			a.notef("Nothing has been logged to %s yet.", log.Path)
		}
		for _, line := range lines[uint(len(lines))-min(*most, uint(len(lines))):] {
			if err := show(line); err != nil {
				return err
			}
		}
		if *follow {
			return log.Follow(ctx, show)
		}
		return nil
	})
	return cmd
}

// serverLog returns the file of a server's stderr. One that exists is shown even
// when its entry is gone or the config is broken, which is when it is wanted.
func serverLog(endpoint control.Endpoint, name string) (string, error) {
	path := filepath.Join(endpoint.Home, "hermes-mcp", "logs", store.Name(name)+".log")
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return path, err
	}
	cfg, err := config.Load(endpoint.Options()...)
	if err != nil {
		return "", exit.AsUsage(err)
	}
	server, err := oneshot.Find(cfg, name)
	if err == nil && server.Kind() != config.Stdio {
		err = exit.Usagef("server %q is remote, so it has no stderr. Run `hermes-mcp status`, or `hermes-mcp logs` for the gateway's log.", name)
	}
	return path, err
}
