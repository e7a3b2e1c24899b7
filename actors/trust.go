package actors

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// approve asks whether an untrusted tool may run. Anything but a yes is a no.
func (v *View) approve(ctx context.Context, tool *messages.Tool, req *messages.Request) (refusal error) {
	refuse := func(cause, next string) error { return refused(messages.NeedsApproval, tool.Server, cause, next) }
	ask := req.Caller.Approve
	if ask == nil {
		ask = v.tree.opts.Approve
	}
	if ask == nil {
		return refuse("the server is untrusted, the tool is not read-only, and there is nobody to ask",
			"Call it where a person can approve it, or set trust: full.")
	}
	defer func() {
		if r := recover(); r != nil {
			refusal = refuse(fmt.Sprintf("asking for approval failed: %v", r), "")
		}
	}()
	waiting(&req.Caller)
	ok, err := ask(ctx, messages.Approval{Profile: v.profile, Tool: *tool, Arguments: req.Arguments})
	switch {
	case ctx.Err() != nil:
		return failure.Cancelled(ctx, tool.Server, true)
	case err != nil:
		return refuse("asking for approval failed: "+err.Error(), "")
	case !ok:
		return refuse("the user did not approve the call", "Do not call it again unless the user asks.")
	default:
		return nil
	}
}

// ToolChanges returns the tools of an untrusted server that are withheld because
// they are new, or not as they were pinned. It waits for a server that is starting.
func (v *View) ToolChanges(ctx context.Context, server string) ([]messages.ToolChange, error) {
	var changes []messages.ToolChange
	req := messages.Request{Method: messages.Complete, Server: server}
	began := time.Now()
	_, err := v.route(ctx, &req, &began, func(r route) (_ messages.Result, err error) {
		if r.row.offer.starting {
			// What the cache holds is not what there is to approve.
			if err := v.awaitListing(ctx, r.row, began); err != nil {
				return messages.Result{}, err
			}
		}
		if r.row.server.Untrusted {
			changes, err = r.page.pins.Changes(server, pinnable(r.row.server, v.latestListing(r.row)))
		}
		return messages.Result{}, pinsFailed(server, err)
	})
	return changes, err
}

// PinTools pins the definitions that [View.ToolChanges] returned, and returns when
// those tools are offered. One that has changed again since stays withheld.
func (v *View) PinTools(ctx context.Context, server string, changes []messages.ToolChange) error {
	t := v.tree
	s := t.snapshot.Load()
	was, err := s.usable(v.profile, server)
	if err != nil || !was.server.Untrusted {
		return err
	}
	store := s.pages[v.profile].pins
	if err := store.Approve(server, changes); err != nil {
		return pinsFailed(server, err)
	}
	if was.offer.listing == nil {
		return nil
	}
	left := len(checkPins(store, was.server, was.offer.listing))
	t.send(t.registry.Load(), repin{})
	return t.await(ctx, func(s *snapshot) bool {
		now := s.pages[v.profile].row(server)
		return now == nil || now.offer.listing != was.offer.listing || len(now.pinned) <= left
	})
}

// latestListing may be ahead of the snapshot's, which waits for the pins.
func (v *View) latestListing(r *row) *catalog.Listing {
	if r.away {
		return v.tree.offerAway(v.profile, r.server.Name).listing
	}
	return r.handle.offer.Load().listing
}

// checkPins returns the tools of an untrusted server that must not be offered.
func checkPins(store *pins.Store, s *config.Server, l *catalog.Listing) []messages.Withheld {
	withheld, _ := store.Check(s.Name, pinnable(s, l)) // A failure withholds every tool, and is the reason given.
	return withheld
}

// pinnable returns a listing without the entry's secrets in its definitions, since
// pins are written to disk and shown. That is l itself if they hold none.
func pinnable(s *config.Server, l *catalog.Listing) *catalog.Listing {
	secrets := redact.New(s.Secrets)
	if l == nil || !slices.ContainsFunc(l.Tools, func(t messages.Tool) bool { return secrets.ContainsJSON(t.Raw) }) {
		return l
	}
	tools := slices.Clone(l.Tools)
	for i := range tools {
		tools[i].Raw = secrets.ValuesInJSON(tools[i].Raw)
	}
	return &catalog.Listing{Tools: tools}
}

func pinsFailed(server string, err error) error {
	if err == nil {
		return nil
	}
	return refused(messages.NeedsApproval, server, err.Error(), "")
}
