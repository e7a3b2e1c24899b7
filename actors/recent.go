package actors

import (
	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
)

// Recent implements [backend.Tree].
func (t *tree) Recent(k backend.Key, instance string, stderrLines int) (recent backend.Recent) {
	s := t.registry.Snapshot().Profiles[k.Profile].Server(k.Server)
	if s == nil {
		return recent
	}
	if own := instanceState(s, instance); !own.Offer.Parked {
		recent.Tools = own.Section.Tools()
	}
	local := localOf(s.Entry)
	if local == nil {
		return recent
	}
	ref := local.shared
	if instance != "" {
		ref = (*local.instances.Load())[instance].ref
	}
	if ref != nil {
		recent.Events, recent.Stderr = ref.Events(k.Profile), ref.Spec().Stderr.Tail(stderrLines)
	}
	return recent
}

// instanceState returns the state of the latest instance of a name, or else s.
func instanceState(s *registry.ServerState, name string) *registry.ServerState {
	own := s
	for key, instance := range s.Instances {
		if key.Name == name && key.Serial > own.Instance.Serial {
			own = instance
		}
	}
	return own
}
