package registry

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
)

// A snapshot costs time for every entry, here and in all who read it, so one for each
// server that starts would be quadratic. With more than manyEntries, the registry
// pauses for pausePerEntry each, and gathers the changes meanwhile.
const (
	manyEntries   = 64
	pausePerEntry = 40 * time.Microsecond
)

type (
	rosterChanged struct {
		actorsys.Quiet
		roster Roster
	}
	offered struct {
		actorsys.Quiet
		server   backend.Backend
		instance InstanceKey
		offer    backend.Offer
	}
	stopped struct {
		actorsys.Quiet
		server   backend.Backend
		instance InstanceKey
	}
	offeredRemote struct {
		actorsys.Quiet
		offers map[backend.Key]backend.Offer
	}
	syncWanted struct {
		actorsys.Quiet
		done chan struct{}
	}
	publishDue struct{ actorsys.Quiet }
)

// registry keeps what it was sent across a restart.
type registry struct {
	ref   *Ref
	style catalog.Style

	roster Roster
	local  map[backend.Backend]map[InstanceKey]backend.Offer
	remote map[backend.Key]backend.Offer
	pins   pinChecks

	// due says that a publishDue is on its way. syncs wait for it.
	due         bool
	syncs       []chan struct{}
	pausedUntil time.Time
}

func (r *registry) Receive(ctx actor.Context) {
	defer actorsys.Guard(ctx.Message(), "the registry actor", r.ref.sys)
	switch m := ctx.Message().(type) {
	case *actor.Started:
		r.due, r.pins = false, pinChecks{sys: r.ref.sys, registry: ctx.Self()}
	case rosterChanged:
		r.roster = m.roster
	case offered:
		r.record(m)
	case stopped:
		if m.instance == (InstanceKey{}) {
			delete(r.local, m.server)
			return
		}
		delete(r.local[m.server], m.instance)
	case offeredRemote:
		r.remote = m.offers
	case syncWanted:
		r.syncs = append(r.syncs, m.done)
	case pinsChecked:
		r.pins.record(m)
	case recheckPins:
		r.pins.recheck()
	case publishDue:
		r.due = false
		r.publish()
		return
	case *actor.Restarting, *actor.Stopping:
		r.pins.stopPolling()
		return
	default:
		actorsys.Unexpected(m)
		return
	}
	r.publishSoon(ctx.Self())
}

func (r *registry) record(m offered) {
	offers := r.local[m.server]
	if offers == nil {
		offers = map[InstanceKey]backend.Offer{}
		r.local[m.server] = offers
	}
	if m.instance != (InstanceKey{}) && m.offer.Starting {
		m.offer.Listing = cmp.Or(m.offer.Listing, offers[m.instance].Listing) // It may have run before.
	}
	offers[m.instance] = m.offer
}

// publishSoon lets the messages that are already in the mailbox share one snapshot.
func (r *registry) publishSoon(self *actor.PID) {
	if r.due {
		return
	}
	r.due = true
	send := func() { r.ref.sys.Send(self, publishDue{}) }
	if pause := time.Until(r.pausedUntil); pause > 0 {
		time.AfterFunc(pause, send)
	} else {
		send()
	}
}

func (r *registry) publish() {
	old := r.ref.Snapshot()
	next := &Snapshot{Profiles: make(map[string]*ProfileState, len(r.roster)), Changed: make(chan struct{})}
	entries := 0
	for name, p := range r.roster {
		entries += len(p.Entries)
		next.Profiles[name] = r.profileState(p, old.Profiles[name])
	}
	r.pins.dropUnused()
	changed := !maps.Equal(next.Profiles, old.Profiles)
	if changed {
		r.ref.snapshot.Store(next)
	}
	for _, done := range r.syncs {
		close(done)
	}
	r.syncs = nil
	if changed {
		close(old.Changed)
	}
	if entries > manyEntries {
		r.pausedUntil = time.Now().Add(time.Duration(entries) * pausePerEntry)
	}
}

// profileState returns old itself when nothing in the profile has changed.
func (r *registry) profileState(p *Profile, old *ProfileState) *ProfileState {
	servers := make([]*ServerState, len(p.Entries))
	for i, e := range p.Entries {
		was := old.Server(e.Config.Name)
		servers[i] = r.withInstances(p, r.stateOf(p, e, InstanceKey{}, r.offer(p, e), was), was)
	}
	if old != nil && old.Profile == p && slices.Equal(servers, old.Servers) {
		return old
	}
	next := &ProfileState{Profile: p, Servers: servers}
	for _, s := range servers {
		if s.Local != nil && (s.Latest.Deferred || s.unstarted != nil) {
			next.OnDemand = append(next.OnDemand, s)
		}
	}
	if old != nil && old.Profile == p && slices.EqualFunc(servers, old.Servers, func(a, b *ServerState) bool { return a.Section == b.Section && a.Offer == b.Offer }) {
		next.Index = old.Index // Only instances have changed.
	} else {
		next.Index = merge(p, servers)
	}
	return next
}

func merge(p *Profile, servers []*ServerState) *catalog.Index {
	parts := make([]catalog.Part, 0, len(servers))
	for i, s := range servers {
		if !s.Config.Disabled && p.ByName[s.Config.Name] == i {
			parts = append(parts, catalog.Part{Section: s.Section, Starting: s.Offer.Starting, Hidden: s.Offer.Parked})
		}
	}
	return catalog.Merge(parts)
}

// stateOf returns old itself when nothing about the server, or that instance, has changed.
func (r *registry) stateOf(p *Profile, e *Entry, instance InstanceKey, latest backend.Offer, old *ServerState) *ServerState {
	next := ServerState{Entry: e, Instance: instance, Latest: latest}
	next.Offer = next.Latest
	if e.Config.Untrusted && next.Latest.Listing != nil {
		check := r.pins.check(p.Pins, e.Config, instance, next.Latest.Listing)
		next.Unapproved = check.withheld
		if check.listing != next.Latest.Listing {
			// No tool is offered before it has been compared with its pin.
			next.Offer.Listing, next.Offer.Starting = check.listing, check.listing == nil || old != nil && old.Offer.Starting
		}
	}
	sameItems := old != nil && old.Entry == e && old.Offer.Listing == next.Offer.Listing && slices.Equal(old.Unapproved, next.Unapproved)
	switch {
	case sameItems && old.Offer == next.Offer && old.Latest == next.Latest:
		return old
	case sameItems:
		next.Section = old.Section
	default:
		next.Section = catalog.NewSection(r.style, e.Config.Name, e.Prefix, e.Config.Tools, next.Offer.Listing, next.Unapproved)
	}
	return new(next)
}

func (r *registry) offer(p *Profile, e *Entry) backend.Offer {
	offer, sent := r.local[e.Local][InstanceKey{}]
	if e.Remote {
		offer, sent = r.remote[backend.Key{Profile: p.Config.Profile, Server: e.Config.Name}]
	}
	if !sent {
		return e.Initial
	}
	if offer.Starting && offer.Listing == nil {
		offer.Listing = e.Initial.Listing
	}
	return offer
}
