package catalog

import (
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Part is a section, and the state of its server.
type Part struct {
	*Section
	Starting bool
	// Hidden keeps the section's items out of the lists. Its names still resolve.
	Hidden bool
}

// An Index is the sections of one profile. It is safe for concurrent use.
type Index struct {
	parts  []Part
	byStem map[string]*Section

	once    sync.Once
	catalog *messages.Catalog
}

// A Target is what a name stands for.
type Target struct {
	Server string
	// One of Tool and Prompt is set.
	Tool   *messages.Tool
	Prompt *messages.Prompt
	// Utility is set, beside Tool, for a tool that is ours and not the server's.
	Utility Utility
}

// Merge joins sections whose prefixes come from one call to [Prefixes]. Its cost
// does not depend on the number of items.
func Merge(parts []Part) *Index {
	x := &Index{parts: slices.Clone(parts), byStem: make(map[string]*Section, len(parts))}
	for _, part := range parts {
		x.byStem[part.stem] = part.Section
	}
	return x
}

// section returns the one section that could hold name, or nil.
func (x *Index) section(name string) *Section {
	for stem := range possibleStems(name) {
		if s := x.byStem[stem]; s != nil {
			return s
		}
	}
	return nil
}

// Tool resolves the name of a tool or a utility.
func (x *Index) Tool(name string) (Target, bool) {
	s := x.section(name)
	if s == nil {
		return Target{}, false
	}
	if tool := s.toolsByName[name]; tool != nil {
		return Target{Server: s.server, Tool: tool}, true
	}
	for i := range s.utilities {
		if tool := &s.utilities[i]; tool.Name == name {
			return Target{Server: s.server, Tool: tool, Utility: s.utilityKinds[i]}, true
		}
	}
	return Target{}, false
}

// Prompt resolves the name of a prompt.
func (x *Index) Prompt(name string) (Target, bool) {
	s := x.section(name)
	if s == nil || s.promptsByName[name] == nil {
		return Target{}, false
	}
	return Target{Server: s.server, Prompt: s.promptsByName[name]}, true
}

// Owner returns the server whose prefix name has, whether or not it has such an item.
func (x *Index) Owner(name string) (server string, ok bool) {
	if s := x.section(name); s != nil {
		return s.server, true
	}
	return "", false
}

// Withheld says why the tool that would have this name is not offered.
func (x *Index) Withheld(name string) (w messages.Withheld, ok bool) {
	if s := x.section(name); s != nil {
		w, ok = s.withheldByName[name]
	}
	return w, ok
}

// Catalog returns the merged lists, which the first call builds.
func (x *Index) Catalog() *messages.Catalog {
	x.once.Do(func() { x.catalog = merge(x.parts) })
	return x.catalog
}

func merge(parts []Part) *messages.Catalog {
	tools := 0
	for _, part := range parts {
		tools += part.Len()
	}
	c := &messages.Catalog{Servers: make([]messages.Offer, len(parts)), Tools: make([]messages.Tool, 0, tools)}
	for i, part := range parts {
		offer := &c.Servers[i]
		*offer = messages.Offer{Server: part.server, Prefix: part.prefix, Starting: part.Starting}
		l := part.listing
		if l == nil {
			continue
		}
		offer.Revision, offer.Info, offer.Capabilities, offer.Instructions = l.Revision, l.Info, l.Capabilities, l.Instructions
		if part.Hidden {
			continue
		}
		offer.Listed = true
		c.Tools = append(c.Tools, part.tools...)
		c.AppTools = append(c.AppTools, part.appTools...)
		c.Utilities = append(c.Utilities, part.utilities...)
		c.Prompts = append(c.Prompts, part.prompts...)
		c.Resources = append(c.Resources, l.Resources...)
		c.Templates = append(c.Templates, l.Templates...)
	}
	// With no spare capacity, a reader who appends to a list gets a copy of it.
	c.Tools, c.Utilities, c.Prompts = slices.Clip(c.Tools), slices.Clip(c.Utilities), slices.Clip(c.Prompts)
	c.Resources, c.Templates, c.AppTools = slices.Clip(c.Resources), slices.Clip(c.Templates), slices.Clip(c.AppTools)
	return c
}
