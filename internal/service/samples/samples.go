// Package samples describes the built-in sample servers. Each is a child process
// that runs this program again, so the program must call [faults.Main].
package samples

import (
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// The names of the sample servers.
const (
	// Echo answers at once, and has a prompt and resources.
	Echo = "echo"
	// Worker has tools that take time, ask questions, fail and crash.
	Worker = "worker"
)

// Config returns healthy sample servers, in a Config that touches no disk.
func Config() (*config.Config, error) {
	cfg := &config.Config{}
	for _, script := range []faults.Script{
		{Name: Echo, Tools: []string{"echo", "pid", "counter"}},
		{Name: Worker, Tools: []string{"sleep", "ask", "fail", "die"}, Capabilities: `{"tools":{}}`},
	} {
		server, err := Server(script)
		if err != nil {
			return nil, err
		}
		cfg.Servers = append(cfg.Servers, server)
	}
	return cfg, nil
}

// Server returns the entry that runs a script, under the script's name.
func Server(script faults.Script) (config.Server, error) {
	cmd, err := script.Command()
	if err != nil {
		return config.Server{}, fmt.Errorf("sample server %q: %w", script.Name, err)
	}
	return config.Server{Name: script.Name, Command: cmd.Path, Args: cmd.Args, Env: cmd.Env}, nil
}
