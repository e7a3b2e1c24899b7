package main

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
)

const targetHelp = `SERVER is a name in the config, or a URL. For a server that is in no config,
leave SERVER out and end the line with: -- COMMAND [ARG...]`

// targetFlags say how to reach a server.
type targetFlags struct {
	headers, env []string
	transport    choice
	timeout      duration
}

// newTargetFlags adds the flags to a command whose first argument is a server.
func (a *app) newTargetFlags(cmd *cobra.Command) *targetFlags {
	f := &targetFlags{transport: choice{allowed: []string{"http", "sse", "stdio"}}}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "send this `'Name: value'` to a URL; repeatable")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "give a COMMAND this `NAME=value`, or our own value of NAME; repeatable")
	flags.Var(&f.transport, "transport", "reach a URL by `http` (which falls back) or by sse")
	flags.Var(&f.timeout, "timeout", "the most `time` for connecting, and again for the request")
	cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + "\n\n" + targetHelp
	cmd.ValidArgsFunction = a.completeServer
	return f
}

// target returns the servers that a command line names, and its remaining arguments.
// A line that names none means every enabled server.
func (a *app) target(cmd *cobra.Command, f *targetFlags, args []string) (t *oneshot.Target, rest []string, err error) {
	switch dash := cmd.ArgsLenAtDash(); {
	case dash >= 0:
		t, err = f.command(args[dash:])
		rest = args[:dash]
	case len(args) > 0 && strings.Contains(args[0], "://"):
		t, err = f.remote(args[0])
		rest = args[1:]
	case f.headers != nil || f.env != nil || f.transport.value != "":
		err = exit.Usagef("--header, --env and --transport go with a URL or a COMMAND; a configured server has them in its entry")
	default:
		named := min(len(args), 1)
		if t, err = a.configured(args[:named]); err == nil {
			err = t.KeepOfferedIn(workDir(), named > 0)
		}
		rest = args[named:]
	}
	if err != nil {
		return nil, nil, err
	}
	t.SetTimeout(time.Duration(f.timeout))
	return t, rest, nil
}

func (f *targetFlags) command(argv []string) (*oneshot.Target, error) {
	if f.headers != nil || f.transport.value != "" && f.transport.value != string(config.Stdio) {
		return nil, exit.Usagef("--header and --transport go with a URL, not with a COMMAND")
	}
	name := filepath.Base(argv[0])
	s := config.Server{Name: cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), "server"), Command: argv[0], Args: argv[1:], Env: map[string]string{}}
	for _, word := range f.env {
		switch name, value, given, err := parseEnv(word); {
		case err != nil:
			return nil, exit.AsUsage(err)
		case given:
			s.Env[name] = value
		default:
			s.PassEnv = append(s.PassEnv, name)
		}
	}
	return oneshot.AdHoc(s), nil
}

func (f *targetFlags) remote(address string) (*oneshot.Target, error) {
	if f.env != nil || f.transport.value == string(config.Stdio) {
		return nil, exit.Usagef("--env and --transport stdio go with a COMMAND, not with a URL")
	}
	s := config.Server{Name: "server", URL: address, Headers: map[string]string{}}
	if u, err := url.Parse(address); err == nil && u.Hostname() != "" {
		s.Name = u.Hostname()
	}
	if f.transport.value == string(config.SSE) {
		s.Transport = config.SSE
	}
	for _, word := range f.headers {
		name, value, err := parseHeader(word)
		if err != nil {
			return nil, exit.AsUsage(err)
		}
		s.Headers[name] = value
	}
	return oneshot.AdHoc(s), nil
}

// configured returns the named servers, or with no names every enabled one.
func (a *app) configured(names []string) (*oneshot.Target, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	return a.selectServers(cfg, names)
}

func (a *app) selectServers(cfg *config.Config, names []string) (*oneshot.Target, error) {
	t, err := oneshot.Select(cfg, names)
	if err == nil && len(t.Servers) == 0 {
		a.noServers(cfg)
	}
	return t, err
}

func (a *app) noServers(cfg *config.Config) {
	if len(cfg.Servers) > 0 {
		a.notef("Every server is disabled.")
		return
	}
	a.notef("No servers are configured. They go under mcp_servers in %s.", cfg.Files[0])
	if len(a.configFiles) == 0 {
		a.notef("`hermes-mcp import` takes in those of your editors, and `hermes-mcp add` adds one.")
		a.notef("Those that `hermes-mcp setup` supervises stay in your editors' configs, and `hermes-mcp status` shows them.")
	}
}

// targetStatus returns the exit status for failures among a target's servers. It
// tells their kind only if there is one server.
func targetStatus(t *oneshot.Target, status int) int {
	if len(t.Servers) > 1 {
		return min(status, exit.Failed)
	}
	return status
}
