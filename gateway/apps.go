package gateway

import (
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A view calls tools by its server's own names, which are fixed in its HTML. So the merged
// endpoint also takes those, for servers that have views, wherever one leads to a single tool.

// indexAppNames returns the tools that a view may call, by their own names.
func (l *listing) indexAppNames() map[string][]*messages.Tool {
	hasApp := map[string]bool{}
	for t := range l.allTools {
		hasApp[t.Server] = hasApp[t.Server] || t.View != "" || t.AppOnly
	}
	for _, r := range l.catalog.Resources {
		hasApp[r.Server] = hasApp[r.Server] || strings.HasPrefix(r.URI, extension.ViewScheme)
	}
	index := map[string][]*messages.Tool{}
	for t := range l.allTools {
		if hasApp[t.Server] && l.endpoint.merged() && l.tools()[t.Original] == nil && extension.VisibleTo(jsonrpc.Get(t.Raw, "_meta"), "app") {
			index[t.Original] = append(index[t.Original], t)
		}
	}
	return index
}

// listedName is the tool's name on the endpoint. A host may check a view's call against the
// list, so a tool that only views call has its own name there if it can.
func (l *listing) listedName(t *messages.Tool) string {
	if same := l.appNames()[t.Original]; t.AppOnly && len(same) == 1 && same[0].Server == t.Server {
		return t.Original
	}
	return t.Name
}

// resolveAppName gives a call by a server's own name the merged one. It returns a refusal, or nothing.
func resolveAppName(r *request, req *messages.Request) reply {
	l := r.client.listing()
	if req.Method != messages.CallTool || !l.endpoint.merged() || l.tools()[req.Name] != nil {
		return reply{}
	}
	if l.target(req).Server == "" && !r.wrapped {
		l = r.awaitListing()
	}
	switch same := l.appNames()[req.Name]; {
	case len(same) == 0 || r.wrapped:
	case len(same) == 1:
		req.Name = same[0].Name
	default:
		var names []string
		for _, t := range same {
			names = append(names, t.Name)
		}
		return invalidParams("several servers have the tool %.200q: %.2000s. For a view, use its server's own endpoint", req.Name, strings.Join(names, " "))
	}
	return reply{}
}

// isAppOnly reports whether a call is of a tool for views alone. Its server may still be starting.
func isAppOnly(r *request, req *messages.Request) bool {
	tool := r.client.listing().tools()[req.Name]
	if tool == nil {
		tool = r.awaitListing().tools()[req.Name]
	}
	return tool != nil && tool.AppOnly
}
