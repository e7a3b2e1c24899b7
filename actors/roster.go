package actors

import (
	"maps"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
)

// A roster is the profiles that the System should be running. It is immutable.
type roster struct {
	version  int
	profiles map[string]*profile
}

// A profile is one config, with each entry bound to the server that serves it.
type profile struct {
	config  *config.Config
	entries []entry
	byName  map[string]int
	pins    *pins.Store
}

// An entry is one profile's view of a server.
type entry struct {
	server *config.Server
	prefix string
	// handle is nil for an entry that is disabled, cannot be used, or is away.
	handle *handle
	// away says that its server is on another node of the cluster, or on none.
	away bool
}

// with returns the next roster, in which name stands for p, or for nothing.
func (r *roster) with(name string, p *profile) *roster {
	next := &roster{version: r.version + 1, profiles: make(map[string]*profile, len(r.profiles)+1)}
	maps.Copy(next.profiles, r.profiles)
	if next.profiles[name] = p; p == nil {
		delete(next.profiles, name)
	}
	return next
}

func (r *roster) longestTeardown() time.Duration {
	var longest time.Duration
	for _, p := range r.profiles {
		for _, e := range p.entries {
			longest = max(longest, max(e.server.Policy.StdinGrace, 0)+max(e.server.Policy.TermGrace, 0))
		}
	}
	// A server that was removed a moment ago is in no profile, and is still ending.
	return max(longest, stubbornGrace)
}

// prefixes returns the prefix that each server of p has. p may be nil.
func (p *profile) prefixes() map[string]string {
	held := map[string]string{}
	if p != nil {
		for _, e := range p.entries {
			held[e.server.Name] = e.prefix
		}
	}
	return held
}
