package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/process/secret"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

func (a *app) secretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Keep secrets in the system's keychain",
		Long: `Keep secrets in the system's keychain. An entry names one as ${keyring:NAME},
and gets it whenever its server starts. Each profile has its own.`,
		Example: `  hermes-mcp secret set github
  gh auth token | hermes-mcp secret set github
  hermes-mcp secret delete github`,
	}
	oneName := func(_ *cobra.Command, args []string) error {
		if len(args) != 1 { // The second may be the secret, and is not quoted.
			return errors.New("give one name; a secret's value is never an argument")
		}
		return config.SecretRef{Name: args[0]}.Check()
	}
	cmd.AddCommand(&cobra.Command{
		Use: "set NAME", Short: "Store a secret, typed unseen or read from stdin", Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error { return a.setSecret(cmd.Context(), args[0]) },
	}, &cobra.Command{
		Use: "delete NAME", Short: "Delete a secret", Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error { return a.deleteSecret(cmd.Context(), args[0]) },
	}, &cobra.Command{
		Use: "list", Short: "List the secrets' names", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			names, err := a.keychain().Names(cmd.Context())
			for _, name := range names {
				a.stdout.Printf("%s\n", printable.Line(name))
			}
			return keychainFailed(err)
		},
	})
	return cmd
}

func (a *app) keychain() secret.Keychain { return secret.Keychain{Profile: a.profile} }

func keychainFailed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the keychain: %w", err)
}

func (a *app) setSecret(ctx context.Context, name string) error {
	value, err := a.readSecret(ctx, name)
	if err != nil {
		return err
	}
	if err := a.keychain().Set(ctx, name, value); err != nil {
		return keychainFailed(err)
	}
	a.stdout.Printf("Stored it. A server gets it as %s when it next starts.\n", config.SecretRef{Name: name, Keyring: true})
	return nil
}

// readSecret takes all of a pipe, since a private key has many lines.
func (a *app) readSecret(ctx context.Context, name string) (value string, err error) {
	const maxBytes = 1 << 20
	if term.IsTerminal(int(os.Stdin.Fd())) {
		value, err = a.prompter.Secret(ctx, "Value of "+name+": ")
	} else {
		var data []byte
		data, err = terminal.ReadContext(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, maxBytes+1)) })
		value = string(data)
	}
	switch {
	case err != nil:
		return "", err
	case len(value) > maxBytes:
		return "", exit.Usagef("nothing is stored: the value is over 1 MiB")
	case strings.TrimSpace(value) == "":
		return "", exit.Usagef("nothing is stored: the value is empty")
	}
	return strings.TrimSpace(value), nil
}

func (a *app) deleteSecret(ctx context.Context, name string) error {
	switch err := a.keychain().Delete(ctx, name); {
	case errors.Is(err, secret.ErrNotFound):
		return exit.Usagef("the keychain has no secret named %q; `hermes-mcp secret list` shows those that it has", name)
	case err != nil:
		return keychainFailed(err)
	}
	a.stdout.Printf("Deleted %s. A server that is running keeps it until it restarts.\n", name)
	return nil
}
