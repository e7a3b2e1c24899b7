package launcher

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A Step is one command of an install, with the paths that it needs.
type Step struct {
	Command     proc.Command
	Read, Write []string
	// Fetches says that it asks the user's registry, which may be at any address.
	Fetches bool
}

// A Runner runs a step to its end, and returns what it printed.
type Runner func(context.Context, Step) ([]byte, error)

// NewPrivatePlan is [NewPlan] for a server that cannot write its launcher's cache. What npx or
// uvx would fetch is installed under dir by [Plan.Install], and then runs without the launcher.
// No settings are taken from a file that is writable by the server.
func NewPrivatePlan(ctx context.Context, cmd proc.Command, client *http.Client, dir string, writable func(path string) bool) *Plan {
	plan := AsWritten(cmd, client)
	plan.writable = writable
	switch program(cmd.Path) {
	case "npx":
		return planNPX(ctx, plan, dir)
	case "uvx":
		plan.planUVX(cmd.Args, dir)
	case "uv":
		plan.planUVX(subcommand(subcommand(cmd.Args, uvOptions, "tool"), uvOptions, "run"), dir)
	}
	return plan
}

// Install runs the plan's steps, if it has any, and completes its Command.
func (p *Plan) Install(ctx context.Context, run Runner) error {
	if p.install == nil {
		return nil
	}
	cmd, err := p.install(ctx, run)
	if err == nil {
		p.Command, p.install = cmd, nil
	}
	return err
}

// versionManager matches the variables by which a version manager's shims choose.
var versionManager = lazy.Regexp(`^(ASDF|MISE|NODENV|PYENV|VOLTA)_(\w*(VERSION|DIR)|ROOT|HOME)$`)

// stepCommand returns a command that runs where the server does. Of the server's variables it gets
// the basic ones and those that keep chooses, since a step has a network that the server may lack.
func stepCommand(server proc.Command, keep func(name, value string) bool, path string, args ...string) proc.Command {
	env := proc.Environment(server.Env, &config.Server{})
	for _, entry := range server.Env {
		name, value, _ := strings.Cut(entry, "=")
		if (keep(name, value) || versionManager().MatchString(name)) && !slices.Contains(env, entry) {
			env = append(env, entry)
		}
	}
	return proc.Command{Path: path, Args: args, Env: env, Dir: server.Dir}
}

// localPath matches a path in a setting, alone or as a file URL or a requirement.
var localPath = lazy.Regexp(`(?:^|[\s"'=,@]|file:(?://)?)(\.{0,2}/[^\s"',\[]*|\.\.?$|[\w.+-]+\.(?:whl|tgz|tar\.gz|zip|txt|toml)$)`)

// pathsIn returns the files and directories that settings name.
func pathsIn(cmd proc.Command, texts ...string) (paths []string) {
	for _, text := range texts {
		found := []string{text}
		for _, m := range localPath().FindAllStringSubmatch(text, -1) {
			found = append(found, m[1])
		}
		for _, path := range found {
			if path != "" && exists(cmd.Abs(path)) {
				paths = append(paths, cmd.Abs(path))
			}
		}
	}
	return paths
}
