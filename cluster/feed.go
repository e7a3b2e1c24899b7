package cluster

import (
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A bulletin is what has changed on a node since its last one. Each node follows
// the bulletins of every other.
type bulletin struct {
	// Claims and Digests are whole, or null if unchanged.
	Claims  map[string]int64  `json:"claims"`
	Digests map[string]string `json:"digests"`
	Entries []entryNews       `json:"entries,omitempty"`
}

type entryNews struct {
	Key      key               `json:"key"`
	Starting bool              `json:"starting,omitempty"`
	Parked   bool              `json:"parked,omitempty"`
	Status   []messages.Status `json:"status"`
	// Lists are the new lists, if Relisted. They are then nil if there are none.
	Relisted bool         `json:"relisted,omitempty"`
	Lists    *catalog.Raw `json:"lists,omitempty"`
}

// told is what one follower has been sent.
type told struct {
	claims map[string]int64
	inv    *inventory
	offers map[key]placement.Offer
	status map[key][]messages.Status
}

// feed sends a follower our bulletins.
func (n *Node) feed(ctx context.Context, out *responder) {
	tick := time.NewTicker(statusPace)
	defer tick.Stop()
	var sent told
	for {
		moved, relisted := n.dir.changes(), n.sys.Changed()
		if b := n.bulletin(&sent); b.Claims != nil || b.Digests != nil || b.Entries != nil {
			out.send(b)
		}
		select {
		case <-moved:
		case <-relisted:
		case <-tick.C:
		case <-ctx.Done():
			return
		case <-n.life.Done():
			return
		}
	}
}

// bulletin returns what a follower has not been told, and notes that it has.
func (n *Node) bulletin(sent *told) bulletin {
	n.dir.mu.RLock()
	now := told{claims: maps.Clone(n.dir.serving), inv: n.dir.inv, offers: map[key]placement.Offer{}, status: map[key][]messages.Status{}}
	n.dir.mu.RUnlock()

	var b bulletin
	if sent.claims == nil || !maps.Equal(sent.claims, now.claims) {
		b.Claims = now.claims
	}
	if sent.inv != now.inv {
		b.Digests = now.inv.digests
	}
	for _, cfg := range now.inv.configs {
		for _, s := range n.sys.Profile(cfg.Profile).Status() {
			if k := (key{cfg.Profile, s.Server}); now.claims[k.Server] != 0 && now.inv.exclusive[k] != nil {
				now.status[k] = append(now.status[k], s)
			}
		}
	}
	for k, status := range now.status {
		offer, here := n.tree.Offer(k.Profile, k.Server)
		if !here {
			continue
		}
		now.offers[k] = offer
		old, known := sent.offers[k]
		if known && old == offer && reflect.DeepEqual(sent.status[k], status) {
			continue
		}
		news := entryNews{Key: k, Starting: offer.Starting, Parked: offer.Parked, Status: status, Relisted: !known || old.Listing != offer.Listing}
		if news.Relisted && offer.Listing != nil {
			news.Lists = new(offer.Listing.Raw())
		}
		b.Entries = append(b.Entries, news)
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
			was, expected = p.trouble, r.Leaving || !member
			p.trouble, p.claims, p.offers, p.status = err.Error(), nil, nil, nil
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
	feed, err := n.post(ctx, p, pathFeed, order{})
	if err != nil {
		return err
	}
	defer feed.Close()
	for {
		var b bulletin
		if err := feed.next(&b); err != nil {
			return err
		}
		n.dir.hear(p, &b)
	}
}

// hear takes in a peer's bulletin.
func (d *directory) hear(p *peer, b *bulletin) {
	listings := make([]*catalog.Listing, len(b.Entries))
	for i, news := range b.Entries {
		if raw := news.Lists; raw != nil {
			if jsonrpc.IsNull(raw.Info) {
				raw.Info = nil
			}
			if jsonrpc.IsNull(raw.Capabilities) {
				raw.Capabilities = nil
			}
			listings[i] = catalog.Parse(news.Key.Server, *raw)
		}
	}
	if d.record(p, b, listings) {
		d.node.tree.Refresh()
	}
}

// record reports whether any offer has changed.
func (d *directory) record(p *peer, b *bulletin, listings []*catalog.Listing) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.trouble != "" {
		p.trouble, p.offers, p.status = "", map[key]placement.Offer{}, map[key][]messages.Status{}
	}
	if b.Digests != nil {
		p.digests = b.Digests
		d.compare(p)
	}
	for i, news := range b.Entries {
		offer := placement.Offer{Listing: p.offers[news.Key].Listing, Starting: news.Starting, Parked: news.Parked}
		if news.Relisted {
			offer.Listing = listings[i]
		}
		p.offers[news.Key], p.status[news.Key] = offer, news.Status
	}
	if b.Claims != nil {
		p.claims = b.Claims
		maps.DeleteFunc(p.offers, func(k key, _ placement.Offer) bool { return p.claims[k.Server] == 0 })
		maps.DeleteFunc(p.status, func(k key, _ []messages.Status) bool { return p.claims[k.Server] == 0 })
		// Mere figures wake nobody, or two busy nodes would prompt each other for ever.
		d.wake()
	}
	return d.gather()
}
