package catalog

import (
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	maxSuggestions = 3
	// maxCandidates bounds the work that a caller can cause with a wrong name.
	maxCandidates = 10000
)

// Suggest returns a few names of listed tools that name may have meant.
func (x *Index) Suggest(name string) []string {
	if s := x.section(name); s != nil {
		return s.nearest(name)
	}
	var unprefixed, candidates []string
	for _, part := range x.parts {
		if part.Hidden {
			continue
		}
		if tool, ok := part.Tool(name); ok && !tool.AppOnly && len(unprefixed) < maxSuggestions {
			unprefixed = append(unprefixed, tool.Name)
		}
		if len(candidates) < maxCandidates {
			candidates = part.appendNames(candidates)
		}
	}
	if len(unprefixed) > 0 {
		return unprefixed
	}
	return suggest.Nearest(name, candidates)
}

// nearest compares names without the stem, which would make them all look alike.
func (s *Section) nearest(name string) []string {
	candidates := s.appendNames(nil)
	for i, candidate := range candidates {
		candidates[i] = strings.TrimPrefix(candidate, s.stem)
	}
	var names []string
	for _, near := range suggest.Nearest(strings.TrimPrefix(name, s.stem), candidates) {
		names = append(names, s.stem+near)
	}
	return names
}

func (s *Section) appendNames(names []string) []string {
	for _, tools := range [][]messages.Tool{s.tools, s.utilities} {
		for i := range tools {
			names = append(names, tools[i].Name)
		}
	}
	return names
}
