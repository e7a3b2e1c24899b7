package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A whereabouts says where a server takes calls, or why it takes none.
type whereabouts struct {
	here bool
	peer *peer

	why, next string
	// moving says that its owner is alive, and is starting it or finishing its calls.
	moving bool
	// hopeless says that waiting will not help.
	hopeless bool
}

const checkStatus = "Try again in a moment; `hermes-mcp status` shows the nodes."

// locate finds a server. The caller holds the directory's lock.
func (n *Node) locate(k key, entry *config.Server) whereabouts {
	d := n.dir
	if d.serving[k.Server] != 0 && n.leased() {
		return whereabouts{here: true}
	}
	if p := d.owner(k.Server); p != nil {
		return whereabouts{peer: p}
	}
	title, owned := d.view.titles[k.Server]
	p := d.peers[title.node]
	switch {
	case d.trouble != "":
		return whereabouts{why: "no node that we can reach runs it, and this one is not in the cluster: " + d.trouble, next: "Check that etcd is up and can be reached."}
	case owned && p != nil && p.trouble != "":
		return whereabouts{why: fmt.Sprintf("its owner, node %q, is unreachable: %s", p.name, p.trouble), next: checkStatus}
	case owned || d.view.runnable(k.Server):
		return whereabouts{why: "it is moving to another node", next: checkStatus, moving: owned && n.leased()}
	case len(entry.Labels) > 0:
		return whereabouts{
			why: "no node has its labels: " + strings.Join(entry.Labels, ", "), next: "Start a node with --node-label for each.",
			hopeless: d.unplaceable(k),
		}
	default:
		return whereabouts{why: "no node can run it", next: checkStatus, hopeless: d.unplaceable(k)}
	}
}

// reach runs try on a server's owner, and again for as long as that provably does
// nothing. It returns [placement.ErrMoved] when the owner is this node.
//
// A server whose node has died is waited for as long as its lease and
// reconnect_wait take. One that is finishing its calls before a move is waited for
// up to the timeout, as it would have been in the queue.
func (n *Node) reach(ctx context.Context, call placement.Call, try func(*peer) error) error {
	if hasCrossed(ctx) {
		// A request crosses once. The node that it came from finds the new owner.
		return &moved{Extra: call.Request.Extra}
	}
	k, policy := key{call.Profile, call.Entry.Name}, &call.Entry.Policy
	began := time.Now().Add(-waited(call))
	for hopeful := time.Now(); ; {
		n.dir.mu.RLock()
		at, changed := n.locate(k, call.Entry), n.dir.changed
		n.dir.mu.RUnlock()
		switch {
		case at.here:
			return placement.ErrMoved
		case at.moving:
			hopeful = time.Now()
		case at.peer != nil:
			err := try(at.peer)
			if m, ok := errors.AsType[*moved](err); ok {
				call.Request.Extra, hopeful = m.Extra, time.Now()
			} else if _, unsent := errors.AsType[unsentError](err); !unsent {
				return err
			}
			at.why, at.next = fmt.Sprintf("node %q did not take the request: %v", at.peer.name, err), checkStatus
		}
		if at.hopeless || time.Since(began) >= policy.Timeout || time.Since(hopeful) >= n.times.lease()+max(policy.ReconnectWait, 0) {
			return &messages.Error{Kind: messages.Unavailable, Server: k.Server, Cause: at.why, RetrySafe: true, Next: at.next}
		}
		if waiting := call.Request.Caller.Waiting; waiting != nil {
			waiting()
		}
		select {
		case <-changed:
		case <-time.After(retryPace):
		case <-ctx.Done():
			return failure.Cancelled(ctx, k.Server, true)
		case <-n.life.Done():
			return failure.Closed(k.Server)
		}
	}
}
