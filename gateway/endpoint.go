package gateway

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/gateway/internal/uris"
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

	mu     sync.Mutex // held to replace latest
	latest atomic.Pointer[listing]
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
		t.byScope[key] = e
	}
	return t.byScope[key], nil
}

func (e *endpoint) merged() bool { return e.server == "" }

// listing returns what the endpoint offers now.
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

// awaitListing returns the listing once it lacks no server that is still starting, or
// as it is at the deadline or the end of ctx. It calls waiting before it waits.
func (e *endpoint) awaitListing(ctx context.Context, deadline time.Time, waiting func()) *listing {
	if l := e.listing(); !l.partial || !time.Now().Before(deadline) {
		return l
	}
	waiting()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		changed := e.view.Changed()
		if l := e.listing(); !l.partial || ctx.Err() != nil {
			return l
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
