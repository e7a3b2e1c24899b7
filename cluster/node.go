package cluster

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
)

// maxStreams is how many requests share one connection between two nodes.
const maxStreams = 4096

// A Node is one System's membership of a cluster.
type Node struct {
	opts  Options
	times schedule
	log   zerolog.Logger
	store *store
	dir   *directory

	sys  *actors.System
	tree placement.Tree

	server    *http.Server
	transport *http.Transport
	questions questions

	// renewed is when the last successful renewal was sent. It is nil between leases.
	renewed atomic.Pointer[time.Time]

	// staying ends at Leave, and life at Close. left is closed when the node has
	// no servers and no lease.
	staying, life context.Context
	leave, end    context.CancelFunc
	left          chan struct{}
	tasks         tasks
}

// New returns a node that has yet to join. It checks the options, and waits for nothing.
func New(opts Options) (*Node, error) {
	if err := opts.resolve(); err != nil {
		return nil, err
	}
	store, err := openStore(&opts)
	if err != nil {
		return nil, err
	}
	n := &Node{opts: opts, times: schedule(opts.Lease), log: opts.Logger, store: store}
	n.dir = newDirectory(n)
	n.life, n.end = context.WithCancel(context.Background())
	n.staying, n.leave = context.WithCancel(n.life)

	var onlyHTTP2 http.Protocols
	onlyHTTP2.SetHTTP2(true)
	h2 := &http.HTTP2Config{MaxConcurrentStreams: maxStreams, SendPingTimeout: n.times.quiet(), PingTimeout: n.times.unanswered()}
	n.transport = &http.Transport{
		Protocols: &onlyHTTP2, HTTP2: h2, TLSClientConfig: opts.mutualTLS(), DisableCompression: true,
		DialContext: (&net.Dialer{Timeout: n.times.quiet()}).DialContext, TLSHandshakeTimeout: n.times.unanswered(),
	}
	// Anyone who can reach the port can make a handshake fail.
	sampled := n.log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute})
	n.server = &http.Server{
		Protocols: &onlyHTTP2, HTTP2: h2, TLSConfig: opts.mutualTLS(), Handler: n.handler(),
		ReadHeaderTimeout: n.times.unanswered(), ErrorLog: slog.NewLogLogger(zerolog.NewSlogHandler(sampled), slog.LevelWarn),
	}
	return n, nil
}

// Options returns the options of a System that is this node. It starts no
// exclusive server until the node has joined and been given one.
func (n *Node) Options(opts actors.Options) actors.Options {
	opts.Cluster = director{n}
	return opts
}

// Join makes sys, which was started with [Node.Options], part of the cluster. It
// returns at once, and the node joins, and rejoins, whenever etcd can be reached.
// Configs that are applied to sys later are picked up.
func (n *Node) Join(sys *actors.System) {
	n.sys, n.left = sys, make(chan struct{})
	n.review()
	n.tasks.run(n.participate)
	n.tasks.run(func() {
		for {
			changed := sys.Changed()
			n.review()
			select {
			case <-changed:
			case <-n.life.Done():
				return
			}
		}
	})
	n.tasks.run(func() {
		if err := n.server.ServeTLS(n.opts.Listener, "", ""); n.life.Err() == nil {
			n.log.Error().Err(err).Msg("other nodes can no longer reach this one, so it leaves the cluster")
			n.leave()
		}
	})
}

// Leave hands each server over once its running calls have finished, or its
// drain_timeout has passed. The node goes on forwarding calls until Close.
func (n *Node) Leave() {
	n.leave()
	if n.left != nil {
		<-n.left
	}
}

// Close leaves, and ends the connections to other nodes and the calls on them.
func (n *Node) Close() {
	n.Leave()
	n.end()
	// The last answers may still be on their way out.
	last, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = n.server.Shutdown(last)
	_ = n.server.Close()
	_ = n.opts.Listener.Close() // The server has it only after Join.
	n.tasks.wait()
	n.transport.CloseIdleConnections()
	_ = n.store.client.Close()
}

// review takes a new inventory if a config has changed.
func (n *Node) review() {
	var configs []*config.Config
	for _, profile := range n.sys.Profiles() {
		if cfg := n.sys.Profile(profile).Config(); cfg != nil {
			configs = append(configs, cfg)
		}
	}
	if !slices.Equal(configs, n.dir.inventory().configs) {
		n.dir.setInventory(takeInventory(configs, n.opts.Labels))
	}
}

// take starts servers, and then lets calls and other nodes know.
func (n *Node) take(claims map[string]int64) {
	if len(claims) == 0 {
		return
	}
	d := n.dir
	d.update(func() { maps.Copy(d.running, claims) })
	n.replan()
	d.update(func() { maps.Copy(d.serving, claims) })
}

// yield undoes take, in the opposite order. What the servers offered stays listed.
func (n *Node) yield(servers []string) {
	if len(servers) == 0 {
		return
	}
	d := n.dir
	d.update(func() {
		for k := range d.inv.exclusive {
			if offer, here := n.tree.Offer(k.Profile, k.Server); here && slices.Contains(servers, k.Server) {
				d.remember(k, offer)
			}
		}
		for _, server := range servers {
			delete(d.serving, server)
			delete(d.running, server)
		}
	})
	n.replan()
}

// replan fails only when the System is closing, which stops the servers too, or
// when its root has panicked, which makes it plan afresh.
func (n *Node) replan() {
	if err := n.tree.Replan(n.life); err != nil {
		n.log.Debug().Err(err).Msg("placing servers")
	}
}

// tasks are goroutines that Close waits for. None starts once it has begun to.
type tasks struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (t *tasks) run(f func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.running.Go(f)
	}
	return !t.closed
}

func (t *tasks) wait() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.running.Wait()
}
