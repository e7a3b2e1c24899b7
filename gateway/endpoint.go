package gateway

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/gateway/internal/uris"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An endpoint is one profile's servers, or one of them, as all its clients see it.
type endpoint struct {
	view       *actors.View
	profile    string
	server     string // empty when merged
	dir        string // the clients' directory, if they have one
	utilities  bool
	search     bool
	inlineRefs bool
	links      uris.Links

	latest atomic.Pointer[listing]

	mu sync.Mutex // held to replace latest
	// own are the listings of clients that have instances, until asOf is closed.
	own  map[*messages.Catalog]*listing
	asOf <-chan struct{}
}

// endpoints holds the endpoints that clients share.
type endpoints struct {
	sys  *actors.System
	opts *Options

	mu      sync.RWMutex
	byScope map[Scope]*endpoint
}

// get returns what serves a profile's server, or all of them, if it exists.
func (t *endpoints) get(key Scope) (*endpoint, error) {
	profile, server := key.Profile, key.Server
	t.mu.RLock()
	e, known := t.byScope[key]
	t.mu.RUnlock()
	if !known {
		e = &endpoint{
			view: t.sys.Profile(profile), profile: profile, server: server, dir: key.Dir,
			utilities: t.opts.UtilityTools, search: t.opts.Search || key.Search, inlineRefs: t.opts.InlineRefs,
		}
	}
	switch {
	case e.view.Config() == nil:
		return nil, fmt.Errorf("there is no profile %q", profile)
	case server != "" && len(e.listing().offers) == 0:
		return nil, fmt.Errorf("no server named %q is enabled", server)
	case known, key.Dir != "": // one for a directory is not kept, and ends with its client
		return e, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byScope[key] == nil {
		// A service adds and removes profiles for as long as it runs.
		maps.DeleteFunc(t.byScope, func(_ Scope, old *endpoint) bool { return old.view.Config() == nil })
		t.byScope[key] = e
	}
	return t.byScope[key], nil
}

func (e *endpoint) inlinesRefs() bool {
	cfg := e.view.Config()
	return e.inlineRefs || cfg != nil && cfg.Gateway.InlineRefs
}

func (e *endpoint) merged() bool { return e.server == "" }

// listing returns what the endpoint offers a client that has no instance.
func (e *endpoint) listing() *listing {
	if l := e.latest.Load(); l != nil && l.whole == e.view.Catalog() {
		return l
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	l := e.latest.Load()
	if catalog := e.view.Catalog(); l == nil || l.whole != catalog {
		l = newListing(e, catalog)
		e.latest.Store(l)
	}
	return l
}

// listingOf returns the listing of a client's own catalog.
func (e *endpoint) listingOf(catalog *messages.Catalog) *listing {
	if l := e.listing(); l.whole == catalog {
		return l
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if changed := e.view.Changed(); changed != e.asOf {
		e.own, e.asOf = map[*messages.Catalog]*listing{}, changed
	}
	if e.own[catalog] == nil {
		e.own[catalog] = newListing(e, catalog)
	}
	return e.own[catalog]
}
