package main

import (
	"fmt"
	"slices"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

func (a *app) logoutCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "logout SERVER | --all",
		Short:             "Delete a server's OAuth tokens, which Hermes shares",
		Args:              oneServerOrAll(&all),
		ValidArgsFunction: a.completeServer,
	}
	cmd.Flags().BoolVar(&all, "all", false, "log out of every remote server")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		servers := slices.DeleteFunc(slices.Clone(cfg.Servers), func(s config.Server) bool { return isLocal(&s) })
		if !all {
			server, err := oneshot.Find(cfg, args[0])
			if err != nil {
				return err
			}
			if isLocal(server) {
				return noLogin(server)
			}
			servers = []config.Server{*server}
		}
		status := exit.OK
		for _, server := range servers {
			if err := deleteLogin(cfg, server); err != nil {
				status = exit.Combine(status, a.report(fmt.Errorf("server %q: %w", server.Name, err)))
			} else {
				a.stdout.Printf("Logged out of %s.\n", printable.Line(server.Name))
			}
		}
		return exit.With(status)
	}
	return cmd
}

// deleteLogin starts no supervisor, which would use the tokens once more. It works
// on an entry that is disabled too.
func deleteLogin(cfg *config.Config, server config.Server) error {
	server = cfg.Resolve(server)
	return oauth.New(&server, cfg.Home, zerolog.Nop()).Logout()
}
