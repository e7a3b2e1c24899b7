package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/browser"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

var errSkipped = errors.New("the login was skipped")

type loginFlags struct {
	all, noBrowser bool
	flow           choice
}

func (a *app) loginCommand() *cobra.Command {
	f := &loginFlags{flow: choice{allowed: []string{"browser", "device"}}}
	cmd := &cobra.Command{
		Use:     "login SERVER | --all",
		Aliases: []string{"reauth"},
		Short:   "Log in to a remote server with OAuth",
		Long: `Log in to a remote server with OAuth. A supervisor that is waiting for the login
picks it up by itself.

With no browser on this machine, open the address on another and paste back the
one that it ends up at, or use --flow device.`,
		Args:              oneServerOrAll(&f.all),
		ValidArgsFunction: a.completeServer,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.login(cmd.Context(), f, args) },
	}
	cmd.Flags().BoolVar(&f.all, "all", false, "log in to each server that uses OAuth or asks for a login, in turn")
	cmd.Flags().Var(&f.flow, "flow", "use this `flow` in place of the entry's: browser or device")
	cmd.Flags().BoolVar(&f.noBrowser, "no-browser", false, "only print the address")
	return cmd
}

func isLocal(s *config.Server) bool { return s.Kind() == config.Stdio }

func noLogin(s *config.Server) error {
	return exit.Usagef("server %q runs on stdio, and has no login. Its credentials go in its env.", s.Name)
}

func (a *app) login(ctx context.Context, f *loginFlags, names []string) error {
	t, err := a.configured(names)
	if err != nil {
		return err
	}
	if !f.all && isLocal(t.Servers[0]) {
		return noLogin(t.Servers[0])
	}
	t.Servers = slices.DeleteFunc(t.Servers, isLocal)
	t.DisableLazy()
	t.DefaultConnectTimeout(oneshot.ListTimeout)
	s, err := oneshot.Start(ctx, t, a.sessionOptions())
	if err != nil {
		return err
	}
	defer s.End()

	status, tried := exit.OK, 0
	for _, server := range t.Servers {
		if f.all && server.OAuth == nil {
			// Only its answer tells whether it wants a login.
			if err := s.WaitFor(ctx, server); err != nil {
				return err
			}
			if s.StatusOf(server).Parked != messages.ParkedForLogin {
				continue
			}
		}
		tried++
		err := s.Login(ctx, server.Name, a.loginUI(server.Name, f))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		status = exit.Combine(status, a.report(err))
		if err == nil {
			a.stdout.Printf("Logged in to %s.\n", printable.Line(server.Name))
		}
	}
	if tried == 0 {
		a.notef("No server uses OAuth or asks for a login.")
	}
	return exit.With(status)
}

func (a *app) loginUI(server string, f *loginFlags) messages.Login {
	link := func(url string) string { return a.stderr.Paint(terminal.Cyan, printable.Line(url)) }
	server = printable.Line(server)
	return messages.Login{
		Flow: f.flow.value,
		Browser: func(_ context.Context, url string) error {
			a.stderr.Printf("To log in to %s, open:\n\n  %s\n\n", server, link(url))
			if !f.noBrowser && browser.Open(url) == nil {
				a.notef("It is opening in your browser.")
			}
			return nil
		},
		Paste: a.pastedRedirect,
		Device: func(_ context.Context, code messages.DeviceCode) error {
			a.stderr.Printf("To log in to %s, open %s on any device, and enter:\n\n  %s\n\n",
				server, link(code.URL), a.stderr.Paint(terminal.Bold, printable.Line(code.UserCode)))
			if code.CompleteURL != "" {
				a.stderr.Printf("Or open %s\n", link(code.CompleteURL))
			}
			within := ""
			if !code.Expires.IsZero() {
				within = fmt.Sprintf(" The code lasts %v.", time.Until(code.Expires).Round(time.Second))
			}
			a.notef("Waiting for your approval.%s", within)
			return nil
		},
	}
}

// pastedRedirect returns "" at the end of input, so that the login waits for the browser alone.
func (a *app) pastedRedirect(ctx context.Context) (string, error) {
	a.notef("Waiting for the browser. If it cannot reach this machine, paste the address that it ends up at.")
	for {
		line, err := a.prompter.Ask(ctx, "Address, or skip: ")
		switch line := strings.TrimSpace(line); {
		case err != nil:
			return "", nil
		case strings.EqualFold(line, "skip"):
			return "", errSkipped
		case line != "":
			return line, nil
		}
	}
}
