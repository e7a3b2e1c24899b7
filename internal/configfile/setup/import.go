package setup

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
)

// An Outcome is what became of an editor's entry.
type Outcome string

// The outcomes.
const (
	// Added has become an entry of the same name.
	Added Outcome = "added"
	// Conflict has become an entry of another name, since a different server has its own.
	Conflict Outcome = "conflict"
	// Merged is a duplicate of one that was added.
	Merged Outcome = "merged"
	// Present is in mcp.toml already.
	Present Outcome = "present"
	// Connected points at the gateway.
	Connected Outcome = "connected"
	// Skipped is left alone, and a note says why.
	Skipped Outcome = "skipped"
)

// A Found is one entry of an editor's config.
type Found struct {
	Name    string         `json:"name"`
	Editor  editors.Editor `json:"host"`
	Source  string         `json:"source"`
	Project string         `json:"project,omitempty"`
	Outcome Outcome        `json:"outcome"`
	// As is its name in mcp.toml.
	As    string   `json:"as,omitempty"`
	Notes []string `json:"notes,omitempty"`
	// Sharing says what changes for it once its editor is pointed at the gateway.
	Sharing []string `json:"sharing,omitempty"`

	source *Source
	entry  editors.Entry
	// skipReason says why the editor cannot use the gateway's entry in place of its own.
	skipReason string
}

func (f *Found) notef(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

// An Import is what [Home.Import] found and did. It holds no secrets.
type Import struct {
	Sources []*Source `json:"sources"`
	Servers []*Found  `json:"servers"`
	// Added are the new entries of mcp.toml, and Variables the secrets in .env.
	Added     []string `json:"added"`
	Variables []string `json:"variables"`
	// Environment names what changed under [mcp.environment].
	Environment []string `json:"environment"`
	// Tables are the new entries as TOML.
	Tables []string `json:"-"`
}

// Import adds the servers of the named files to mcp.toml, or with no names those of
// every editor that it finds. It runs nothing.
func (h *Home) Import(named []string) (*Import, error) {
	sources, err := readSources(h.hermes.Path, named)
	if err != nil {
		return nil, err
	}
	im := &Import{Sources: sources, Servers: []*Found{}, Added: []string{}, Variables: []string{}, Environment: []string{}}
	for _, s := range sources {
		if s.Error != "" {
			continue
		}
		for _, e := range s.file.Entries {
			im.Servers = append(im.Servers, &Found{
				Name: e.Name, Editor: s.Editor, Source: s.Path, Project: cmp.Or(e.Project, s.file.Project), Notes: e.Notes, source: s, entry: e,
			})
		}
	}
	// Servers that are used everywhere get the plain names.
	slices.SortStableFunc(im.Servers, func(a, b *Found) int { return cmp.Compare(min(len(a.Project), 1), min(len(b.Project), 1)) })

	m := merger{Home: h}
	for _, e := range h.entries(h.own) {
		m.candidates = append(m.candidates, &candidate{name: e.Name, entry: e.Node, path: e.Path})
	}
	if !slices.ContainsFunc(sources, func(s *Source) bool { return s.Path == h.hermes.Path }) {
		for _, e := range h.entries(h.hermes) {
			if !h.Has(e.Name) && !h.runsGateway(e.Node) {
				m.candidates = append(m.candidates, &candidate{name: e.Name, entry: e.Node})
			}
		}
	}
	for _, f := range im.Servers {
		if err := m.add(f); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(im.Servers, func(f *Found) bool { return f.Outcome != Skipped }) {
		changed, err := h.RecordEnvironment(os.Environ())
		if err != nil {
			return nil, err
		}
		im.Environment = append(im.Environment, changed...)
	}
	return im, m.write(im)
}

// write puts the new entries in mcp.toml, and notes what Load makes of them.
func (m *merger) write(im *Import) error {
	added := slices.DeleteFunc(slices.Clone(m.candidates), func(s *candidate) bool { return s.origin == nil })
	for _, s := range added {
		entry, variables, err := m.Put(s.name, dropEmpty(s.entry))
		if err != nil {
			return err
		}
		s.entry, im.Added, im.Variables = entry, append(im.Added, s.name), append(im.Variables, variables...)
	}
	cfg, err := m.Load()
	if err != nil {
		return err
	}
	for _, s := range added {
		for _, w := range cfg.Warnings {
			if w.File != m.own.Path || w.Server != s.name {
				continue
			}
			if w.UnknownKey == "" {
				s.origin.notef("%s", w.Text)
				continue
			}
			s.origin.notef("%s is not carried over: there is no such key here", w.UnknownKey)
			path := strings.Split(w.UnknownKey, ".")
			s.entry = s.entry.With(nil, path...)
			if err := m.own.Set(nil, append([]string{serversKey, s.name}, path...)...); err != nil {
				return err
			}
		}
		im.Tables = append(im.Tables, Table(s.name, s.entry))
	}
	for _, f := range im.Servers {
		m.checkReplaceable(f, cfg)
	}
	return nil
}

// dropEmpty drops the keys that are empty or repeat a default.
func dropEmpty(entry *document.Node) *document.Node {
	for _, m := range entry.Members {
		v := m.Value
		if document.Equal(v, &document.Node{}) || m.Key == "args" && len(v.Strings()) == 0 && len(v.Items) == 0 ||
			m.Key == "enabled" && v.Text == "true" || m.Key == "disabled" && v.Text == "false" {
			entry = entry.With(nil, m.Key)
		}
	}
	// TOML has no null. To us it is an empty variable, and a bare ~ in YAML is home.
	for _, key := range []string{"env", "headers"} {
		for _, m := range entry.At(key).Members {
			if m.Value.Kind == document.Null {
				entry = entry.With(document.Text(""), key, m.Key)
			}
		}
	}
	if args := entry.At("args"); args.Kind == document.List {
		list := &document.Node{Kind: document.List, Items: slices.Clone(args.Items)}
		for i, item := range list.Items {
			if item.Kind == document.Null {
				list.Items[i] = document.Text(item.Text)
			}
		}
		entry = entry.With(list, "args")
	}
	return entry
}
