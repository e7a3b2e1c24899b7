package cluster

import (
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A bulletin is what has changed on a node since its last one. Each node follows
// the bulletins of every other.
type bulletin struct {
	// Claims, Digests and CannotStart are whole, or null if unchanged.
	Claims      map[string]int64  `json:"claims"`
	Digests     map[string]string `json:"digests"`
	CannotStart map[string]string `json:"cannotStart"`
	Entries     []remote.Entry    `json:"entries,omitempty"`
}

const pathFeed = "/v1/feed"

// A feedState is what one follower has been sent.
type feedState struct {
	claims      map[string]int64
	inv         *inventory
	cannotStart map[string]string
	offers      map[backend.Key]backend.Offer
	status      map[backend.Key][]messages.Status
}

// feed sends a follower our bulletins.
func (n *Node) feed(ctx context.Context, out *remote.Responder) {
	tick := time.NewTicker(statusPace)
	defer tick.Stop()
	var sent feedState
	for {
		moved, relisted := n.dir.changes(), n.sys.Changed()
		if b := n.bulletin(&sent); b.Claims != nil || b.Digests != nil || b.CannotStart != nil || b.Entries != nil {
			out.Send(b)
		}
		select {
		case <-moved:
		case <-relisted:
		case <-tick.C:
		case <-ctx.Done():
			return
		case <-n.ctx.Done():
			return
		}
	}
}

// bulletin returns what a follower has not been told, and notes that it has.
func (n *Node) bulletin(sent *feedState) bulletin {
	n.dir.mu.RLock()
	now := feedState{claims: maps.Clone(n.dir.serving), inv: n.dir.inv, cannotStart: n.dir.assessment.why, offers: map[backend.Key]backend.Offer{}}
	n.dir.mu.RUnlock()

	var b bulletin
	if sent.claims == nil || !maps.Equal(sent.claims, now.claims) {
		b.Claims = now.claims
	}
	if sent.inv != now.inv {
		b.Digests = now.inv.digests
	}
	if sent.cannotStart == nil || !maps.Equal(sent.cannotStart, now.cannotStart) {
		b.CannotStart = now.cannotStart
	}
	now.status = n.ownStatus(now.inv, now.claims)
	for k, status := range now.status {
		offer, here := n.tree.Offer(k)
		if !here {
			continue
		}
		now.offers[k] = offer
		old, known := sent.offers[k]
		if known && old == offer && reflect.DeepEqual(sent.status[k], status) {
			continue
		}
		b.Entries = append(b.Entries, remote.NewEntry(k, offer, status, !known || old.Listing != offer.Listing))
	}
	*sent = now
	return b
}

// follow reads a peer's bulletins, until it neither answers nor is known to etcd.
func (n *Node) follow(ctx context.Context, p *peer) {
	defer p.drop()
	d := n.dir
	for {
		err := n.readFeed(ctx, p)
		var was string
		var expected bool
		d.update(func() {
			r, member := d.view.nodes[p.name]
			was, expected = p.problem, r.Leaving || !member
			p.problem, p.claims, p.offers, p.status, p.cannotStart = err.Error(), nil, nil, nil, nil
			if !member && d.peers[p.name] == p {
				delete(d.peers, p.name)
				p.drop()
			}
		})
		if (was == "" || was == notYet) && !expected && ctx.Err() == nil {
			n.log.Warn().Str("node", p.name).Err(err).Msg("unreachable")
		}
		if !wait.Sleep(ctx, retryPace) {
			return
		}
	}
}

func (n *Node) readFeed(ctx context.Context, p *peer) error {
	feed, err := p.client.Post(ctx, pathFeed, struct{}{})
	if err != nil {
		return err
	}
	defer feed.Close()
	for {
		var b bulletin
		if err := feed.Next(&b); err != nil {
			return err
		}
		n.dir.receive(p, &b)
	}
}

// receive takes in a peer's bulletin.
func (d *directory) receive(p *peer, b *bulletin) {
	offers := make([]backend.Offer, len(b.Entries))
	for i := range b.Entries {
		offers[i] = b.Entries[i].Offer() // Parsing is slow, so it comes before the lock.
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.problem != "" {
		p.problem, p.offers, p.status = "", map[backend.Key]backend.Offer{}, map[backend.Key][]messages.Status{}
	}
	if b.Digests != nil {
		p.digests = b.Digests
		d.compare(p)
	}
	if b.CannotStart != nil {
		p.cannotStart = b.CannotStart
	}
	for i, news := range b.Entries {
		offer := offers[i]
		if !news.Relisted {
			offer.Listing = p.offers[news.Key].Listing
		}
		p.offers[news.Key], p.status[news.Key] = offer, news.Status
	}
	if b.Claims != nil {
		p.claims = b.Claims
		maps.DeleteFunc(p.offers, func(k backend.Key, _ backend.Offer) bool { return p.claims[k.Server] == 0 })
		maps.DeleteFunc(p.status, func(k backend.Key, _ []messages.Status) bool { return p.claims[k.Server] == 0 })
		// Mere figures wake nobody, or two busy nodes would prompt each other for ever.
		d.wake()
	}
	if d.gather() {
		d.publish()
	}
}
