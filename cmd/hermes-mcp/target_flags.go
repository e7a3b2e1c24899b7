package main

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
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

func (f *targetFlags) command(argv []string) (*target, error) {
	if f.headers != nil || f.transport.value != "" && f.transport.value != string(config.Stdio) {
		return nil, usagef("--header and --transport go with a URL, not with a COMMAND")
	}
	name := filepath.Base(argv[0])
	s := config.Server{Name: cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), "server"), Command: argv[0], Args: argv[1:], Env: map[string]string{}}
	for _, word := range f.env {
		switch name, value, given, err := variable(word); {
		case err != nil:
			return nil, usagef("%w", err)
		case given:
			s.Env[name] = value
		default:
			s.PassEnv = append(s.PassEnv, name)
		}
	}
	return unlisted(s), nil
}

func (f *targetFlags) remote(address string) (*target, error) {
	if f.env != nil || f.transport.value == string(config.Stdio) {
		return nil, usagef("--env and --transport stdio go with a COMMAND, not with a URL")
	}
	s := config.Server{Name: "server", URL: address, Headers: map[string]string{}}
	if u, err := url.Parse(address); err == nil && u.Hostname() != "" {
		s.Name = u.Hostname()
	}
	if f.transport.value == string(config.SSE) {
		s.Transport = config.SSE
	}
	for _, word := range f.headers {
		name, value, err := header(word)
		if err != nil {
			return nil, usagef("%w", err)
		}
		s.Headers[name] = value
	}
	return unlisted(s), nil
}

// unlisted returns a target that reads no config and keeps no state.
func unlisted(s config.Server) *target {
	cfg := &config.Config{Servers: []config.Server{s}}
	return &target{config: cfg, servers: []*config.Server{&cfg.Servers[0]}, unlisted: true}
}
