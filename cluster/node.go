package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/slogbridge"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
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
	tree backend.Tree
	// dials says that the host stands in for the servers' commands, which need not exist.
	dials bool

	server    *http.Server
	transport *http.Transport

	// renewed is when the last successful renewal was sent. It is nil between leases.
	renewed atomic.Pointer[time.Time]

	// staying ends at Leave, and ctx at Close. left is closed when the node has
	// no servers and no lease.
	staying, ctx  context.Context
	leave, cancel context.CancelFunc
	left          chan struct{}
	tasks         task.Group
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
	n := &Node{opts: opts, times: schedule(opts.Lease), log: slogbridge.Or(opts.Slog, opts.Logger), store: store}
	n.dir = newDirectory(n)
	n.tasks.Panicked = func(p *task.PanicError) {
		n.log.Error().Bytes("stack", p.Stack).Err(p).Msg("this node leaves the cluster")
		n.leave()
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.staying, n.leave = context.WithCancel(n.ctx)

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
		Protocols: &onlyHTTP2, HTTP2: h2, TLSConfig: opts.mutualTLS(),
		ReadHeaderTimeout: n.times.unanswered(), ErrorLog: slog.NewLogLogger(zerolog.NewSlogHandler(sampled), slog.LevelWarn),
	}
	return n, nil
}

// Options returns the options of a System that is this node. It starts no
// exclusive server until the node has joined and been given one.
func (n *Node) Options(opts actors.Options) actors.Options {
	opts.Cluster, n.dials = placer{n}, opts.Dial != nil
	return opts
}

// Join makes sys, which was started with [Node.Options], part of the cluster. It
// returns at once, and the node joins, and rejoins, whenever etcd can be reached.
// Configs that are applied to sys later are picked up.
func (n *Node) Join(sys *actors.System) {
	n.sys, n.tree, n.left = sys, backend.TreeOf(sys), make(chan struct{})
	n.server.Handler = n.handler()
	assessor := &assessor{node: n, inv: n.dir.inventory(), histories: map[string]history{}}
	assessor.check(n.inventory())
	n.tasks.Go(n.runTerms)
	n.tasks.Go(assessor.run)
	n.tasks.Go(func() {
		if err := n.server.ServeTLS(n.opts.Listener, "", ""); n.ctx.Err() == nil {
			n.log.Error().Err(err).Msg("other nodes can no longer reach this one, so it leaves the cluster")
			n.leave()
		}
	})
}

// handler serves other nodes. TLS has established that they are.
func (n *Node) handler() http.Handler {
	mux := remote.NewMux(n.tree, n.tree.Budget(), func(call *backend.Call) { call.Forwarded = true })
	remote.Handle(mux, pathFeed, func(ctx context.Context, _ *struct{}, out *remote.Responder) { n.feed(ctx, out) })
	self := n.fullName(n.opts.Name)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(headerTo) != self {
			http.Error(w, "its address is now that of node "+self, http.StatusMisdirectedRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// headerTo names the node that a request is for. An address can pass to another node, even
// of another cluster, while etcd still shows the last one there.
const headerTo = "Hermes-Node"

func (n *Node) fullName(node string) string { return n.opts.Cluster + "/" + node }

func (n *Node) clientFor(name, address string) *remote.Client {
	return &remote.Client{
		Name: fmt.Sprintf("node %q", name), Transport: n.transport, Closed: n.ctx,
		URL: url.URL{Scheme: "https", Host: address}, Header: http.Header{headerTo: {n.fullName(name)}},
	}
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
	n.cancel()
	// The last answers may still be on their way out.
	last, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = n.server.Shutdown(last)
	_ = n.server.Close()
	_ = n.opts.Listener.Close() // The server has it only after Join.
	n.tasks.Wait(context.Background())
	n.transport.CloseIdleConnections()
	_ = n.store.client.Close()
}

// inventory returns the directory's, or a new one if a config has changed.
func (n *Node) inventory() *inventory {
	var configs []*config.Config
	for _, profile := range n.sys.Profiles() {
		if cfg := n.sys.Profile(profile).Config(); cfg != nil {
			configs = append(configs, cfg)
		}
	}
	if inv := n.dir.inventory(); slices.Equal(configs, inv.configs) {
		return inv
	}
	return takeInventory(configs, n.opts.Labels)
}

// startServing starts servers, and then lets calls and other nodes know.
func (n *Node) startServing(claims map[string]int64) {
	if len(claims) == 0 {
		return
	}
	d := n.dir
	d.update(func() { maps.Copy(d.running, claims) })
	n.replan()
	d.update(func() { maps.Copy(d.serving, claims) })
}

// stopServing undoes startServing, in the opposite order. What the servers offered stays listed.
func (n *Node) stopServing(servers []string) {
	if len(servers) == 0 {
		return
	}
	d := n.dir
	d.update(func() {
		for k := range d.inv.exclusive {
			if offer, here := n.tree.Offer(k); here && slices.Contains(servers, k.Server) {
				d.remember(k, offer)
			}
		}
		for _, server := range servers {
			delete(d.serving, server)
			delete(d.running, server)
		}
		d.publish()
	})
	n.replan()
}

// replan fails only when the System is closing, which stops the servers too, or
// when its root has panicked, which makes it plan afresh.
func (n *Node) replan() {
	if err := n.tree.Replan(n.ctx); err != nil {
		n.log.Debug().Err(err).Msg("placing servers")
	}
}
