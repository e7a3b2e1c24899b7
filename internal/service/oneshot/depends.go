package oneshot

import (
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// needed returns the target's servers, and then the enabled ones that they depend on.
func (t *Target) needed() []*config.Server {
	all := slices.Clone(t.Servers)
	for i := 0; i < len(all); i++ {
		for _, name := range all[i].DependsOn {
			if s, err := Find(t.Config, name); err == nil && !s.Disabled && !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}

// Catalog leaves out the servers that run only because the target's depend on them.
func (s *Session) Catalog() *messages.Catalog {
	c := s.System.Catalog()
	for _, extra := range s.needed()[len(s.Servers):] {
		c = &messages.Catalog{
			Servers:   without(c.Servers, func(o messages.Offer) bool { return o.Server == extra.Name }),
			Tools:     without(c.Tools, func(t messages.Tool) bool { return t.Server == extra.Name }),
			Utilities: without(c.Utilities, func(t messages.Tool) bool { return t.Server == extra.Name }),
			Prompts:   without(c.Prompts, func(p messages.Prompt) bool { return p.Server == extra.Name }),
			Resources: without(c.Resources, func(r messages.Resource) bool { return r.Server == extra.Name }),
			Templates: without(c.Templates, func(r messages.Resource) bool { return r.Server == extra.Name }),
		}
	}
	return c
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}
