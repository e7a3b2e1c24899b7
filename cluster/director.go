package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A director is a Node as its tree sees it: a [placement.Cluster].
type director struct{ *Node }

func (n director) Attach(tree placement.Tree) { n.tree = tree }
func (n director) Leased() bool               { return n.leased() }
func (n director) Teardown() time.Duration    { return n.times.teardown() }

func (n director) Runs(server string) bool {
	n.dir.mu.RLock()
	defer n.dir.mu.RUnlock()
	return n.dir.running[server] != 0
}

func (n director) Offer(profile, server string) placement.Offer {
	n.dir.mu.RLock()
	defer n.dir.mu.RUnlock()
	k := key{profile, server}
	if offer, known := n.dir.offers[k]; known {
		return offer
	}
	lost := n.dir.unplaceable(k)
	return placement.Offer{Starting: !lost, Parked: lost}
}

func (n director) Status(profile string, entry *config.Server, status []messages.Status) []messages.Status {
	var owner string
	if entry.Exclusive() && !entry.Disabled && entry.Err == nil {
		owner, status = n.statusAtOwner(key{profile, entry.Name}, entry, status)
	}
	for i := range status {
		status[i].Node, status[i].Owner = n.opts.Name, owner
	}
	return status
}

func (n director) statusAtOwner(k key, entry *config.Server, local []messages.Status) (string, []messages.Status) {
	d := n.dir
	d.mu.RLock()
	defer d.mu.RUnlock()
	at := n.locate(k, entry)
	switch {
	case at.here:
		return n.opts.Name, local
	case at.peer != nil && len(at.peer.status[k]) > 0:
		status := slices.Clone(at.peer.status[k])
		// Filters and pins are our own.
		status[0].Tools, status[0].Withheld = local[0].Tools, local[0].Withheld
		return at.peer.name, status
	case at.peer != nil:
		local[0].Error = "its owner has no such entry in this profile"
		return at.peer.name, local
	case at.hopeless:
		local[0].State, local[0].Parked = messages.Parked, messages.ParkedPermanent
	default:
		local[0].State = messages.Connecting
	}
	local[0].Error, local[0].Next = at.why, at.next
	return "", local
}

func (n director) Nodes() []messages.Node {
	d := n.dir
	d.mu.RLock()
	defer d.mu.RUnlock()
	self := messages.Node{
		Name: n.opts.Name, Address: n.opts.Address, Labels: slices.Clone(n.opts.Labels), Self: true,
		State: messages.NodeReady, Servers: len(d.serving),
	}
	if n.staying.Err() != nil {
		self.State = messages.NodeLeaving
	} else if d.trouble != "" {
		self.State, self.Error = messages.NodeJoining, d.trouble
	}
	nodes := []messages.Node{self}
	for _, p := range d.peers {
		r, member := d.view.nodes[p.name]
		node := messages.Node{
			Name: p.name, Address: p.address, Labels: slices.Clone(r.Labels),
			State: messages.NodeReady, Error: p.trouble, Servers: len(p.claims), Differs: slices.Clone(p.differs),
		}
		switch {
		case p.trouble != "":
			node.State = messages.NodeUnreachable
		case r.Leaving:
			node.State = messages.NodeLeaving
		case !member:
			node.State = messages.NodeJoining
		}
		nodes = append(nodes, node)
	}
	slices.SortFunc(nodes, func(a, b messages.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// Release goes only to the nodes that may have an instance for the caller. One
// that it does not reach stops the instance after instance_idle_timeout.
func (n director) Release(profile, callerID string) {
	d := n.dir
	d.mu.RLock()
	defer d.mu.RUnlock()
	var owners []*peer
	for k, entry := range d.inv.exclusive {
		if entry.Share != config.ShareClient || k.Profile != profile {
			continue
		}
		if p := d.owner(k.Server); p != nil && !slices.Contains(owners, p) {
			owners = append(owners, p)
			n.tasks.run(func() {
				ctx, cancel := context.WithTimeout(n.life, n.times.lease())
				defer cancel()
				if s, err := n.post(ctx, p, pathRelease, order{Profile: profile, Caller: callerID}); err == nil {
					s.Close()
				}
			})
		}
	}
}
