package tsclient_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

const token = "tsclient-0123456789abcdef"

func TestTypeScriptClient(t *testing.T) {
	node, modules := testenv.Node(t, 20), testenv.NodeModules(t)
	program := filepath.Join(t.TempDir(), "hermes-mcp.exe")
	run(t, exec.CommandContext(t.Context(), testenv.Program(t, "go"), "build", "-o", program, "../../cmd/hermes-mcp"))

	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			home, files := t.TempDir(), t.TempDir()
			writeConfig(t, home, files)
			env := append(os.Environ(), "HERMES_HOME="+home, "HERMES_MCP_CONFIG=", "HERMES_MCP_TOKEN="+token)
			target := program
			if transport == "http" {
				target = serve(t, program, env)
			}
			client := exec.CommandContext(t.Context(), node, "testdata/client.mjs", modules, transport, target, files)
			client.Env = env
			run(t, client)
		})
	}
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func writeConfig(t *testing.T, home, files string) {
	t.Helper()
	type object = map[string]any
	config, err := json.Marshal(object{
		"mcp": object{"gateway": object{"startup_wait": 120}}, // for a loaded machine
		"mcp_servers": object{
			"everything": object{"command": testenv.NPMBin(t, "mcp-server-everything")},
			"files":      object{"command": testenv.NPMBin(t, "mcp-server-filesystem"), "args": []string{files}},
			"memory": object{
				"command": testenv.NPMBin(t, "mcp-server-memory"),
				"env":     object{"MEMORY_FILE_PATH": filepath.Join(home, "memory.jsonl")},
			},
		},
	})
	if err == nil {
		err = os.WriteFile(filepath.Join(home, "config.yaml"), config, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// serve starts the gateway on a free port, and returns the URL that it prints.
func serve(t *testing.T, program string, env []string) string {
	t.Helper()
	cmd := exec.Command(program, "serve", "--http", "127.0.0.1:0")
	cmd.Env = env
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait()
	})
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if url := address.FindString(lines.Text()); url != "" {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return url
		}
		t.Log(lines.Text())
	}
	t.Fatal("the gateway ended without listening")
	return ""
}
