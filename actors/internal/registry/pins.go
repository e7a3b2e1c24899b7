package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/actorsys"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// pinPoll is how soon an approval made by another process takes effect.
const pinPoll = time.Second

type (
	recheckPins struct{ actorsys.Quiet }
	pinsChecked struct {
		actorsys.Quiet
		check    *pinCheck
		listing  *catalog.Listing
		withheld []messages.Withheld
	}
)

// pinChecks compares the tools of untrusted servers with their pins, which are on disk,
// on goroutines that report to the registry.
type pinChecks struct {
	sys      *actorsys.System
	registry *actor.PID
	// checks are those of the last snapshot, and used those of the one being made.
	checks, used map[pinKey]*pinCheck
	poll         *time.Timer
}

// A pinKey outlasts a server's move or replacement, so that its tools stay listed meanwhile.
type pinKey struct {
	pins     *pins.Store
	server   string
	instance InstanceKey
}

type pinCheck struct {
	// listing is the last that was checked, and withheld the outcome.
	listing        *catalog.Listing
	withheld       []messages.Withheld
	running, stale bool
}

// check returns what is known of a server's pins, and starts to bring it up to date.
func (p *pinChecks) check(store *pins.Store, entry *config.Server, instance InstanceKey, listing *catalog.Listing) *pinCheck {
	key, sys, registry := pinKey{store, entry.Name, instance}, p.sys, p.registry
	c := cmp.Or(p.checks[key], &pinCheck{})
	if p.used == nil {
		p.used = map[pinKey]*pinCheck{}
	}
	p.used[key] = c
	if !c.running && (c.listing != listing || c.stale) {
		c.running, c.stale = true, false
		sys.Tasks.Go(func() {
			sys.Send(registry, pinsChecked{check: c, listing: listing, withheld: Unapproved(store, entry, listing)})
		})
	}
	if len(c.withheld) > 0 && p.poll == nil {
		p.poll = time.AfterFunc(pinPoll, func() { sys.Send(registry, recheckPins{}) })
	}
	return c
}

func (p *pinChecks) dropUnused() { p.checks, p.used = p.used, nil }

func (*pinChecks) record(m pinsChecked) {
	m.check.listing, m.check.withheld, m.check.running = m.listing, m.withheld, false
}

func (p *pinChecks) recheck() {
	p.stopPolling()
	for _, c := range p.checks {
		c.stale = len(c.withheld) > 0
	}
}

func (p *pinChecks) stopPolling() {
	if p.poll != nil {
		p.poll.Stop()
		p.poll = nil
	}
}

// Unapproved returns the tools of an untrusted server that must not be offered.
func Unapproved(store *pins.Store, entry *config.Server, l *catalog.Listing) []messages.Withheld {
	withheld, _ := store.Check(entry, Pinnable(entry, l)) // A failure withholds every tool, and is the reason given.
	return withheld
}

// Pinnable returns a listing without the entry's secrets in its definitions, since
// pins are written to disk and shown. That is l itself if they hold none.
func Pinnable(entry *config.Server, l *catalog.Listing) *catalog.Listing {
	secrets := redact.New(entry.Secrets).Following(entry.Fetched)
	if l == nil || !slices.ContainsFunc(l.Tools, func(t messages.Tool) bool { return secrets.ContainsJSON(t.Raw) }) {
		return l
	}
	tools := slices.Clone(l.Tools)
	for i := range tools {
		tools[i].Raw = secrets.ValuesInJSON(tools[i].Raw)
	}
	return &catalog.Listing{Tools: tools}
}
