package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A placer is a Node as its tree sees it: a [backend.Placer], and the [backend.Lease] of
// its exclusive servers.
type placer struct{ *Node }

func (n placer) Held() bool              { return n.leased() }
func (n placer) Teardown() time.Duration { return n.times.teardown() }

func (n placer) Place(profile string, entry *config.Server) backend.Placement {
	if !entry.Exclusive() || entry.Disabled || entry.Err != nil {
		return backend.Placement{Wrap: func(local backend.Backend) backend.Backend { return nodeBackend{local, n.opts.Name} }}
	}
	k := backend.Key{Profile: profile, Server: entry.Name}
	n.dir.mu.RLock()
	defer n.dir.mu.RUnlock()
	return backend.Placement{
		Remote: n.dir.running[entry.Name] == 0, Offer: n.dir.offer(k), Lease: n,
		Wrap: func(local backend.Backend) backend.Backend { return &ownerBackend{n.Node, k, entry, local} },
	}
}

func (n placer) Nodes() []messages.Node {
	d := n.dir
	d.mu.RLock()
	defer d.mu.RUnlock()
	self := messages.Node{
		Name: n.opts.Name, Address: n.opts.Address, Labels: slices.Clone(n.opts.Labels), Self: true,
		State: messages.NodeReady, Servers: len(d.serving), CannotStart: maps.Clone(d.assessment.why),
	}
	if n.staying.Err() != nil {
		self.State = messages.NodeLeaving
	} else if d.problem != "" {
		self.State, self.Error = messages.NodeJoining, d.problem
	}
	nodes := []messages.Node{self}
	for _, p := range d.peers {
		r, member := d.view.nodes[p.name]
		node := messages.Node{
			Name: p.name, Address: p.address, Labels: slices.Clone(r.Labels),
			State: messages.NodeReady, Error: p.problem, Servers: len(p.claims), Differs: slices.Clone(p.differs),
			CannotStart: maps.Clone(p.cannotStart),
		}
		switch {
		case p.problem != "":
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
