//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

// anyLoopbackPort makes a Node server listen on a free loopback port, and print it.
const anyLoopbackPort = `
const {Server} = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log("port " + this.address().port));
};`

// everything starts server-everything on an HTTP transport, and returns its origin.
func everything(t *testing.T, transport string) string {
	t.Helper()
	preload := filepath.Join(t.TempDir(), "listen.cjs")
	writeFile(t, preload, anyLoopbackPort)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "--require", preload, testenv.NPMBin(t, "mcp-server-everything"), transport)
	out := &buffer{}
	cmd.Stdout = out
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	announcement := regexp.MustCompile(`(?m)^port (\d+)\n`)
	eventually(t, "server-everything to listen", func() bool { return announcement.MatchString(out.String()) })
	return "http://127.0.0.1:" + announcement.FindStringSubmatch(out.String())[1]
}

// hermes starts a System from a Hermes config.yaml that has this one entry.
func hermes(t *testing.T, opts actors.Options, entry string, values ...any) *host {
	t.Helper()
	home := t.TempDir()
	writeFile(t, filepath.Join(home, "config.yaml"),
		"model:\n  default: some-model\nterminal:\n  backend: local\nmcp_servers:\n  s:\n    "+
			strings.ReplaceAll(fmt.Sprintf(entry, values...), "\n", "\n    "))
	cfg := load(t, home)
	equal(t, "warnings", fmt.Sprint(cfg.Warnings), "[]")
	return launch(t, cfg, opts).ready()
}

func TestServerEverything(t *testing.T) {
	t.Parallel()
	for transport, entry := range map[string]func(*testing.T) string{
		"stdio": func(t *testing.T) string {
			return fmt.Sprintf("command: %q\nargs: [stdio]", testenv.NPMBin(t, "mcp-server-everything"))
		},
		"http": func(t *testing.T) string { return "url: " + everything(t, "streamableHttp") + "/mcp" },
		"sse":  func(t *testing.T) string { return "url: " + everything(t, "sse") + "/sse\ntransport: sse" },
	} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			opts := sampler(describeRequest)
			opts.Elicit = func(context.Context, string, *mcp.ElicitParams) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
			}
			h := hermes(t, opts, "%s", entry(t))
			equal(t, "the transport", h.status("s").Transport, transport)
			contains(t, h.call("s", "echo", `{"message":"héllo"}`), "héllo")
			contains(t, h.call("s", "get_sum", `{"a":2,"b":40}`), "42")

			steps := 0
			_, err := h.Call(h.ctx, "mcp__s__trigger_long_running_operation", json.RawMessage(`{"duration":0.1,"steps":3}`), func(messages.Progress) { steps++ })
			must(t, err)
			equal(t, "progress", steps, 3)

			res, err := h.try("s", "get_tiny_image", `{}`)
			contains(t, model.Renderer{MediaDir: t.TempDir()}.Render(h.Catalog(), res, err), "MEDIA:", ".png")
			contains(t, h.call("s", "get_prompt", `{"name":"args-prompt","arguments":{"city":"Oslo"}}`), "Oslo")
			res, err = h.Do(h.ctx, messages.Request{Method: messages.ReadResource, Server: "s", Name: h.Catalog().Resources[0].URI})
			must(t, err)
			equal(t, "the resource is empty", res.Text() == "", false)

			// It adds these tools after the handshake, when it knows what we can answer.
			eventually(t, "the tools that ask", func() bool {
				return h.offers("s", "trigger-sampling-request") && h.offers("s", "trigger-elicitation-request")
			})
			contains(t, h.call("s", "trigger_sampling_request", `{"prompt":"hi","maxTokens":99999}`), "tokens 4096")
			contains(t, h.call("s", "trigger_elicitation_request", `{}`), "Ada")

			must(t, h.Restart(h.ctx, "s"))
			contains(t, h.call("s", "echo", `{"message":"again"}`), "again")
			equal(t, "restarts", h.status("s").Restarts, 1)
		})
	}
}

