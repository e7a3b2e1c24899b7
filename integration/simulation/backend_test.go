package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// In one startWindow, a server may use its burst, its paced restarts and its
// retries. A protocol fallback doubles each.
const (
	startWindow     = 10 * time.Second
	startsPerWindow = 2 * (5 + 10 + 10)
)

// A backend is one faulty server, and the in-memory ways to reach it.
type backend struct {
	world     *world
	name      string
	transport config.Transport
	share     config.Share
	timeout   time.Duration
	replicas  int
	overlap   config.Switch
	scope     config.BreakerScope
	server    *faults.Server
	// audited is how much of the server's ledger has been checked.
	audited int
	// outages counts the reasons for which it cannot be reached.
	outages atomic.Int32

	web      *http.Server
	incoming listener

	mu sync.Mutex
	// open and starts are by what tells one process from another.
	open   map[string]int
	starts map[string][]time.Time
}

func newBackend(w *world, name string) *backend {
	b := &backend{
		world: w, name: name,
		transport: pick(w, config.Stdio, config.Stdio, config.Stdio, config.HTTP, config.HTTP, config.SSE),
		share:     pick(w, config.ShareAll, config.ShareAll, config.ShareAll, config.ShareClient, config.ShareProject),
		timeout:   pick(w, 10*time.Second, time.Minute, 5*time.Minute),
		replicas:  pick(w, 1, 1, 1, 3), overlap: pick(w, config.No, config.No, config.Yes), scope: pick(w, config.BreakerPerTool, config.BreakerPerTool, config.BreakerPerServer),
		open: map[string]int{}, starts: map[string][]time.Time{},
		incoming: listener{conns: make(chan net.Conn), closed: make(chan struct{})},
	}
	script := faults.Script{
		Seed: w.seed, JSONReplies: w.chance(2), Revisions: []string{pick(w, "2025-03-26", "2025-11-25", "2026-07-28")},
		Tools: []string{"echo", "effect", "peek", "sleep", "fail", "die", "wedge", "grow", "touch", "ask"},
	}
	if b.transport == config.SSE {
		script.Revisions = []string{"2024-11-05"}
	}
	if b.transport != config.Stdio && b.share == config.ShareProject {
		b.share = config.ShareAll
	}
	var err error
	if b.server, err = faults.New(script); err != nil {
		w.t.Fatal(err)
	}
	b.web = &http.Server{Handler: b.server, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = b.web.Serve(b.incoming) }() // It ends when the listener is closed.
	w.note("%s: %s %s, share %q, timeout %v, gateway %v, replicas %d, overlap %v, breaker per %s",
		name, b.transport, script.Revisions[0], b.share, b.timeout, w.gateway, b.replicas, b.overlap.Or(false), b.scope)
	return b
}

func (b *backend) close() {
	b.server.Close()
	_ = b.web.Close()
}

// newEntry returns one of two identities, with whatever a profile may vary.
func (b *backend) newEntry(profile string) config.Server {
	w := b.world
	s := config.Server{
		Name: b.name, Source: profile + ".toml", Share: b.share, Parallel: w.chance(2), Untrusted: w.chance(6), Disabled: w.chance(20),
		Policy: config.Policy{
			Timeout: b.timeout, MaxTimeout: 2 * b.timeout, Replicas: b.replicas, Overlap: b.overlap, BreakerScope: b.scope,
			ReplaceWait:         pick[time.Duration](w, 0, config.Off),
			MaxQueuedCalls:      pick(w, 0, 0, 3, config.Off),
			MaxConcurrentCalls:  pick(w, 0, 2),
			KeepaliveInterval:   pick(w, 0, 0, 5*time.Minute),
			IdleTimeout:         pick(w, 0, 0, 0, time.Millisecond, time.Minute),
			MaxLifetime:         pick(w, 0, 0, 0, 10*time.Minute),
			InstanceIdleTimeout: pick(w, 0, time.Minute),
			CooldownInitial:     pick[time.Duration](w, 0, 0, 0, config.Off),
			ReconnectWait:       pick[time.Duration](w, 0, 0, 0, config.Off),
			BreakerThreshold:    pick(w, 0, config.Off),
		},
	}
	version := pick(w, "1", "1", "2")
	switch b.transport {
	case config.Stdio:
		s.Command, s.Args = b.name, []string{version}
	case config.SSE:
		s.URL, s.Transport = "http://"+b.name+".invalid/"+version+"/sse", config.SSE
	case config.HTTP:
		s.URL = "http://" + b.name + ".invalid/" + version + "/mcp"
	}
	return s
}

func (w *world) backend(name string) *backend {
	return w.backends[slices.IndexFunc(w.backends, func(b *backend) bool { return b.name == name })]
}

func (w *world) dialStream(ctx context.Context, s config.Server) (io.ReadWriteCloser, error) {
	// A gateway advertises less to an untrusted server, which makes it another process.
	b, process := w.backend(s.Name), fmt.Sprint(s.Args, s.Dir, w.gateway && s.Untrusted)
	if b.share == config.ShareProject {
		process += s.Source // Each profile has its own instances.
	}
	if !b.countStart(process) {
		<-ctx.Done() // A storm takes no virtual time, so it would never end.
		return nil, ctx.Err()
	}
	if b.outages.Load() > 0 {
		return nil, errors.New("it cannot be started")
	}
	return stream{b.server.Dial(), b.countOpen(process)}, nil
}

func (w *world) dialHTTP(ctx context.Context, network, address string) (net.Conn, error) {
	name, _, _ := strings.Cut(address, ".")
	b := w.backend(name)
	if !b.countStart("socket") {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if b.outages.Load() > 0 {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("connection refused")}
	}
	client, server := net.Pipe()
	select {
	case b.incoming.conns <- server:
		return socket{client, b.countOpen("socket")}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// countStart reports whether the server starts no faster than it may.
func (b *backend) countStart(process string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	recent := slices.DeleteFunc(b.starts[process], func(at time.Time) bool { return now.Sub(at) >= startWindow })
	b.starts[process] = append(recent, now)
	limit := startsPerWindow * b.replicas
	if b.transport != config.Stdio {
		limit *= 20 // All that can be counted is sockets, and a request may need its own.
	} else if b.share == config.ShareClient {
		limit *= 1 + len(clients()) // Their instances look alike.
	}
	if len(recent) >= limit {
		b.world.fail("%s started %d times in %v", b.name, len(recent)+1, startWindow)
	}
	return len(recent) < limit
}

// forgetStarts follows what gives a server a new budget: a reload, or a new client.
func (b *backend) forgetStarts() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.starts)
}

func (b *backend) countOpen(process string) (closed func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open[process]++; b.open[process] > b.replicas && b.transport == config.Stdio && !b.overlap.Or(false) && b.share != config.ShareClient {
		b.world.fail("%s %s runs %d times at once", b.name, process, b.open[process])
	}
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.open[process]--
	})
}

func (b *backend) checkAllClosed() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for process, n := range b.open {
		if n > 0 {
			b.world.fail("%s %s: %d left open after Close", b.name, process, n)
		}
	}
}

type stream struct {
	io.ReadWriteCloser
	closed func()
}

func (s stream) Close() error {
	s.closed()
	return s.ReadWriteCloser.Close()
}

type socket struct {
	net.Conn
	closed func()
}

func (s socket) Close() error {
	s.closed()
	return s.Conn.Close()
}

type listener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error {
	close(l.closed)
	return nil
}

func (listener) Addr() net.Addr { return &net.TCPAddr{} }
