//go:build unix

package cluster

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

// Two nodes on loopback run the guide's commands. Only one of them owns the server,
// so the other's call needs the certificate to work in both directions.
func TestTheGuidesCommands(t *testing.T) {
	t.Parallel()
	const token = "the-token-of-both-nodes"
	testenv.Program(t, "openssl")
	etcd, dir := startEtcd(t), t.TempDir()
	guide := string(must(os.ReadFile(filepath.Join(testenv.Root(t), "docs", "guide", "team.md"))))
	block := regexp.MustCompile("(?s)```sh\n(key=.*?)```").FindStringSubmatch(guide)[1]
	block = regexp.MustCompile(`http://\S+`).ReplaceAllLiteralString(block, etcd.wire().url)
	block = regexp.MustCompile(`10\.0\.0\.1:\d+`).ReplaceAllLiteralString(block, "127.0.0.1:0")
	block = strings.NewReplacer("10.0.0.1", "127.0.0.1", "=... ", "="+token+" exec ").Replace(block)
	certify, serve, _ := strings.Cut(block, "\n\n")

	shell := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(command(t))+":"+os.Getenv("PATH"),
			"HERMES_HOME="+t.TempDir(), "HERMES_MCP_CONFIG="+filepath.Join(dir, "config.json"))
		return cmd
	}
	if out, err := shell(certify).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	server := must(faults.Script{Tools: []string{"echo"}}.Command())
	write(t, filepath.Join(dir, "config.json"), must(json.Marshal(map[string]any{
		"mcp_servers": map[string]any{"s": map[string]any{"command": server.Path, "args": server.Args, "env": server.Env}},
	})))

	for _, name := range []string{"a", "b"} {
		node := start(t, shell(strings.Replace(serve, "--node a", "--node "+name, 1)))
		defer func() {
			node.signal(syscall.SIGTERM)
			<-node.exited
		}()
		eventually(t, "node "+name+" has the server's tool", func() bool {
			if node.gone() {
				t.Fatalf("node %s ended:\n%s", name, node.output())
			}
			url := servingAt.FindString(node.output())
			if url == "" {
				return false
			}
			req := must(http.NewRequest(http.MethodPost, url, strings.NewReader(
				`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"s__echo","arguments":{"text":"it came back"}}}`)))
			req.Host, req.Close = "mcp.example.com", true
			req.Header.Set("Authorization", "Bearer "+token)
			req.Header.Set("Content-Type", "application/json")
			resp := must(http.DefaultClient.Do(req)) //nolint:bodyclose // The linter cannot see through must.
			defer resp.Body.Close()
			return strings.Contains(string(must(io.ReadAll(resp.Body))), "it came back")
		})
	}
}
