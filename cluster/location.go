package cluster

import (
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A location says where a server takes calls, or why it takes none.
type location struct {
	here bool
	// peer is its owner, and status what that last said of it.
	peer   *peer
	status []messages.Status

	why, next string
	// moving says that its owner is alive, and is starting it or finishing its calls.
	moving bool
	// hopeless says that waiting will not help.
	hopeless bool
}

const checkStatus = "`hermes-mcp status` shows the nodes."

// locate finds a server. The channel is closed when the answer may have changed.
func (d *directory) locate(k backend.Key, entry *config.Server) (location, <-chan struct{}) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.locateLocked(k, entry), d.changed
}

func (d *directory) locateLocked(k backend.Key, entry *config.Server) location {
	n := d.node
	if d.serving[k.Server] != 0 && n.leased() {
		return location{here: true}
	}
	if p := d.owner(k.Server); p != nil {
		return location{peer: p, status: p.status[k]}
	}
	claim, owned := d.view.claims[k.Server]
	p := d.peers[claim.node]
	switch {
	case d.problem != "":
		return location{why: "no node that we can reach runs it, and this one is not in the cluster: " + d.problem, next: "Check that etcd is up and can be reached."}
	case owned && p != nil && p.problem != "":
		return location{why: fmt.Sprintf("its owner, node %q, is unreachable: %s", p.name, p.problem), next: checkStatus}
	case owned || d.view.runnable(k.Server):
		return location{why: "it is moving to another node", next: checkStatus, moving: owned && n.leased()}
	case len(entry.Labels) > 0:
		return location{
			why: "no node has its labels: " + strings.Join(entry.Labels, ", "), next: "Start a node with --node-label for each.",
			hopeless: d.unplaceable(k),
		}
	default:
		return location{why: "no node can run it", next: checkStatus, hopeless: d.unplaceable(k)}
	}
}
