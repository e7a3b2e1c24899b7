package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A nodeBackend is the backend of an entry that every node runs for itself, or none does.
type nodeBackend struct {
	backend.Backend
	node string
}

func (b nodeBackend) Status() []messages.Status { return label(b.Backend.Status(), b.node, "") }

func label(status []messages.Status, node, owner string) []messages.Status {
	for i := range status {
		status[i].Node, status[i].Owner = node, owner
	}
	return status
}

// An ownerBackend is the backend of an exclusive entry. It hands each request to the node
// that owns the server, which may be this one.
type ownerBackend struct {
	node  *Node
	key   backend.Key
	entry *config.Server
	local backend.Backend // nil unless the server has an actor here
}

func (b *ownerBackend) Do(ctx context.Context, call *backend.Call) (res messages.Result, err error) {
	err = b.atOwner(ctx, call, call.Harmless(), func(h backend.Handler) (err error) {
		res, err = h.Do(ctx, call)
		return err
	})
	return res, err
}

func (b *ownerBackend) Subscribe(ctx context.Context, call *backend.Call) (sub backend.Subscription, err error) {
	err = b.atOwner(ctx, call, true, func(h backend.Handler) (err error) {
		sub, err = h.Subscribe(ctx, call)
		return err
	})
	return sub, err
}

func (b *ownerBackend) Restart(ctx context.Context, call *backend.Call) error {
	return b.atOwner(ctx, call, false, func(h backend.Handler) error { return h.Restart(ctx, call) })
}

// Wake also waits for the owner's next bulletin, which has the lists.
func (b *ownerBackend) Wake(ctx context.Context, call *backend.Call) error {
	err := b.atOwner(ctx, call, true, func(h backend.Handler) error { return h.Wake(ctx, call) })
	if err != nil || b.local != nil {
		return err
	}
	for d, limit := b.node.dir, time.After(b.entry.Policy.ProbeTimeout); ; {
		d.mu.RLock()
		offer, changed := d.offers[b.key], d.offered
		d.mu.RUnlock()
		if offer.Listed() && !offer.Starting {
			return nil
		}
		select {
		case <-changed:
		case <-limit:
			return failure.NotSent(messages.Unavailable, b.key.Server, "its lists have not come from its owner", b.advise(checkStatus))
		case <-ctx.Done():
			return failure.Cancelled(ctx, b.key.Server, true)
		}
	}
}

func (b *ownerBackend) Release(ctx context.Context, call *backend.Call) {
	if b.local != nil {
		b.local.Release(ctx, call)
		return
	}
	if b.entry.Share != config.ShareClient || call.Forwarded {
		return
	}
	n, own := b.node, *call
	if at, _ := n.dir.locate(b.key, b.entry); at.peer != nil {
		n.tasks.Go(func() {
			ctx, cancel := context.WithTimeout(n.ctx, n.times.lease())
			defer cancel()
			at.peer.client.Release(ctx, &own)
		})
	}
}

func (b *ownerBackend) Status() []messages.Status {
	self := b.node.opts.Name
	at, _ := b.node.dir.locate(b.key, b.entry)
	status := []messages.Status{{Server: b.key.Server, Transport: string(b.entry.Kind()), State: messages.Connecting, Breaker: messages.BreakerIsClosed}}
	if b.local != nil {
		status = b.local.Status()
	}
	switch {
	case at.here:
		return label(status, self, self)
	case len(at.status) > 0:
		return label(slices.Clone(at.status), self, at.peer.name)
	case at.peer != nil:
		status[0].Error = "its owner has no such entry in this profile"
		return label(status, self, at.peer.name)
	case at.hopeless:
		status[0].State, status[0].Parked = messages.Parked, messages.ParkedPermanent
	default:
		status[0].State = messages.Connecting
	}
	status[0].Error, status[0].Next = at.why, b.advise(at.next)
	return label(status, self, "")
}

// atOwner runs try on the server's owner, and again for as long as that provably does
// nothing. As with a lost session, a repeatable request is also sent once more if the
// connection fails.
//
// A server whose node has died is waited for as long as its lease and reconnect_wait take.
// One that is finishing its calls before a move is waited for up to the timeout, as it would
// have been in the queue.
func (b *ownerBackend) atOwner(ctx context.Context, call *backend.Call, repeatable bool, try func(backend.Handler) error) error {
	n, policy := b.node, &call.Entry.Policy
	for lastSeen := time.Now(); ; {
		if b.local != nil {
			if err := try(b.local); !errors.Is(err, backend.ErrNotOwner) {
				return err
			}
		}
		if call.Forwarded {
			return backend.ErrNotOwner // The node that it came from finds the new owner.
		}
		at, changed := n.dir.locate(b.key, b.entry)
		switch {
		case at.here && b.local == nil:
			return backend.ErrMoved
		case at.here, at.moving:
			lastSeen = time.Now()
		case at.peer != nil:
			err := try(at.peer.client)
			lost, isLost := errors.AsType[remote.LostError](err)
			_, unsent := errors.AsType[remote.UnsentError](err)
			switch {
			case errors.Is(err, backend.ErrNotOwner):
				lastSeen = time.Now()
			case isLost && (!repeatable || lost.Silent):
				return lost.Explain(call)
			case isLost:
				repeatable = false
			case !unsent:
				return err
			}
			at.why, at.next = fmt.Sprintf("node %q did not take the request: %v", at.peer.name, err), checkStatus
		}
		if at.hopeless || time.Since(call.Began) >= policy.Timeout || time.Since(lastSeen) >= n.times.lease()+max(policy.ReconnectWait, 0) {
			e := failure.NotSent(messages.Unavailable, b.key.Server, cmp.Or(at.why, "this node could not prove its lease"), b.advise(at.next))
			e.Permanent = at.hopeless
			return e
		}
		call.Waiting()
		select {
		case <-changed:
		case <-time.After(retryPace):
		case <-ctx.Done():
			return failure.Cancelled(ctx, b.key.Server, true)
		case <-n.ctx.Done():
			return failure.Closed(b.key.Server)
		}
	}
}

// advise words a next step for the entry's owner, who has no command to run if it was built in code.
func (b *ownerBackend) advise(next string) string {
	if next == checkStatus && b.entry.Source == "" {
		return "System.Nodes shows the nodes."
	}
	return next
}
