package registry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// This file explains names that lead nowhere.

// UnknownProfile is the error for a profile that does not exist.
func UnknownProfile(name string) error {
	return failure.NotSent(messages.UnknownServer, "", fmt.Sprintf("there is no profile %q", name), "")
}

// UnknownServer is the error for a server that the profile does not have.
func (p *Profile) UnknownServer(name string) error {
	near := suggest.Nearest(name, slices.Sorted(maps.Keys(p.ByName)))
	return failure.NotSent(messages.UnknownServer, name, "no server of that name is configured", didYouMean(near, "List the servers to see their names."))
}

// unknownName explains why a request names nothing. s is the server that it was meant for, or nil.
func (p *ProfileState) unknownName(s *ServerState, req *messages.Request) error {
	var server string
	if s != nil {
		server = s.Config.Name
	}
	if req.Method == messages.ReadResource {
		return failure.NotSent(messages.Unsupported, server, "it does not offer resources", "")
	}
	if why, ok := p.withheld(s, req); ok {
		if slices.Contains(s.Unapproved, why) {
			return failure.NotSent(messages.NeedsApproval, server, why.Reason, "")
		}
		return failure.NotSent(messages.Unsupported, server, why.Reason, "")
	}
	what := "tool"
	if req.Method == messages.GetPrompt {
		what = "prompt"
	}
	return failure.NotSent(messages.UnknownName, server, "there is no such "+what, didYouMean(p.nearest(req), "List the "+what+"s to see their names."))
}

// nearest returns the names, in the form that req uses, that it may have meant.
func (p *ProfileState) nearest(req *messages.Request) []string {
	if req.Method == messages.CallTool && req.Server == "" {
		return p.Index.Suggest(req.Name)
	}
	var names []string
	add := func(server, name, original string) {
		switch req.Server {
		case "":
			names = append(names, name)
		case server:
			names = append(names, original)
		}
	}
	if req.Method == messages.GetPrompt {
		for _, prompt := range p.Index.Catalog().Prompts {
			add(prompt.Server, prompt.Name, prompt.Original)
		}
	} else {
		for _, tool := range p.Index.Catalog().Tools {
			add(tool.Server, tool.Name, tool.Original)
		}
	}
	return suggest.Nearest(req.Name, names)
}

func (p *ProfileState) withheld(s *ServerState, req *messages.Request) (messages.Withheld, bool) {
	switch {
	case s == nil || req.Method != messages.CallTool:
	case req.Server == "":
		return p.Index.Withheld(req.Name)
	default:
		for _, w := range s.Section.Withheld() {
			if w.Tool == req.Name {
				return w, true
			}
		}
	}
	return messages.Withheld{}, false
}

func didYouMean(names []string, otherwise string) string {
	if len(names) == 0 {
		return otherwise
	}
	return fmt.Sprintf("Did you mean %s?", strings.Join(names, " or "))
}
