package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A directory is what a node knows of where servers are.
//
// etcd says who the nodes are, but calls are routed by what each node says that it
// serves. So a node that is cut off from etcd still finds every server, and a
// wrong route costs nothing, since only the owner's fence lets a call through.
type directory struct {
	node *Node
	// problemLog bounds the log of a cause whose wording keeps changing.
	problemLog zerolog.Logger

	mu         sync.RWMutex
	changed    chan struct{}
	inv        *inventory
	assessment assessment
	// view is the last that etcd gave. It is stale from a new lease until the next.
	view  *view
	stale bool
	// problem is why the node is no member, or empty.
	problem string
	// running servers have actors here, and serving ones take calls. Both hold
	// the revisions of our claims.
	running, serving map[string]int64
	peers            map[string]*peer
	// offers outlive their owners, so that a move changes no list.
	offers map[backend.Key]backend.Offer
	// offered is closed when the tree has been sent newer offers.
	offered chan struct{}
}

// A peer is another node. The directory's lock guards all but its name, address and client.
type peer struct {
	name, address string
	client        *remote.Client
	drop          context.CancelFunc
	// problem is why we are not connected to it, or empty.
	problem string
	claims  map[string]int64
	offers  map[backend.Key]backend.Offer
	status  map[backend.Key][]messages.Status
	digests map[string]string
	differs []string
	// cannotStart says why, for each server that it may not get started.
	cannotStart map[string]string
}

const notYet = "no connection has been made yet"

func newDirectory(n *Node) *directory {
	return &directory{
		problemLog: n.log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}),

		node: n, changed: make(chan struct{}), offered: make(chan struct{}), inv: &inventory{}, view: &view{}, stale: true, problem: notYet,
		running: map[string]int64{}, serving: map[string]int64{}, peers: map[string]*peer{}, offers: map[backend.Key]backend.Offer{},
	}
}

// update makes a change, and wakes all who wait for one.
func (d *directory) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	d.wake()
}

// wake is for one who holds the lock.
func (d *directory) wake() {
	close(d.changed)
	d.changed = make(chan struct{})
}

// changes returns a channel that is closed at the next update.
func (d *directory) changes() <-chan struct{} {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.changed
}

func (d *directory) inventory() *inventory {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.inv
}

func (d *directory) assessed() assessment {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.assessment
}

// claims returns the revisions of our claims on the servers that take calls.
func (d *directory) claims() map[string]int64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return maps.Clone(d.serving)
}

// servers returns the part of our record that is about servers.
func (d *directory) servers() (offered []string, unfit map[string]fitness) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	v := d.view
	if d.stale {
		v = nil
	}
	return volunteer(d.node.opts.Name, d.inv.runnable, d.assessment.unfit, v), d.assessment.unfit
}

func (d *directory) setInventory(inv *inventory, a assessment) {
	d.update(func() {
		d.inv, d.assessment = inv, a
		maps.DeleteFunc(d.offers, func(k backend.Key, _ backend.Offer) bool { return inv.exclusive[k] == nil })
		for _, p := range d.peers {
			d.compare(p)
		}
		d.gather()
		d.publish()
	})
}

// current returns the view, or nil if it is stale.
func (d *directory) current() *view {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.stale {
		return nil
	}
	return d.view
}

func (d *directory) outdate() { d.update(func() { d.stale = true }) }

// setView also starts to follow the nodes that are new. One that etcd has
// forgotten is followed for as long as it answers.
func (d *directory) setView(v *view) {
	n := d.node
	d.update(func() {
		d.view, d.stale = v, false
		for name, r := range v.nodes {
			old := d.peers[name]
			if name == n.opts.Name || old != nil && old.address == r.Address {
				continue
			}
			if old != nil {
				old.drop()
			}
			ctx, drop := context.WithCancel(n.ctx)
			p := &peer{name: name, address: r.Address, client: n.clientFor(name, r.Address), drop: drop, problem: notYet}
			d.peers[name] = p
			n.tasks.Go(func() { n.follow(ctx, p) })
		}
		d.publish()
	})
}

// setProblem records whether the node is a member, and logs each change once.
func (d *directory) setProblem(err error) {
	var was, now string
	if err != nil {
		now = err.Error()
	}
	d.update(func() { was, d.problem = d.problem, now })
	switch log := d.node.log; {
	case was == now:
	case err == nil:
		log.Info().Str("node", d.node.opts.Name).Msg("joined the cluster")
	default:
		d.problemLog.Warn().Str("cause", now).Msg("not in the cluster; this node runs no exclusive server until it has joined")
	}
}

// owner returns the peer with the latest claim on a server, or nil. The caller
// holds the lock, as for the methods below.
func (d *directory) owner(server string) *peer {
	var latest *peer
	for _, p := range d.peers {
		if revision, ok := p.claims[server]; ok && (latest == nil || revision > latest.claims[server]) {
			latest = p
		}
	}
	return latest
}

// gather takes each server's offer from its owner.
func (d *directory) gather() (changed bool) {
	for k := range d.inv.exclusive {
		if p := d.owner(k.Server); p != nil {
			if offer, ok := p.offers[k]; ok && d.remember(k, offer) {
				changed = true
			}
		}
	}
	return changed
}

// remember keeps the old lists while a new owner has none, and keeps their
// pointer when they are the same.
func (d *directory) remember(k backend.Key, offer backend.Offer) (changed bool) {
	old, known := d.offers[k]
	if offer.Listing == nil && offer.Starting || offer.Listing.Equal(old.Listing) {
		offer.Listing = old.Listing
	}
	d.offers[k] = offer
	return !known || offer != old
}

// offer returns what an entry last offered, on whichever node.
func (d *directory) offer(k backend.Key) backend.Offer {
	if offer, known := d.offers[k]; known {
		return offer
	}
	lost := d.unplaceable(k)
	return backend.Offer{Starting: !lost, Parked: lost}
}

// publish sends the tree the offers of all exclusive entries.
func (d *directory) publish() {
	offers := make(map[backend.Key]backend.Offer, len(d.inv.exclusive))
	for k := range d.inv.exclusive {
		offers[k] = d.offer(k)
	}
	d.node.tree.Publish(offers)
	close(d.offered)
	d.offered = make(chan struct{})
}

// unplaceable reports whether no node can run a server, and none has in our time.
func (d *directory) unplaceable(k backend.Key) bool {
	_, seen := d.offers[k]
	_, joined := d.view.nodes[d.node.opts.Name]
	return joined && !seen && d.inv.exclusive[k] != nil && !slices.Contains(d.inv.runnable, k.Server) && !d.view.runnable(k.Server)
}

// compare notes, and logs once, how a peer's config differs from ours.
func (d *directory) compare(p *peer) {
	if p.digests == nil {
		return
	}
	was := p.differs
	p.differs = differences(d.inv.digests, p.digests)
	switch {
	case slices.Equal(was, p.differs):
	case len(p.differs) == 0:
		d.node.log.Info().Str("node", p.name).Msg("its config agrees with ours again")
	default:
		d.node.log.Warn().Str("node", p.name).Strs("servers", p.differs).Msg("its config differs from ours; a server runs as its owner's config says")
	}
}
