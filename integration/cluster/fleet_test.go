//go:build unix

package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
)

var built struct {
	sync.Once
	dir string
	err error
}

// command builds hermes-mcp once.
func command(t testing.TB) string {
	t.Helper()
	built.Do(func() {
		built.dir = must(os.MkdirTemp("", "hermes-mcp-cluster"))
		build := exec.Command("go", "build", "-o", built.dir, "./cmd/hermes-mcp")
		build.Dir = testenv.Root(t)
		if out, err := build.CombinedOutput(); err != nil {
			built.err = fmt.Errorf("%w\n%s", err, out)
		}
	})
	if built.err != nil {
		t.Fatal(built.err)
	}
	return filepath.Join(built.dir, "hermes-mcp")
}

// Every fleet has these servers: six that need an owner, and two that do not.
var (
	exclusive = []string{"s1", "s2", "s3", "s4", "s5", "s6"}
	unowned   = []string{"every", "remote"}
)

// A fleet is three gateway processes, their etcd, and callers that never rest.
type fleet struct {
	t      testing.TB
	binary string
	dir    string
	lease  time.Duration
	etcd   *etcd
	creds  *credentials
	nodes  map[string]*gateway
	client *http.Client

	stopLoad func()
	// lull is locked to hold up the load, between its calls.
	lull   sync.RWMutex
	serial atomic.Int64
	mu     sync.Mutex
	calls  []call
}

type gateway struct {
	*process
	name string
	wire *wire
	// url is nil while a load balancer would send it nothing.
	url atomic.Pointer[string]
}

// A call is one call of the tool "effect", as its client saw it.
type call struct {
	tag, server, node string
	began, ended      time.Time
	failure           string
}

func newFleet(t testing.TB, lease time.Duration) *fleet {
	t.Helper()
	f := &fleet{
		t: t, etcd: startEtcd(t), binary: command(t), dir: t.TempDir(), lease: lease, creds: newCredentials(t),
		nodes: map[string]*gateway{}, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}
	servers := map[string]any{"remote": map[string]any{"url": f.remoteServer(), "supports_parallel_tool_calls": true}}
	for _, name := range append([]string{"every"}, exclusive...) {
		cmd := must(faults.Script{Tools: []string{"effect", "peek", "env"}, Ledger: f.ledgerPath(name), NoMemory: true}.Command())
		entry := map[string]any{"command": cmd.Path, "args": cmd.Args, "env": cmd.Env, "pass_env": []string{"NODE"}}
		if name == "every" {
			entry["placement"] = "every"
		}
		servers[name] = entry
	}
	write(t, filepath.Join(f.dir, "config.json"), must(json.Marshal(map[string]any{"mcp_servers": servers})))
	for _, name := range []string{"a", "b", "c"} {
		f.nodes[name] = &gateway{name: name, wire: f.etcd.wire()}
		f.start(f.nodes[name])
	}
	f.awaitSpread("a", "b", "c")
	return f
}

func (f *fleet) ledgerPath(server string) string { return filepath.Join(f.dir, server+".ledger") }
func (f *fleet) ledger(server string) faults.Ledger {
	return must(faults.ReadLedger(f.ledgerPath(server)))
}

func (f *fleet) remoteServer() string {
	server := must(faults.New(faults.Script{Tools: []string{"effect"}, Ledger: f.ledgerPath("remote"), NoMemory: true}))
	l, web := loopback(), &http.Server{Handler: server}
	go func() { _ = web.Serve(l) }()
	f.t.Cleanup(func() {
		web.Close()
		server.Close()
	})
	return "http://" + l.Addr().String() + "/mcp"
}

const adminToken = "the-admin-token-of-every-node"

// admin returns the body of one of a node's pages, or why there is none.
func (f *fleet) admin(g *gateway, path string) string {
	req := must(http.NewRequestWithContext(f.t.Context(), http.MethodGet, strings.TrimSuffix(*g.url.Load(), "/mcp")+path, nil))
	req.Header.Set("Authorization", "Bearer "+adminToken)
	resp, err := f.client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

var servingAt = regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`)

func (f *fleet) start(g *gateway) {
	f.t.Helper()
	cmd := exec.Command(f.binary, "serve", "--config", filepath.Join(f.dir, "config.json"), "--http", "0", "--no-auth",
		"--cluster", g.wire.url, "--lease", f.lease.String(), "--node", g.name, "--node-listen", "127.0.0.1:0",
		"--node-ca", f.creds.certFile, "--node-cert", f.creds.certFile, "--node-key", f.creds.keyFile)
	cmd.Env = append(os.Environ(), "HERMES_HOME="+f.t.TempDir(), "HERMES_MCP_ADMIN_TOKEN="+adminToken, "NODE="+g.name)
	p := start(f.t, cmd)
	f.t.Cleanup(func() {
		// A node that stops in good order leaves nothing writing to the test's directories.
		p.signal(syscall.SIGCONT)
		p.signal(syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(patience):
			f.t.Errorf("node %s did not stop", g.name)
		}
		if f.t.Failed() {
			f.t.Logf("node %s:\n%s", g.name, p.output())
		}
	})
	var url string
	eventually(f.t, "node "+g.name+" listens", func() bool {
		url = servingAt.FindString(p.output())
		return url != "" || p.gone()
	})
	if url == "" {
		f.t.Fatalf("node %s did not start", g.name)
	}
	g.process = p
	g.url.Store(&url)
}

// errTurnedAway is what makes a load balancer try another node.
var errTurnedAway = errors.New("the node takes no requests")

// call returns a tool's text. A result that is an error is returned as one.
func (f *fleet) call(ctx context.Context, g *gateway, tool, arguments, tag string) (string, error) {
	url := g.url.Load()
	if url == nil {
		return "", errTurnedAway
	}
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{%q:%q}}}`, tool, arguments, faults.TagKey, tag)
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, *url, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	resp, err := f.client.Do(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return "", errTurnedAway
	} else if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	text := jsontest.Get(reply, "result.content.0.text")
	switch {
	case err != nil:
		return "", err
	case resp.StatusCode == http.StatusServiceUnavailable:
		return "", errTurnedAway
	case !text.Exists() || jsontest.Get(reply, "result.isError").Bool():
		return "", errors.New(string(reply))
	}
	return text.Str, nil
}

