package proc

import (
	"maps"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/installed"
)

// followUpgrades returns a copy of an entry whose command, arguments and PATH name the versions
// that are installed now. It is done at each start, since an upgrade can come while we run.
func followUpgrades(s *config.Server, parent []string) *config.Server {
	lookup := Command{Env: parent}.Getenv
	now := *s
	now.Command, now.Args, now.Env = installed.Current(s.Command, lookup), slices.Clone(s.Args), maps.Clone(s.Env)
	for i, arg := range s.Args {
		now.Args[i] = installed.Current(arg, lookup)
	}
	for name, value := range s.Env {
		if envKey(name, onWindows) == "PATH" {
			now.Env[name] = installed.CurrentList(value, lookup)
		}
	}
	return &now
}
