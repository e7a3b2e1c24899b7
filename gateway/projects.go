package gateway

import (
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// filterByDir returns a catalog without the servers whose projects leave dir out, and
// the offers of those.
func filterByDir(dir string, cfg *config.Config, c *messages.Catalog) (*messages.Catalog, []messages.Offer) {
	if cfg == nil {
		return c, nil
	}
	out := map[string]bool{}
	for i := range cfg.Servers {
		if s := &cfg.Servers[i]; !s.OfferedIn(dir) {
			out[s.Name] = true
		}
	}
	if len(out) == 0 {
		return c, nil
	}
	isOffer := func(o messages.Offer) bool { return out[o.Server] }
	isTool := func(t messages.Tool) bool { return out[t.Server] }
	isResource := func(r messages.Resource) bool { return out[r.Server] }
	return &messages.Catalog{
		Servers:   without(c.Servers, isOffer),
		Tools:     without(c.Tools, isTool),
		AppTools:  without(c.AppTools, isTool),
		Utilities: without(c.Utilities, isTool),
		Prompts:   without(c.Prompts, func(p messages.Prompt) bool { return out[p.Server] }),
		Resources: without(c.Resources, isResource),
		Templates: without(c.Templates, isResource),
	}, without(c.Servers, func(o messages.Offer) bool { return !isOffer(o) })
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// checkProject refuses a request for a server that belongs to other directories.
func checkProject(l *listing, req *messages.Request) error {
	for _, o := range l.elsewhere {
		if req.Server == o.Server ||
			req.Server == "" && l.hasPrefix(req.Name, o) && len(l.target(req).Prefix) < len(o.Prefix) {
			return &messages.Error{
				Kind: messages.UnknownServer, Server: o.Server, RetrySafe: true,
				Cause: "it is offered only in its projects, and this client works in none of them",
			}
		}
	}
	return nil
}
