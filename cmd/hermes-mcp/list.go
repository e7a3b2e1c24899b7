package main

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A listedServer is a server as `list --json` shows it.
type listedServer struct {
	Name      string           `json:"name"`
	Transport config.Transport `json:"transport"`
	Enabled   bool             `json:"enabled"`
	Source    string           `json:"source"`
	Error     string           `json:"error,omitempty"`
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "Show the configured servers, starting none",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		all := []listedServer{}
		rows := [][]terminal.Cell{terminal.Row(terminal.Faint, "NAME", "TRANSPORT", "STATUS", "TOOLS", "SOURCE", "TARGET")}
		for _, s := range cfg.Servers {
			l := listedServer{Name: s.Name, Transport: s.Kind(), Enabled: !s.Disabled, Source: s.Source}
			status := terminal.Cell{Text: "enabled", Style: terminal.Green}
			switch {
			case s.Disabled:
				status = terminal.Cell{Text: "disabled", Style: terminal.Faint}
			case s.Err != nil:
				status, l.Error = terminal.Cell{Text: "invalid", Style: terminal.Red}, redact.New(s.Secrets).String(s.Err.Error())
				a.warnf("server %q cannot be used: %s", s.Name, l.Error)
			}
			all = append(all, l)
			rows = append(rows, []terminal.Cell{
				{Text: s.Name, Style: terminal.Bold}, {Text: string(l.Transport)}, status,
				{Text: describeFilter(s.Tools)}, {Text: filepath.Base(s.Source)}, {Text: describeTarget(&s)},
			})
		}
		switch {
		case *asJSON:
			return a.stdout.JSON(all)
		case len(all) == 0:
			a.noServers(cfg)
		default:
			a.stdout.Table(rows)
		}
		return nil
	}
	return cmd
}

func describeFilter(t config.Tools) string {
	switch {
	case t.Include != nil:
		return fmt.Sprintf("%d included", len(t.Include))
	case len(t.Exclude) > 0:
		return fmt.Sprintf("%d excluded", len(t.Exclude))
	default:
		return "all"
	}
}

// describeTarget returns enough of a URL or a command to know it by, and no secret.
func describeTarget(s *config.Server) string {
	const shownArgs = 2
	r := redact.New(s.Secrets)
	if s.Kind() != config.Stdio {
		u, err := url.Parse(s.URL)
		if err != nil || u.Host == "" {
			return ""
		}
		return r.String(u.Scheme + "://" + u.Host + u.EscapedPath())
	}
	if s.Command == "" {
		return ""
	}
	words := append([]string{s.Command}, s.Args...)
	if len(s.Args) > shownArgs {
		words = append(words[:1+shownArgs], "…")
	}
	return r.String(strings.Join(words, " "))
}
