package actors

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// This file is the tree's part in a cluster. An entry whose server runs on
// another node is away: it has no actor here, its lists come from the cluster, and
// its requests go there once they have passed this node's filters and trust gate.

// errNotOwner says that a request was not sent, because this node does not own
// its server or cannot prove that it still does. It never reaches a caller.
var errNotOwner = errors.New("this node does not hold the server's lease")

// Nodes returns the nodes of the System's cluster by name, or nil if it is in none.
func (s *System) Nodes() []messages.Node {
	if c := s.tree.opts.Cluster; c != nil {
		return c.Nodes()
	}
	return nil
}

// placed reports whether a cluster decides where an entry runs.
func (t *tree) placed(s *config.Server) bool { return t.opts.Cluster != nil && s.Exclusive() }

// fenced reports whether an entry's server must be left alone at this instant.
func (t *tree) fenced(s *config.Server) bool { return t.placed(s) && !t.opts.Cluster.Leased() }

// graces returns an entry's waits before SIGTERM and SIGKILL, shortened in
// proportion if they would outlast the lease.
func (t *tree) graces(s *config.Server) (stdin, term time.Duration) {
	stdin, term = s.Policy.StdinGrace, s.Policy.TermGrace
	if !t.placed(s) {
		return stdin, term
	}
	if share := float64(t.opts.Cluster.Teardown()) / float64(max(stdin, 0)+max(term, 0)); share < 1 {
		shorten := func(d time.Duration) time.Duration { return min(d, time.Duration(float64(d)*share)) }
		return shorten(stdin), shorten(term)
	}
	return stdin, term
}

func (t *tree) offerAway(profile, server string) *offer {
	o := t.opts.Cluster.Offer(profile, server)
	return &offer{listing: o.Listing, starting: o.Starting, parked: o.Parked}
}

// inheritance returns the lists that a server had on the node that it comes from.
func (t *tree) inheritance(profile, server string) *catalog.Listing {
	if p := t.roster.Load().profiles[profile]; p != nil {
		if i, ok := p.byName[server]; ok && p.entries[i].away {
			return t.offerAway(profile, server).listing
		}
	}
	return nil
}

// forward has a request carried out by its server's owner.
func (v *View) forward(ctx context.Context, r route, req *messages.Request, began time.Time) (messages.Result, error) {
	entry, own := r.row.server, *req
	call := placement.Call{Profile: v.profile, Entry: entry, Request: &own, Began: began, Harmless: lifecycle.Harmless(entry, r.target.Tool)}
	if prompt := r.target.Prompt; prompt != nil {
		own.Name = prompt.Original
	}
	if tool := r.target.Tool; tool != nil {
		own.Name = tool.Original
		if entry.Untrusted && !tool.ReadOnly {
			call.Approved = tool.Raw
		}
	}
	if own.Caller.Ask == nil {
		own.Caller.Ask = v.tree.callbacks
	}
	result, err := v.tree.opts.Cluster.Forward(ctx, call)
	req.Extra = own.Extra
	return result, err
}

// awaitListingAway is awaitListing for a server on another node, whose lists
// follow the news that it has connected.
func (v *View) awaitListingAway(ctx context.Context, was *row) error {
	if err := v.tree.opts.Cluster.Wake(ctx, v.profile, was.server); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, was.server.Policy.ProbeTimeout)
	defer cancel()
	err := v.tree.await(bounded, func(s *snapshot) bool {
		now := s.pages[v.profile].row(was.server.Name)
		return now == nil || now.offer.listing != nil && !now.offer.starting && !now.offer.parked
	})
	if err != nil && ctx.Err() == nil && bounded.Err() != nil {
		return refused(messages.Unavailable, was.server.Name, "its lists have not come from its owner", "Try again in a moment.")
	}
	return err
}

type (
	// replan asks the root to bind every profile again.
	replan struct {
		quiet
		done chan error
	}
	// census asks the root for the placed servers of a name that are leaving.
	census struct {
		quiet
		server  string
		leaving chan []*handle
	}
)

func (m replan) abort() { m.done <- crashed("") }

func (r *root) replan(ctx actor.Context) error {
	if r.closing {
		return failure.Closed("")
	}
	for name, p := range r.tree.roster.Load().profiles {
		r.bind(ctx, name, p.config)
	}
	r.tree.refresh()
	return nil
}

func (r *root) census(server string) (leaving []*handle) {
	for h := range r.leaving {
		if h.name == server && h.placed {
			leaving = append(leaving, h)
		}
	}
	return leaving
}

// A member is a tree as its cluster sees it: a [placement.Tree].
type member struct{ *tree }

func (t member) Refresh()                { t.refresh() }
func (t member) Release(callerID string) { t.releaseClient(callerID) }

func (t member) Replan(ctx context.Context) error {
	m := replan{done: make(chan error, 1)}
	t.send(t.root, m)
	return t.awaitChange(ctx, m.done)
}

func (t member) Vacated(ctx context.Context, server string) {
	m := census{server: server, leaving: make(chan []*handle, 1)}
	t.send(t.root, m)
	var leaving []*handle
	select {
	case leaving = <-m.leaving:
	case <-t.stopped:
	}
	defer context.AfterFunc(ctx, func() {
		for _, h := range leaving {
			h.send(retire{patience: none})
		}
	})()
	for _, h := range leaving {
		<-h.gone
	}
}

func (t member) Offer(profile, server string) (placement.Offer, bool) {
	r := t.snapshot.Load().pages[profile].row(server)
	if r == nil || r.handle == nil {
		return placement.Offer{}, false
	}
	o := r.handle.offer.Load()
	return placement.Offer{Listing: o.listing, Starting: o.starting, Parked: o.parked}, true
}

func (t member) Wake(ctx context.Context, profile, server string) error {
	row, err := t.snapshot.Load().usable(profile, server)
	if err != nil {
		return err
	}
	return (&View{tree: t.tree, profile: profile}).awaitListing(ctx, row, time.Now())
}

func (t member) Watch(ctx context.Context, profile, server, uri string, caller messages.Caller, updated func(json.RawMessage)) error {
	err := (&View{tree: t.tree, profile: profile}).watch(ctx, server, uri, caller, updated)
	if errors.Is(err, errNotOwner) {
		return errMoved
	}
	return err
}