func TestServerFilesystemTakesItsDirectoriesFromRoots(t *testing.T) {
	t.Parallel()
	root, other := filepath.Join(t.TempDir(), "my notes"), t.TempDir()
	writeFile(t, filepath.Join(root, "a.txt"), "inside")
	writeFile(t, filepath.Join(other, "b.txt"), "outside")
	h := hermes(t, actors.Options{}, "command: %q\nroots: [%q]\ntools:\n  exclude: [\"write_*\"]", testenv.NPMBin(t, "mcp-server-filesystem"), root)
	eventually(t, "the server to take the roots", func() bool { return strings.Contains(h.call("s", "list_allowed_directories", `{}`), "my notes") })

	equal(t, "a file in the root", h.call("s", "read_text_file", encode(map[string]string{"path": filepath.Join(root, "a.txt")})), "inside")
	res, err := h.try("s", "read_text_file", encode(map[string]string{"path": filepath.Join(other, "b.txt")}))
	must(t, err)
	equal(t, "a file elsewhere is refused", res.IsError, true)
	h.fails(messages.UnknownName, "s", "write_file", `{}`)
}

func TestServerMemorySurvivesAKill(t *testing.T) {
	t.Parallel()
	h := hermes(t, actors.Options{}, "command: %q\nenv:\n  MEMORY_FILE_PATH: %q", testenv.NPMBin(t, "mcp-server-memory"), filepath.Join(t.TempDir(), "memory.jsonl"))
	h.call("s", "create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":["wrote a program"]}]}`)
	must(t, syscall.Kill(h.status("s").PID, syscall.SIGKILL))
	eventually(t, "a restart that no call asked for", func() bool { return h.status("s").Restarts == 1 })
	contains(t, h.call("s", "read_graph", `{}`), "wrote a program")
}

func TestAnAppServesItsViewAndItsOwnToolBesideAnotherServer(t *testing.T) {
	t.Parallel()
	h := startWith(t, actors.Options{Gateway: true},
		config.Server{Name: "monitor", Command: testenv.NPMBin(t, "mcp-system-monitor-server"), Args: []string{"--stdio"}},
		config.Server{Name: "memory", Command: testenv.NPMBin(t, "mcp-server-memory")})
	gw := gateway.New(h.sys, gateway.Options{})
	defer func() { must(t, gw.Shutdown(h.ctx)) }()
	connect := func(extensions map[string]any) (*mcp.ClientSession, map[string]*mcp.Tool) {
		near, far := net.Pipe()
		go func() { _ = gw.ServeStream(h.ctx, far, far, gateway.Scope{}) }()
		client := mcp.NewClient(&mcp.Implementation{Name: "host"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{Extensions: extensions}})
		session, err := client.Connect(h.ctx, &mcp.IOTransport{Reader: near, Writer: near}, nil)
		must(t, err)
		t.Cleanup(func() { _ = session.Close() })
		tools := map[string]*mcp.Tool{}
		for tool, err := range session.Tools(h.ctx, nil) {
			must(t, err)
			tools[tool.Name] = tool
		}
		return session, tools
	}

	host, tools := connect(map[string]any{"io.modelcontextprotocol/ui": map[string]any{"mimeTypes": []string{"text/html;profile=mcp-app"}}})
	names := strings.Join(slices.Sorted(maps.Keys(tools)), " ")
	contains(t, names, "memory__read_graph", "monitor__get_system_info", " poll-system-stats")
	uri := jsontest.Get(encode(tools["monitor__get_system_info"]), "_meta.ui.resourceUri").Str
	view, err := host.ReadResource(h.ctx, &mcp.ReadResourceParams{URI: uri})
	must(t, err)
	equal(t, "the view's type", view.Contents[0].MIMEType, "text/html;profile=mcp-app")
	equal(t, "the view names its tool", strings.Contains(view.Contents[0].Text, "poll-system-stats"), true)
	stats, err := host.CallTool(h.ctx, &mcp.CallToolParams{Name: "poll-system-stats"})
	must(t, err)
	contains(t, encode(stats.StructuredContent), "cpu", "memory")

	_, tools = connect(nil)
	equal(t, "the tools of a client without Apps", strings.Join(slices.Sorted(maps.Keys(tools)), " "), strings.Replace(names, " poll-system-stats", "", 1))
}
