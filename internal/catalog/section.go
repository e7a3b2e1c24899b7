package catalog

import (
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Section is one server's items, named and filtered for one profile.
type Section struct {
	server, prefix, stem string
	listing              *Listing

	tools     []messages.Tool
	appTools  []messages.Tool
	utilities []messages.Tool
	prompts   []messages.Prompt
	withheld  []messages.Withheld

	toolsByName, toolsByOriginal     map[string]*messages.Tool
	promptsByName, promptsByOriginal map[string]*messages.Prompt
	withheldByName                   map[string]messages.Withheld
	utilityKinds                     []Utility // of each of the utilities
}

// NewSection names and filters l, which is nil while the server's items are
// unknown. The prefix comes from [Prefixes]. The tools in withheld are left out.
func NewSection(style Style, server, prefix string, tools config.Tools, l *Listing, withheld []messages.Withheld) *Section {
	s := &Section{server: server, prefix: prefix, stem: style.Stem(prefix), listing: l}
	if l == nil {
		return s
	}
	native := s.addTools(style, newFilter(tools), withheld)
	for _, u := range offeredUtilities(tools, l) {
		// A name means the same whatever the filters are, so even a native tool
		// that is left out keeps its name from a utility.
		if name := style.plainName(s.stem, u.String()); !slices.Contains(native, name) {
			s.utilities = append(s.utilities, u.tool(server, name))
			s.utilityKinds = append(s.utilityKinds, u)
		}
	}
	s.addPrompts(style)
	return s
}

// addTools returns the names of all the server's tools, offered or not.
func (s *Section) addTools(style Style, allows func(string) bool, withheld []messages.Withheld) []string {
	l := s.listing
	originals := make([]string, 0, len(l.Tools))
	for i := range l.Tools {
		originals = append(originals, l.Tools[i].Original)
	}
	withheldByOriginal := map[string]messages.Withheld{}
	for _, w := range withheld {
		withheldByOriginal[w.Tool] = w
	}

	names := style.names(s.server, s.stem, originals)
	s.tools = make([]messages.Tool, 0, len(l.Tools))
	s.withheldByName = make(map[string]messages.Withheld, len(withheldByOriginal))
	for i, original := range originals {
		if !allows(original) {
			continue
		}
		if w, ok := withheldByOriginal[original]; ok {
			s.withheld = append(s.withheld, w)
			s.withheldByName[names[i]] = w
			continue
		}
		tool := l.Tools[i]
		tool.Name, tool.Server = names[i], s.server
		if tool.AppOnly {
			s.appTools = append(s.appTools, tool)
		} else {
			s.tools = append(s.tools, tool)
		}
	}

	s.toolsByName = make(map[string]*messages.Tool, len(s.tools))
	s.toolsByOriginal = make(map[string]*messages.Tool, len(s.tools))
	for _, tools := range [][]messages.Tool{s.tools, s.appTools} {
		for i := range tools {
			tool := &tools[i]
			s.toolsByName[tool.Name], s.toolsByOriginal[tool.Original] = tool, tool
		}
	}
	return names
}

func (s *Section) addPrompts(style Style) {
	s.prompts = slices.Clone(s.listing.Prompts)
	originals := make([]string, len(s.prompts))
	for i := range s.prompts {
		originals[i] = s.prompts[i].Original
	}
	s.promptsByName = make(map[string]*messages.Prompt, len(s.prompts))
	s.promptsByOriginal = make(map[string]*messages.Prompt, len(s.prompts))
	for i, name := range style.names(s.server, s.stem, originals) {
		prompt := &s.prompts[i]
		prompt.Name, prompt.Server = name, s.server
		s.promptsByName[name], s.promptsByOriginal[prompt.Original] = prompt, prompt
	}
}

// Tool finds an offered tool by the server's own name. Utilities have none.
func (s *Section) Tool(original string) (*messages.Tool, bool) {
	tool, ok := s.toolsByOriginal[original]
	return tool, ok
}

// Prompt finds a prompt by the server's own name.
func (s *Section) Prompt(original string) (*messages.Prompt, bool) {
	prompt, ok := s.promptsByOriginal[original]
	return prompt, ok
}

// Tools returns the tools that are offered. They must not be modified.
func (s *Section) Tools() []messages.Tool { return s.tools }

// Withheld returns the tools that pass the filters and still are not offered.
func (s *Section) Withheld() []messages.Withheld { return s.withheld }

// Len returns the number of offered tools, without the utilities.
func (s *Section) Len() int { return len(s.tools) }
