package integration_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

func TestNpxRunsWithNoNpmParentTheSecondTime(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it installs a package")
	}
	const name = "@modelcontextprotocol/server-memory"
	npm, cache, dir := testenv.Program(t, "npm"), t.TempDir(), t.TempDir()
	testenv.Program(t, "npx")
	view := exec.CommandContext(t.Context(), npm, "view", name, "version", "--cache", cache, "--fetch-retries=0", "--fetch-timeout=20000")
	if out, err := view.CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("the npm registry is out of reach: %v: %s", err, out))
	}
	memory := config.Server{
		Name: "memory", Command: "npx", Args: []string{"-y", name}, Dir: dir,
		PassEnv: []string{"npm_config_registry", "NPM_CONFIG_REGISTRY"},
		Env: map[string]string{
			"MEMORY_FILE_PATH": filepath.Join(dir, "memory.jsonl"), "npm_config_cache": cache,
			"npm_config_audit": "false", "npm_config_update_notifier": "false", "npm_config_ignore_scripts": "true",
		},
		Policy: config.Policy{ConnectTimeout: 2 * patience},
	}

	first := start(t, memory)
	first.call("memory", "create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":[]}]}`)
	launcher := first.status("memory").PID
	contains(t, commandLine(launcher), "npm")
	below := childrenOf(launcher)
	equal(t, "children of npm", len(below), 1)
	must(t, first.sys.Close())
	awaitGone(t, below...)

	second := start(t, memory)
	contains(t, second.call("memory", "read_graph", `{}`), "Ada")
	server := second.status("memory").PID
	contains(t, commandLine(server), "node ", cache, "mcp-server-memory")
	equal(t, "it is our own child", slices.Contains(childrenOf(os.Getpid()), server), true)
	equal(t, "its children", len(childrenOf(server)), 0)
	contains(t, advisories.about(name), "npm "+name)
}
