package actors

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// pinPoll is how soon an approval made by another process takes effect.
const pinPoll = time.Second

// A snapshot costs time for every entry, here and in all who read it, so one for
// each server that starts would be quadratic. With more than manyEntries, the
// registry rests for restPerEntry each, and gathers the changes meanwhile.
const (
	manyEntries  = 64
	restPerEntry = 40 * time.Microsecond
)

// registry turns the roster and the servers' offers into snapshots. All that it
// knows can be read again from those, so a restart loses nothing.
type registry struct {
	tree   *tree
	checks map[checkKey]*pinCheck
	poll   *time.Timer
	rested time.Time
}

// A pinCheck compares an untrusted server's tools with one profile's pins.
type pinCheck struct {
	// listing is the last that was checked, and withheld the outcome.
	listing  *catalog.Listing
	withheld []messages.Withheld
	running  bool
	again    bool
}

type checkKey struct {
	pins   *pins.Store
	server *handle
	// placed stands in for a server that may move, so that its tools stay listed.
	placed *config.Server
}

type (
	refresh struct{ quiet }
	// repin asks for withheld tools to be checked again.
	repin       struct{ quiet }
	pinsChecked struct {
		quiet
		key      checkKey
		listing  *catalog.Listing
		withheld []messages.Withheld
	}
)

// refresh tells the registry that the roster or an offer has changed. However
// many ask, one message is in its mailbox.
func (t *tree) refresh() {
	if pid := t.registry.Load(); pid != nil && t.stale.CompareAndSwap(false, true) {
		t.send(pid, refresh{})
	}
}

func newRegistry(t *tree) *registry { return &registry{tree: t} }

func (r *registry) Receive(ctx actor.Context) {
	defer r.tree.guard(ctx.Message(), "registry", nil)
	switch m := ctx.Message().(type) {
	case *actor.Started:
		r.checks = map[checkKey]*pinCheck{}
		r.publish(ctx.Self())
	case refresh:
		if t, self, rest := r.tree, ctx.Self(), time.Until(r.rested); rest > 0 {
			time.AfterFunc(rest, func() { t.send(self, m) })
		} else {
			r.publish(self)
		}
	case pinsChecked:
		if c := r.checks[m.key]; c != nil {
			c.listing, c.withheld, c.running = m.listing, m.withheld, false
		}
		r.publish(ctx.Self())
	case repin:
		r.stopPolling()
		for _, c := range r.checks {
			c.again = len(c.withheld) > 0
		}
		r.publish(ctx.Self())
	case *actor.Restarting, *actor.Stopping:
		r.stopPolling()
	default:
		unexpected(m)
	}
}

func (r *registry) publish(self *actor.PID) {
	t := r.tree
	t.stale.Store(false)
	roster, old := t.roster.Load(), t.snapshot.Load()
	next := &snapshot{version: roster.version, pages: make(map[string]*page, len(roster.profiles)), changed: make(chan struct{})}
	changed := next.version != old.version
	used, entries := map[checkKey]*pinCheck{}, 0
	for name, p := range roster.profiles {
		entries += len(p.entries)
		next.pages[name] = r.page(self, p, old.pages[name], used)
		changed = changed || next.pages[name] != old.pages[name]
	}
	r.checks = used
	if changed {
		t.snapshot.Store(next)
		close(old.changed)
	}
	if entries > manyEntries {
		r.rested = time.Now().Add(time.Duration(entries) * restPerEntry)
	}
}

// page returns old itself when nothing in the profile has changed.
func (r *registry) page(self *actor.PID, p *profile, old *page, used map[checkKey]*pinCheck) *page {
	rows := make([]*row, len(p.entries))
	for i := range p.entries {
		e := &p.entries[i]
		rows[i] = r.row(self, p, e, old.row(e.server.Name), used)
	}
	if old != nil && old.profile == p && slices.Equal(rows, old.rows) {
		return old
	}
	parts := make([]catalog.Part, 0, len(rows))
	for i, row := range rows {
		if !row.server.Disabled && p.byName[row.server.Name] == i {
			parts = append(parts, catalog.Part{Section: row.section, Starting: row.offer.starting, Hidden: row.offer.parked})
		}
	}
	return &page{profile: p, rows: rows, index: catalog.Merge(parts)}
}

func (r *registry) row(self *actor.PID, p *profile, e *entry, old *row, used map[checkKey]*pinCheck) *row {
	next := row{entry: e, offer: &offer{}}
	if e.handle != nil {
		next.offer = e.handle.offer.Load()
	} else if e.away {
		next.offer = r.tree.offerAway(p.config.Profile, e.server.Name)
	}
	if e.server.Untrusted && next.offer.listing != nil {
		key := checkKey{pins: p.pins, server: e.handle}
		if r.tree.placed(e.server) {
			key = checkKey{pins: p.pins, placed: e.server}
		}
		c := r.check(self, key, e.server, next.offer.listing)
		used[key], next.pinned = c, c.withheld
		if c.listing != next.offer.listing {
			// No tool is offered before it has been compared with its pin.
			starting := c.listing == nil || old != nil && old.offer.starting
			next.offer = &offer{listing: c.listing, starting: starting, parked: next.offer.parked}
		}
	}

	same := old != nil && old.entry == e && old.offer.listing == next.offer.listing && slices.Equal(old.pinned, next.pinned)
	switch {
	case same && *old.offer == *next.offer:
		return old
	case same:
		next.section = old.section
	default:
		next.section = catalog.NewSection(r.tree.style(), e.server.Name, e.prefix, e.server.Tools, next.offer.listing, next.pinned)
	}
	return new(next)
}

// check returns what is known of a server's pins, and brings it up to date.
func (r *registry) check(self *actor.PID, key checkKey, s *config.Server, listing *catalog.Listing) *pinCheck {
	t, c := r.tree, r.checks[key]
	if c == nil {
		c = &pinCheck{}
	}
	if !c.running && (c.listing != listing || c.again) {
		c.running, c.again = true, false
		t.tasks.run(func() {
			t.send(self, pinsChecked{key: key, listing: listing, withheld: checkPins(key.pins, s, listing)})
		})
	}
	if len(c.withheld) > 0 && r.poll == nil {
		r.poll = time.AfterFunc(pinPoll, func() { t.send(self, repin{}) })
	}
	return c
}

func (r *registry) stopPolling() {
	if r.poll != nil {
		r.poll.Stop()
		r.poll = nil
	}
}
