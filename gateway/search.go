package gateway

import (
	"fmt"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/search"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// indexForSearch indexes the tools that the endpoint would otherwise list.
func (l *listing) indexForSearch() *search.Index {
	tools := slices.DeleteFunc(slices.Clone(l.offeredTools()), func(t messages.Tool) bool { return !l.holds(t.Server) })
	for i := range tools {
		t := &tools[i]
		if t.Raw = l.renamed(t.Raw, "name", t.Original, t.Name); !l.endpoint.merged() {
			t.Name = t.Original
		}
	}
	return search.New(tools)
}

// searched answers a call of the tools that search and describe. It turns one of
// the tool that calls into the call that it stands for, and returns nothing: that
// goes on as any other does.
func (r *request) searched(req *messages.Request) reply {
	var text string
	var err error
	switch req.Name {
	case search.SearchTool:
		text, err = r.settled().index().Search(req.Arguments)
	case search.DescribeTool:
		text, err = r.settled().index().Describe(req.Arguments)
	case search.CallTool:
		if req.Name, req.Arguments, err = search.Unwrap(req.Arguments); err == nil {
			r.wrapped = true
			return reply{}
		}
	default:
		return reply{}
	}
	if err != nil {
		return toolError(err)
	}
	return reply{result: fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, jsonrpc.Quote(text))}
}
