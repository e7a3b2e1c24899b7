package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A target is the servers that a verb is about.
type target struct {
	config *config.Config
	// servers point into config, and are enabled.
	servers []*config.Server
	// unlisted says that the server came from the command line.
	unlisted bool
	// asGateway tells the servers that we can do all that a gateway can.
	asGateway bool
	// timeout is that of --timeout, or zero.
	timeout time.Duration
}

// target returns what a command line points at, and its remaining arguments. With
// none it is every enabled server.
func (a *app) target(cmd *cobra.Command, f *targetFlags, args []string) (t *target, rest []string, err error) {
	switch dash := cmd.ArgsLenAtDash(); {
	case dash >= 0:
		t, err = f.command(args[dash:])
		rest = args[:dash]
	case len(args) > 0 && strings.Contains(args[0], "://"):
		t, err = f.remote(args[0])
		rest = args[1:]
	case f.headers != nil || f.env != nil || f.transport.value != "":
		err = usagef("--header, --env and --transport go with a URL or a COMMAND; a configured server has them in its entry")
	default:
		named := min(len(args), 1)
		if t, err = a.configured(args[:named]); err == nil {
			err = t.keepOfferedHere(named > 0)
		}
		rest = args[named:]
	}
	if err != nil {
		return nil, nil, err
	}
	t.limit(f.timeout)
	return t, rest, nil
}

// limit applies --timeout, if it was given.
func (t *target) limit(timeout duration) {
	if t.timeout = time.Duration(timeout); t.timeout > 0 {
		for _, s := range t.servers {
			s.Policy.ConnectTimeout, s.Policy.Timeout, s.Policy.MaxTimeout = t.timeout, t.timeout, t.timeout
		}
	}
}

// configured returns the named servers, or with no names every enabled one.
func (a *app) configured(names []string) (*target, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	return a.among(cfg, names)
}

// among is configured for a config that has been read.
func (a *app) among(cfg *config.Config, names []string) (*target, error) {
	t := &target{config: cfg}
	for _, name := range names {
		s, err := findServer(cfg, name)
		if err != nil {
			return nil, err
		}
		if s.Disabled {
			return nil, usagef("server %q is disabled. Set enabled: true in %s.", name, s.Source)
		}
		t.servers = append(t.servers, s)
	}
	if len(names) > 0 {
		return t, nil
	}
	for i := range cfg.Servers {
		if !cfg.Servers[i].Disabled {
			t.servers = append(t.servers, &cfg.Servers[i])
		}
	}
	if len(t.servers) == 0 {
		a.noServers(cfg)
	}
	return t, nil
}

// keepOfferedHere drops the servers that belong to other projects than the working
// directory's. For one that was named, that is an error.
func (t *target) keepOfferedHere(named bool) error {
	dir, _ := os.Getwd() // Without one we are in no project.
	if named && !t.servers[0].OfferedIn(dir) {
		s := t.servers[0]
		return &exitError{exitUnknown, fmt.Errorf("server %q is offered only in %s; run this there, or change its projects in %s",
			s.Name, strings.Join(s.Projects, ", "), s.Source)}
	}
	t.servers = slices.DeleteFunc(t.servers, func(s *config.Server) bool { return !s.OfferedIn(dir) })
	return nil
}

// findServer returns the entry of that name, or an error with a suggestion.
func findServer(cfg *config.Config, name string) (*config.Server, error) {
	names := make([]string, len(cfg.Servers))
	for i := range cfg.Servers {
		if names[i] = cfg.Servers[i].Name; names[i] == name {
			return &cfg.Servers[i], nil
		}
	}
	next := cmp.Or(didYouMean(name, names), " Run `hermes-mcp list` to see those that are.")
	return nil, &exitError{exitUnknown, fmt.Errorf("unknown server: %q is not configured.%s", name, next)}
}

func (a *app) noServers(cfg *config.Config) {
	if len(cfg.Servers) > 0 {
		a.notef("Every server is disabled.")
		return
	}
	a.notef("No servers are configured. They go under mcp_servers in %s.", cfg.Files[0])
	if len(a.configFiles) == 0 {
		a.notef("`hermes-mcp import` takes in those of your editors, and `hermes-mcp add` adds one.")
	}
}

// afresh starts lazy servers too, so that nothing comes from the cache.
func (t *target) afresh() {
	for _, s := range t.servers {
		s.Lazy = false
	}
}

// connectWithin sets the connect timeout of the servers that were given none.
func (t *target) connectWithin(limit time.Duration) {
	for _, s := range t.servers {
		s.Policy.ConnectTimeout = cmp.Or(s.Policy.ConnectTimeout, t.config.Policy.ConnectTimeout, limit)
	}
}

// advise replaces the advice in an error that speaks of a config entry, when the
// server has none.
func (t *target) advise(err error) error {
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || !t.unlisted {
		return err
	}
	own := *e
	switch e.Kind {
	case messages.NeedsLogin:
		own.Next = "Give its credentials with --header, or add it to the config and run `hermes-mcp login`."
	case messages.InvalidConfig:
		own.Next = "Correct the command line."
	default:
		own.Next = insteadOfTesting(e.Next, t.servers[0].Kind() == config.Stdio)
	}
	return &own
}

// testAdvice starts the supervisor's advice of last resort, which is to test a server.
const testAdvice = "Run `hermes-mcp test"

// insteadOfTesting replaces that advice, for a server that has just been tested.
func insteadOfTesting(next string, local bool) string {
	if before, _, found := strings.Cut(next, testAdvice); found {
		return before + advice.Check(local)
	}
	return next
}
