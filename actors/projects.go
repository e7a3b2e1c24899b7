package actors

import (
	"context"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The lists of a server with "share: project" come from its shared instance, which
// runs in no caller's directory and may be unable to start there. So each project's
// instance lends it its own, which also lets it rest.

// lent carries the lists of a project's instance to the shared one.
type lent struct {
	quiet
	listing *catalog.Listing
}

// A loan is what the shared instance knows of lent lists.
type loan struct {
	// made says that the tools work somewhere, whatever becomes of this instance.
	made bool
	// declined says that its last connection read lists of its own.
	declined bool
}

func (s *server) lend() {
	if s.base != nil && s.config.Share == config.ShareProject {
		s.base.send(lent{listing: s.listing})
	}
}

func (s *server) borrow(listing *catalog.Listing) {
	if s.loan.made = true; !s.loan.declined {
		s.setListing(listing)
	}
	if len(s.calls.queue) == 0 {
		if !s.connected() {
			s.fault = nil
		}
		s.step(lifecycle.Event{Kind: lifecycle.Relieved})
	}
	s.publishOffer(s.machine.Condition())
}

// Scout gets the tools of servers with "share: project" listed for a caller: it
// starts in the caller's directory each one that cannot start in the System's. With
// server not empty it does so for that one alone. It returns when each is listed or
// has failed there too, or when ctx ends.
//
// Only a host whose callers work in different directories needs it, as the gateway
// does, before it shows one of them the [View.Catalog]. Calls need no such step.
func (v *View) Scout(ctx context.Context, server string, caller messages.Caller) {
	p := v.page()
	if p == nil {
		return
	}
	var scouts sync.WaitGroup
	for _, r := range p.rows {
		if (server == "" || server == r.server.Name) && r.runsInProjectOf(&caller) && !r.offer.listed() {
			waiting(&caller)
			scouts.Go(func() { v.scout(ctx, p.profile, r, &caller) })
		}
	}
	scouts.Wait()
}

// scout reports no failure, since the instance's status does.
func (v *View) scout(ctx context.Context, p *profile, r *row, caller *messages.Caller) {
	if !awaitAll(ctx, r.handle.tried.Done()) {
		return
	}
	if !r.handle.offer.Load().listed() {
		h, err := v.tree.instanceFor(ctx, p, r.entry, caller)
		if err != nil || !awaitAll(ctx, h.tried.Done()) || h.offer.Load().listing == nil {
			return
		}
	}
	_ = v.awaitListed(ctx, r.handle)
}

// awaitListingFor waits for lists from the instance that would take a caller's request.
func (v *View) awaitListingFor(ctx context.Context, r route, caller *messages.Caller, began time.Time) error {
	if !r.row.runsInProjectOf(caller) {
		return v.awaitListing(ctx, r.row, began)
	}
	h, err := v.tree.instanceFor(ctx, r.page.profile, r.row.entry, caller)
	if err == nil {
		err = h.awaitConnection(ctx, r.row.server, began)
	}
	if err != nil {
		return err
	}
	return v.awaitListed(ctx, r.row.handle)
}

// awaitListed waits for the registry to show the lists that h has or is being lent.
func (v *View) awaitListed(ctx context.Context, h *handle) error {
	moved := false
	err := v.tree.await(ctx, func(s *snapshot) bool {
		now := s.pages[v.profile].row(h.name)
		moved = now == nil || now.handle != h
		return moved || now.offer.listed() && !now.offer.starting
	})
	if moved {
		return errMoved
	}
	return err
}

func (r *row) runsInProjectOf(caller *messages.Caller) bool {
	return r.handle != nil && r.server.Share == config.ShareProject && caller.Dir != "" && r.server.OfferedIn(caller.Dir)
}

func (o *offer) listed() bool { return o.listing != nil && !o.parked }
