package exercise

import (
	"context"
	"encoding/json"
	"net/url"
	"os"
	"strconv"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/inspect"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A client is one start of a local server, or one session with a remote one.
type client struct {
	session *oneshot.Session
	conn    *transports.Conn
	// child is nil for a remote server.
	child *proc.Child
	// processes has no roots unless the server is on this machine.
	processes usage.Watcher
	// gotExtreme says that it was sent arguments that are larger than it need support.
	gotExtreme bool

	// The tree's goroutines write these, and conn and child before connect returns.
	mu      sync.Mutex
	faults  []fault
	replied map[string]bool
}

// A fault is a warning of the supervisor, or the like of one.
type fault struct{ text, advice string }

func connect(ctx context.Context, t *oneshot.Target, opts oneshot.Options) (*client, error) {
	c := &client{replied: map[string]bool{}}
	opts.Progress = func(string) {}
	opts.Inspect = inspect.Hooks{Connected: c.connected, Received: c.received, Warned: c.warned, LeaderFirst: true}
	session, err := oneshot.Start(ctx, t, opts)
	if err != nil {
		return nil, err
	}
	c.session, err = session, session.Wait(ctx)
	c.mu.Lock()
	connected := c.conn != nil
	c.mu.Unlock()
	if err == nil && !connected {
		err = session.Failure(t.Servers[0])
	}
	if err != nil {
		session.End()
		return nil, err
	}
	if c.child != nil {
		c.processes.Roots = []int{c.child.PID()}
	} else if u, err := url.Parse(t.Config.Resolve(*t.Servers[0]).URL); err == nil && httpclient.IsLoopback(u.Hostname()) {
		port, _ := strconv.ParseUint(u.Port(), 10, 16) // With none it is behind a proxy, and nothing listens on 0.
		c.processes.Roots = usage.Listeners(port)
	}
	return c, nil
}

func (c *client) connected(conn *transports.Conn, child *proc.Child) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil {
		c.conn, c.child = conn, child
	}
}

func (c *client) warned(_, text, mend string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The tree does not know of our calls, and so takes every question for a stray one.
	if mend != advice.StrayQuestion {
		c.faults = append(c.faults, fault{text, mend})
	}
}

// received looks for what the connection puts up with in silence.
func (c *client) received(message json.RawMessage) {
	m, _ := jsonrpc.Scan(message)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil { // A handshake may be tried in several ways, with the same ids.
		return
	}
	found, bad := checkEnvelope(m)
	// A stream that is resumed over HTTP may repeat itself.
	if !bad && m.Method == "" && !jsonrpc.IsNull(m.ID) && c.child != nil {
		found, bad = fault{"the server replied twice to one request", "Reply once to each request."}, c.replied[string(m.ID)]
		c.replied[string(m.ID)] = true
	}
	if bad && (len(c.faults) == 0 || c.faults[len(c.faults)-1] != found) {
		c.faults = append(c.faults, found)
	}
}

// takeFaults returns those since it was last called.
func (c *client) takeFaults() []fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.faults
	c.faults = nil
	return taken
}

func (c *client) stderr() []string {
	if c.child == nil {
		return nil
	}
	return c.child.Stderr()
}

// measure reports false if the server's processes cannot be seen.
func (c *client) measure() (usage.Sample, bool) {
	if len(c.processes.Roots) == 0 {
		return usage.Sample{}, false
	}
	return c.processes.Sample()
}

// kill does not wait for a server that may be stuck to take the hint.
func (c *client) kill() {
	if c.child != nil && c.conn.Err() == nil {
		if process, err := os.FindProcess(c.child.PID()); err == nil {
			_ = process.Kill() // It may just have exited.
			_ = process.Release()
		}
	}
	c.session.End()
}
