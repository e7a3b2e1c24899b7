//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	token = "a-token-for-the-benchmarks-only"
	// lightTools is how many tools light.sh has of its own.
	lightTools = 3
)

// scripted returns the entry of a server from package faults. It has one revision,
// so that every client gives it the same work.
func scripted(b *testing.B, name string, misbehaviour ...faults.Fault) config.Server {
	c, err := faults.Script{Revisions: []string{revision}, Faults: misbehaviour}.Command()
	check(b, err)
	return config.Server{Name: name, Command: c.Path, Args: c.Args}
}

// light returns the entries of shell servers named s0, s1 and so on, with that many tools each.
func light(b *testing.B, servers, tools int) []config.Server {
	script, err := filepath.Abs("testdata/light.sh")
	check(b, err)
	args := []string{script}
	if tools > lightTools {
		var more []byte
		for i := range tools - lightTools {
			more = fmt.Appendf(more, `,{"name":"tool%d","description":%q,"inputSchema":{"type":"object","properties":`+
				`{"path":{"type":"string"},"limit":{"type":"integer"}},"required":["path"]}}`, i, strings.Repeat("Does a thing. ", 10))
		}
		args = append(args, filepath.Join(b.TempDir(), "tools"))
		check(b, os.WriteFile(args[1], more, 0o600))
	}
	entries := make([]config.Server, servers)
	for i := range entries {
		entries[i] = config.Server{Name: fmt.Sprint("s", i), Command: "/bin/sh", Args: args}
	}
	return entries
}

// supervise returns a System in this process, once its servers are ready.
func supervise(b *testing.B, servers ...config.Server) *actors.System {
	sys, err := actors.Start(b.Context(), &config.Config{Servers: servers}, actors.Options{StateDir: b.TempDir()})
	check(b, err)
	b.Cleanup(func() { check(b, sys.Close()) })
	check(b, sys.WaitReady(b.Context()))
	for _, s := range sys.Status() {
		if s.State != messages.Ready {
			b.Fatalf("%s is %s: %s", s.Server, s.State, s.Error)
		}
	}
	return sys
}

// A home is a directory with a config, in which the command can run.
type home struct {
	b            *testing.B
	dir, program string
}

func newHome(b *testing.B, servers ...config.Server) home {
	type entry struct {
		Command string   `toml:"command"`
		Args    []string `toml:"args"`
	}
	entries := map[string]entry{}
	for _, s := range servers {
		entries[s.Name] = entry{s.Command, s.Args}
	}
	text, err := toml.Marshal(map[string]map[string]entry{"mcp_servers": entries})
	check(b, err)
	h := home{b, b.TempDir(), hermes(b)}
	check(b, os.WriteFile(filepath.Join(h.dir, "mcp.toml"), text, 0o600))
	return h
}

// with returns the home with another build of the command.
func (h home) with(program string) home {
	h.program = program
	return h
}

func (h home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(h.program, args...)
	cmd.Env = []string{"HOME=" + h.dir, "HERMES_HOME=" + h.dir, "PATH=" + os.Getenv("PATH"), "HERMES_MCP_TOKEN=" + token}
	return cmd
}
