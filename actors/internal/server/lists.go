package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

type adoptListing struct {
	actorsys.Quiet
	listing *catalog.Listing
}

// lists holds what the server offers, and has it read again when it changes.
type lists struct {
	s *server
	// listing is nil until known. Its pointer changes only when its content does.
	listing *catalog.Listing
	// own says that the last worker read the lists itself. adopted says that an instance
	// has, so the tools work somewhere, whatever becomes of this server.
	own, adopted bool

	pace lifecycle.Relister
	// dueAt is when the lists are read again, or zero.
	dueAt time.Time
	// reading is the worker that is reading them, or nil.
	reading *workerState
}

// set reports whether the listing is new.
func (l *lists) set(listing *catalog.Listing) bool {
	if listing.Equal(l.listing) {
		return false
	}
	l.listing = listing
	warnings := worker.NewWarnings(l.s.spec, l.s.reporter.warnings)
	for _, text := range listing.Warnings {
		warnings.Add(text, listing.Advice[text])
	}
	l.s.ref.publish(func(p *published) { p.listing = warnings })
	return true
}

func (l *lists) setCached(listing *catalog.Listing) {
	if l.listing == nil {
		l.set(listing)
	}
}

func (l *lists) setOwn(listing *catalog.Listing) {
	l.own = true
	l.set(listing)
	l.s.ref.opts.Listed(listing)
}

// adopt also lets a worker stop that was running only to be listed.
func (l *lists) adopt(listing *catalog.Listing) {
	workers := &l.s.workers
	l.adopted = true
	if !l.own {
		l.set(listing)
	}
	if l.s.calls.queue.Len() == 0 {
		if workers.ready(0) == nil {
			workers.replica(0).fault = nil
		}
		workers.step(lifecycle.Event{Kind: lifecycle.ListedElsewhere})
	}
	l.s.reporter.sendOffer(workers.machine.Condition())
}

// observe takes the lists of a transparent session from its client's requests, for status and for commands.
func (l *lists) observe(w *workerState, f *transparent.Frame, result json.RawMessage) {
	var raw catalog.Raw
	if l.listing != nil {
		raw = l.listing.Raw()
	}
	raw.Revision, raw.Capabilities = w.info.Revision, w.info.Capabilities
	for key, items := range map[string]*[]json.RawMessage{"tools": &raw.Tools, "prompts": &raw.Prompts, "resources": &raw.Resources, "resourceTemplates": &raw.Templates} {
		page := jsonrpc.Get(result, key)
		if jsonrpc.Validate(page, 0) != nil {
			continue
		}
		if jsonrpc.IsNull(jsonrpc.Get(f.Params, "cursor")) {
			*items = nil
		}
		*items = slices.Concat(*items, slices.Collect(jsonrpc.Elements(page)))
		*items = (*items)[:min(len(*items), l.s.policy().MaxTools)]
	}
	l.listing = catalog.Parse(l.s.ref.name, raw)
	l.listing.Warnings = nil // They are about repairs, which this client does not get.
	if l.s.calls.load.calls == 0 {
		l.s.ref.opts.Listed(l.listing)
	}
	l.s.reporter.sendOffer(l.s.workers.machine.Condition())
}

// defines reports whether the server lists a tool exactly so.
func (l *lists) defines(tool *messages.Tool) bool {
	return slices.ContainsFunc(l.listing.Tools, func(t messages.Tool) bool {
		return t.Original == tool.Original && bytes.Equal(t.Raw, tool.Raw)
	})
}

// schedule sets a time to read the lists again, if any is stale.
func (l *lists) schedule() {
	if l.stale() != nil && l.reading == nil {
		l.dueAt = l.pace.At(l.s.now)
		l.s.wakeAt(l.dueAt)
	}
}

// stale returns a worker whose lists have changed, or nil.
func (l *lists) stale() *workerState {
	for w := range l.s.workers.connected {
		if w.Lists.Stale() {
			return w
		}
	}
	return nil
}

func (l *lists) workerEnded(w *workerState) {
	if l.reading == w {
		l.reading = nil
		l.schedule()
	}
}

// tick queues a list that is due, which takes its turn like any other request.
func (l *lists) tick() {
	s := l.s
	if !lifecycle.Due(s.now, l.dueAt) {
		return
	}
	w, old := l.stale(), l.listing
	l.dueAt, l.reading = time.Time{}, w
	if w == nil {
		return
	}
	var fresh *catalog.Listing
	s.calls.enqueueInternal(w, "", func(ctx context.Context, conn *transports.Conn) (err error) {
		fresh, err = w.Lists.Refresh(ctx, conn, old)
		return err
	}, func(err error) {
		const topic = "keeping its old lists"
		changed := err == nil && l.set(fresh)
		if changed {
			s.reporter.announce(lifecycle.Effect{Event: messages.Relisted, Condition: s.workers.machine.Condition()})
		}
		if explained, ok := errors.AsType[*messages.Error](err); ok && explained.Kind != messages.Busy {
			w.Warnings.Set(topic, explained.Cause, "Announce a change only when the list can be read.")
		} else if err == nil {
			w.Warnings.Clear(topic)
		}
		l.reading = nil
		l.pace.Done(s.now, changed, s.policy())
		l.schedule()
	})
}
