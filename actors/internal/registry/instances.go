package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
)

// An InstanceKey names one instance of a server. The zero value is the shared actor.
type InstanceKey struct {
	Name string
	// Serial tells apart those that have had one name.
	Serial int
}

// A Viewer says whether a caller uses an instance of an entry's local server, and which. The
// key is zero if it has none yet.
type Viewer func(*Entry) (key InstanceKey, own bool)

// SeenBy returns the state of the instance that a caller uses, or else s. s may be nil.
func (s *ServerState) SeenBy(viewer Viewer) *ServerState {
	if s == nil || s.unstarted == nil {
		return s
	}
	key, own := viewer(s.Entry)
	if !own {
		return s
	}
	return cmp.Or(s.Instances[key], s.unstarted)
}

// SeenBy returns the profile with the lists of a caller's own instances. Callers that use the
// same ones get the same pointer.
func (p *ProfileState) SeenBy(viewer Viewer) *ProfileState {
	var key []byte
	var own []*ServerState
	for _, s := range p.OnDemand {
		if seen := s.SeenBy(viewer); seen != s {
			key, own = fmt.Appendf(key, "%d:%d ", p.ByName[s.Config.Name], seen.Instance.Serial), append(own, seen)
		}
	}
	if own == nil {
		return p
	}
	view, known := p.views.Load(string(key))
	if !known {
		servers := slices.Clone(p.Servers)
		for _, s := range own {
			servers[p.ByName[s.Config.Name]] = s
		}
		view, _ = p.views.LoadOrStore(string(key), &ProfileState{Profile: p.Profile, Servers: servers, Index: merge(p.Profile, servers)})
	}
	return view.(*ProfileState)
}

// withInstances returns s with the states of its instances. It returns old itself when nothing has changed.
func (r *registry) withInstances(p *Profile, s, old *ServerState) *ServerState {
	if s.Local == nil || !s.Config.Share.PerCaller() {
		return s
	}
	next := *s
	if old == nil {
		old = &ServerState{}
	}
	next.unstarted = r.stateOf(p, s.Entry, InstanceKey{}, backend.Offer{Listing: s.Latest.Listing, Deferred: true}, old.unstarted)
	next.Instances = map[InstanceKey]*ServerState{}
	for key, offer := range r.local[s.Local] {
		if key != (InstanceKey{}) {
			next.Instances[key] = r.stateOf(p, s.Entry, key, offer, old.Instances[key])
		}
	}
	if s == old && maps.Equal(next.Instances, old.Instances) {
		return old
	}
	return &next
}