// owners asks each server, through one node, which node runs it.
func (f *fleet) owners(through string) map[string]string {
	ctx, cancel := context.WithTimeout(f.t.Context(), 5*time.Second)
	defer cancel()
	owners := map[string]string{}
	for _, server := range exclusive {
		text, _ := f.call(ctx, f.nodes[through], server+"__env", `{"name":"NODE"}`, "")
		owners[server] = strings.TrimPrefix(text, "value=")
	}
	return owners
}

// awaitSpread waits until these nodes own equal shares, and each reaches every server.
func (f *fleet) awaitSpread(nodes ...string) (owners map[string]string) {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("the servers are spread over %v", nodes), func() bool {
		owners = f.owners(nodes[0])
		return !slices.ContainsFunc(nodes, func(node string) bool {
			return len(ownedBy(owners, node)) != len(exclusive)/len(nodes) || !maps.Equal(owners, f.owners(node))
		})
	})
	return owners
}

func ownedBy(owners map[string]string, node string) []string {
	return slices.DeleteFunc(slices.Clone(exclusive), func(server string) bool { return owners[server] != node })
}

// load calls every server through every node, until stopLoad.
func (f *fleet) load() {
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	for _, g := range f.nodes {
		for _, server := range slices.Concat(exclusive, unowned) {
			callers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
					f.lull.RLock()
					f.effect(g, server)
					f.lull.RUnlock()
				}
			})
		}
	}
	f.stopLoad = func() {
		cancel()
		callers.Wait()
	}
	f.t.Cleanup(f.stopLoad)
	f.awaitTraffic()
}

func (f *fleet) effect(g *gateway, server string) {
	c := call{tag: fmt.Sprint(f.serial.Add(1)), server: server, node: g.name, began: time.Now()}
	_, err := f.call(f.t.Context(), g, server+"__effect", `{"ms":10}`, c.tag)
	if c.ended = time.Now(); errors.Is(err, errTurnedAway) {
		return
	} else if err != nil {
		c.failure = err.Error()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, c)
}

// beginSlow returns once a server is running a call that takes a second.
func (f *fleet) beginSlow(through *gateway, server string) <-chan error {
	f.t.Helper()
	tag, ended := fmt.Sprint(f.serial.Add(1)), make(chan error, 1)
	go func() {
		_, err := f.call(f.t.Context(), through, server+"__effect", `{"ms":1000}`, tag)
		ended <- err
	}()
	eventually(f.t, "the slow call is running", func() bool {
		return slices.ContainsFunc(f.ledger(server), func(e faults.Entry) bool { return e.Tag == tag })
	})
	return ended
}

func (f *fleet) callsWhere(keep func(call) bool) []call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.calls), func(c call) bool { return !keep(c) })
}

// awaitTraffic waits for new calls to succeed on every node that is in use: calls
// to these servers, or to all.
func (f *fleet) awaitTraffic(servers ...string) {
	f.t.Helper()
	if servers == nil {
		servers = slices.Concat(exclusive, unowned)
	}
	since := time.Now()
	for _, g := range f.nodes {
		for _, server := range servers {
			eventually(f.t, server+" answers through node "+g.name, func() bool {
				return g.url.Load() == nil || len(f.callsWhere(func(c call) bool {
					return c.node == g.name && c.server == server && c.failure == "" && c.began.After(since)
				})) > 0
			})
		}
	}
}

// audit stops the load, and holds the ledgers against what the clients were told.
// Only the calls that mayFail accepts may have failed.
func (f *fleet) audit(mayFail func(call) bool) {
	f.t.Helper()
	f.awaitTraffic()
	f.stopLoad()
	runs := map[string]int{}
	for _, server := range slices.Concat(exclusive, unowned) {
		var latest int
		for _, e := range f.ledger(server) {
			if e.Event == faults.Started {
				latest = e.PID
			}
			if e.Event == faults.Called {
				if runs[e.Tag]++; runs[e.Tag] > 1 && e.Tag != "" {
					f.t.Errorf("%s: call %s ran again", server, e.Tag)
				}
				if e.PID != latest && slices.Contains(exclusive, server) {
					f.t.Errorf("%s: process %d took call %s after process %d had started", server, e.PID, e.Tag, latest)
				}
			}
		}
	}
	failed := 0
	for _, c := range f.calls {
		switch n := runs[c.tag]; {
		case c.failure == "" && n == 0:
			f.t.Errorf("%+v succeeded, and never ran", c)
		case n > 0 && strings.Contains(c.failure, "Safe to retry"):
			f.t.Errorf("%+v ran, and was called safe to retry", c)
		case c.failure != "" && !mayFail(c):
			f.t.Errorf("%+v failed", c)
		case c.failure != "":
			failed++
		}
	}
	f.t.Logf("%d calls, of which %d failed", len(f.calls), failed)
}

// processes returns the last process of each of the servers.
func (f *fleet) processes(servers []string) (pids []int) {
	for _, server := range servers {
		starts := f.ledger(server).Of(faults.Started)
		pids = append(pids, starts[len(starts)-1].PID)
	}
	return pids
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }
