package actors

import (
	"context"
	"errors"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

var (
	// errMoved says that a request was not sent, and that its server has been
	// replaced or removed. It never reaches a caller.
	errMoved = placement.ErrMoved
	// errUnlisted says that a name may yet turn up, once its server has connected.
	errUnlisted = errors.New("the server has not listed yet")
)

// A route is where a request goes.
type route struct {
	page   *page
	row    *row
	target catalog.Target
}

// route resolves a request's name and carries it out with do. It resolves again
// when the server had first to connect, or was replaced before it took the request.
// One timeout runs across all of that, from began, which do may move.
func (v *View) route(ctx context.Context, req *messages.Request, began *time.Time, do func(route) (messages.Result, error)) (messages.Result, error) {
	t := v.tree
	for connected := false; ; {
		if t.closing.Err() != nil {
			return messages.Result{}, named(failure.Closed(req.Server), req.Name)
		}
		var result messages.Result
		r, err := t.snapshot.Load().resolve(v.profile, req, connected)
		switch {
		case err == nil:
			result, err = do(r)
		case errors.Is(err, errUnlisted):
			waiting(&req.Caller)
			if err = v.awaitListingFor(ctx, r, &req.Caller, *began); err == nil {
				connected = true
				continue
			}
		}
		if !errors.Is(err, errMoved) {
			return result, named(err, req.Name)
		}
		waiting(&req.Caller)
		if err := v.awaitMove(ctx, r.row); err != nil {
			return result, named(err, req.Name)
		}
		connected = false
	}
}

// awaitListing waits for a server as a call would, waking it if it may be woken,
// and then for the registry to show what it offers.
func (v *View) awaitListing(ctx context.Context, was *row, began time.Time) error {
	if was.away {
		return v.awaitListingAway(ctx, was)
	}
	h := was.handle
	if err := h.awaitConnection(ctx, was.server, began); err != nil {
		return err
	}
	serial, moved := h.offer.Load().serial, false
	err := v.tree.await(ctx, func(s *snapshot) bool {
		now := s.pages[v.profile].row(h.name)
		moved = now == nil || now.handle != h
		return moved || now.offer.serial >= serial
	})
	if moved {
		return errMoved
	}
	return err
}

// awaitConnection takes a turn in the server's queue, and sends nothing.
func (h *handle) awaitConnection(ctx context.Context, entry *config.Server, began time.Time) error {
	c := &call{
		ctx: ctx, began: began, to: h, entry: entry, work: lifecycle.Chore, harmless: true,
		chore: func(context.Context, *transports.Conn) error { return nil },
	}
	_, err := c.run()
	return err
}

// awaitMove waits until the snapshot no longer leads to a server that has left.
// If only an instance has, the root has already taken it out of reach.
func (v *View) awaitMove(ctx context.Context, was *row) error {
	if was.away {
		return nil // The cluster says that a server is here only once the snapshot does.
	}
	h := was.handle
	return v.tree.await(ctx, func(s *snapshot) bool {
		now := s.pages[v.profile].row(h.name)
		return now == nil || now.handle != h || !h.dismissed.Load()
	})
}

// resolve finds a request's route. connected says that the server has had its
// chance to list, so that a missing name is really missing.
func (s *snapshot) resolve(profile string, req *messages.Request, connected bool) (route, error) {
	p := s.pages[profile]
	if p == nil {
		return route{}, unknownProfile(profile)
	}
	r := route{page: p}
	server, found := req.Server, false
	if server == "" {
		if r.target, found = p.lookUp(req); found {
			server = r.target.Server
		} else if server, _ = p.index.Owner(req.Name); server == "" {
			return r, p.unknownName(nil, req)
		}
	}
	var err error
	if r.row, err = s.usable(profile, server); err != nil {
		return r, err
	}
	if req.Server != "" {
		r.target, found = r.row.lookUp(req)
	}
	switch offer := r.row.offer; {
	case found:
		return r, nil
	case !connected && (offer.listing == nil || offer.starting || offer.parked):
		return r, errUnlisted
	default:
		return r, p.unknownName(r.row, req)
	}
}

// lookUp finds a tool or a prompt by its name in the catalog.
func (p *page) lookUp(req *messages.Request) (catalog.Target, bool) {
	if req.Method == messages.GetPrompt {
		return p.index.Prompt(req.Name)
	}
	return p.index.Tool(req.Name)
}

// lookUp finds what a request asks of this server, by the server's own name.
func (r *row) lookUp(req *messages.Request) (target catalog.Target, found bool) {
	target.Server = r.server.Name
	switch req.Method {
	case messages.CallTool:
		target.Tool, found = r.section.Tool(req.Name)
	case messages.GetPrompt:
		target.Prompt, found = r.section.Prompt(req.Name)
	case messages.ReadResource:
		found = r.offer.listing.Can("resources")
	case messages.Complete:
		// The first revision had completion, and no capability for it.
		found = r.offer.listing != nil
	}
	return target, found
}

// usable returns the row of a server that can run, or says why there is none.
func (s *snapshot) usable(profile, server string) (*row, error) {
	p := s.pages[profile]
	row := p.row(server)
	switch {
	case p == nil:
		return nil, unknownProfile(profile)
	case row == nil:
		return nil, p.unknownServer(server)
	case row.server.Disabled:
		return nil, disabled(row.server)
	case row.handle == nil && !row.away:
		return nil, invalidConfig(row.server)
	default:
		return row, nil
	}
}
