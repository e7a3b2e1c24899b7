//go:build linux

package soak

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/prometheus/procfs"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

const maxQueuedCalls = 100

// A gateway is a process of the command: serve --http, or else the one that connect starts.
type gateway struct {
	t             *testing.T
	program, home string
	pid           int
	// url is empty for the background gateway.
	url string
}

func startGateway(t *testing.T, program string, overHTTP bool) *gateway {
	g := &gateway{t: t, program: program, home: t.TempDir()}
	g.writeConfig()
	cmd := g.command(context.Background(), "connect")
	if overHTTP {
		cmd = g.command(context.Background(), "serve", "--http", "0", "--no-auth")
	}
	stdin, err := cmd.StdinPipe()
	g.must(err)
	g.must(cmd.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		g.must(g.command(context.Background(), "stop").Run())
		g.must(cmd.Wait())
	})
	for deadline := time.Now().Add(patience); g.pid == 0 || overHTTP && g.url == ""; time.Sleep(50 * time.Millisecond) {
		out, err := g.command(t.Context(), "status", "--json").Output()
		if time.Now().After(deadline) {
			t.Fatalf("the gateway did not start: %v", err)
		}
		status := jsontest.Parse(out)
		g.pid, g.url = int(status.Get("0.pid").Int()), status.Get("0.url").Str
	}
	return g
}

// writeConfig shortens the timers that would keep a hostile client idle, and the timeout, so
// that a starved call fails. The budgets of memory keep their defaults.
func (g *gateway) writeConfig() {
	type object = map[string]any
	entries := object{}
	for _, s := range servers() {
		cmd, err := faults.Script{Revisions: []string{s.revision}, NoMemory: true}.Command()
		g.must(err)
		entries[s.name] = object{
			"command": cmd.Path, "args": cmd.Args, "env": cmd.Env, "supports_parallel_tool_calls": s.parallel, "replicas": s.replicas,
			"timeout": 30, "max_queued_calls": maxQueuedCalls, "breaker": object{"cooldown": 5}, "elicitation": object{"timeout": 10},
		}
	}
	text, err := json.Marshal(object{"mcp_servers": entries}) // JSON is YAML too.
	g.must(err)
	g.must(os.WriteFile(filepath.Join(g.home, "config.yaml"), text, 0o600))
}

func (g *gateway) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *gateway) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, g.program, args...)
	cmd.Env = []string{"HOME=" + g.home, "HERMES_HOME=" + g.home}
	return cmd
}

// peakMiB fails the test if the process is gone, as connect would hide by starting another.
func (g *gateway) peakMiB() int {
	process, err := procfs.NewProc(g.pid)
	g.must(err)
	status, err := process.NewStatus()
	g.must(err)
	return int(status.VmHWM >> 20)
}

// A client is the official SDK's, on a connection that can stop reading.
type client struct {
	session *mcp.ClientSession
	stalled atomic.Bool
	// ctx ends when it hangs up.
	ctx    context.Context
	hangUp func()
	http   http.Transport
}

func (g *gateway) connect(server, revision string, opts *mcp.ClientOptions) (*client, error) {
	ctx, cancel := context.WithCancel(context.Background())
	c, cmd := &client{ctx: ctx}, g.command(ctx, "connect", server)
	c.hangUp = func() {
		cancel()
		if c.session != nil {
			_ = c.session.Close()
		}
		c.http.CloseIdleConnections()
		_ = cmd.Wait() // It was killed, or never started.
	}
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: g.url + "/" + server, HTTPClient: &http.Client{Transport: c}}
	var err error
	if g.url == "" {
		transport, err = c.overStdio(cmd)
	}
	if err == nil {
		// Without a session, its name is all that tells it from the others.
		sdk := mcp.NewClient(&mcp.Implementation{Name: rand.Text(), Version: "1"}, opts)
		c.session, err = sdk.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	}
	if err != nil {
		c.hangUp()
	}
	return c, err
}

func (c *client) overStdio(cmd *exec.Cmd) (mcp.Transport, error) {
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	return &mcp.IOTransport{Reader: stallable{stdout, c}, Writer: stdin}, cmp.Or(inErr, outErr, cmd.Start())
}

// RoundTrip implements [http.RoundTripper].
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.http.RoundTrip(req)
	if err == nil {
		resp.Body = stallable{resp.Body, c}
	}
	return resp, err
}

type stallable struct {
	io.ReadCloser
	client *client
}

func (s stallable) Read(buf []byte) (int, error) {
	if s.client.stalled.Load() {
		<-s.client.ctx.Done()
		return 0, io.ErrClosedPipe
	}
	return s.ReadCloser.Read(buf)
}

// call returns a result's text, as an error if the result is one.
func (c *client) call(ctx context.Context, tool, args string) (string, error) {
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)}
	params.SetProgressToken(rand.Text())
	result, err := c.session.CallTool(ctx, params)
	if err != nil {
		return "", err
	}
	var text string
	if len(result.Content) > 0 {
		if block, ok := result.Content[0].(*mcp.TextContent); ok {
			text = block.Text
		}
	}
	if result.IsError {
		return "", errors.New(text)
	}
	return text, nil
}
