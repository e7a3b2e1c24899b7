package setup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A slot is a name in mcp.toml, taken or about to be.
type slot struct {
	name  string
	entry *document.Node
	// first is the entry that it was made from, or nil if it is in the file.
	first *Found
	// path is where it is in the file. It is nil for a name that config.yaml holds.
	path []string
}

// A merger settles which entries of other hosts are the same server.
type merger struct {
	*Home
	slots []*slot
}

func (m *merger) take(f *Found) error {
	if f.Outcome = Skipped; f.entry.Node == nil {
		return nil
	}
	if m.pointsBack(f.entry.Node) {
		f.Outcome, f.Notes = Connected, nil
		return nil
	}
	if err := unusable(f); err != nil {
		f.notef("it is left out: %v", err)
		return nil
	}
	for _, dir := range f.entry.OffIn {
		f.notef("%s turns it off in %s, which is not carried over", f.Host, dir)
	}
	if s := m.duplicate(f); s != nil {
		return m.join(s, f)
	}
	f.Outcome, f.As = Added, f.Name
	if rival := m.named(f.Name); rival != nil {
		if f.Source == m.hermes.Path {
			f.Outcome, f.As = Skipped, ""
			f.notef("it is left out: mcp.toml has a different entry of this name, which wins")
			return nil
		}
		f.Outcome, f.As = Conflict, m.freeName(f)
		where := "the config"
		if rival.first != nil {
			where = string(rival.first.Host)
		}
		f.notef("it differs in %s from the %q of %s, so it is named %q", m.difference(rival.entry, f.entry.Node), f.Name, where, f.As)
	}
	m.slots = append(m.slots, &slot{name: f.As, entry: adopt(f), first: f})
	return nil
}

// unusable returns what is wrong with an entry whatever its variables hold.
func unusable(f *Found) error {
	s := outline(f.entry.Node, same)
	if strings.Contains(s.URL, "${") {
		s.URL = "https://variable.invalid"
	}
	s.Name = f.Name
	if s = resolve(s); s.Err != nil {
		return errors.New(redact.New(s.Secrets).String(s.Err.Error()))
	}
	return nil
}

// adopt returns the entry with what its host did without being told.
func adopt(f *Found) *document.Node {
	entry := f.entry.Node
	if f.Host == editors.Hermes {
		return entry
	}
	if !entry.Has("supports_parallel_tool_calls") {
		entry = entry.With(document.Bare("true"), "supports_parallel_tool_calls")
	}
	if f.Project != "" {
		entry = entry.With(document.Texts(editors.Escape(f.Project)), "projects")
		// The editor ran it in the project's directory.
		if entry.Has("command") && !entry.Has("share") && !isStateful(entry) {
			entry = entry.With(document.Text(string(config.ShareProject)), "share")
		}
	}
	return entry
}

// stateful are the servers that keep one conversation's browser, shell or thoughts.
var stateful = lazy.Regexp(`(?i)@playwright/mcp|playwright-mcp|mcp[/-](server-)?playwright|puppeteer|chrome-devtools-mcp|browsermcp` +
	`|browser-use|mcp-selenium|sequential-?thinking|desktop-commander|\bserena\b`)

func isStateful(entry *document.Node) bool {
	return stateful().MatchString(entry.At("command").Text) || slices.ContainsFunc(entry.At("args").Strings(), stateful().MatchString)
}

func (m *merger) named(name string) *slot {
	if i := slices.IndexFunc(m.slots, func(s *slot) bool { return s.name == name }); i >= 0 {
		return m.slots[i]
	}
	return nil
}

func (m *merger) freeName(f *Found) string {
	stem := f.Name + "-" + f.Host.Slug()
	if f.Project != "" {
		stem = f.Name + "-" + filepath.Base(f.Project)
	}
	name := stem
	for n := 2; m.named(name) != nil; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

// duplicate returns the slot that launches the same server under the same name,
// however that is capitalised, or under one that a conflict gave it.
func (m *merger) duplicate(f *Found) *slot {
	var best *slot
	for _, s := range m.slots {
		renamed := strings.HasPrefix(s.name, f.Name+"-") && m.named(f.Name) != nil && (s.first == nil || s.first.Name == f.Name)
		if !strings.EqualFold(s.name, f.Name) && !renamed || m.launchDifference(s.entry, f.entry.Node) != "" {
			continue
		}
		// A filter must not take tools from a host that had them, unless the user wrote it here.
		switch filter := s.entry.At("tools"); {
		case document.Equal(filter, f.entry.Node.At("tools")):
			return s
		case best == nil && (s.first == nil || document.Equal(filter, &document.Node{})):
			best = s
		}
	}
	return best
}

func (m *merger) difference(a, b *document.Node) string {
	return cmp.Or(m.launchDifference(a, b), "tools")
}

// launchDifference names the first key in which two entries launch different things.
func (m *merger) launchDifference(a, b *document.Node) string {
	x, y := m.launch(a), m.launch(b)
	for _, field := range []struct {
		key  string
		x, y any
	}{
		{"url", x.URL, y.URL}, {"command", x.Command, y.Command}, {"args", x.Args, y.Args}, {"env", x.Env, y.Env},
		{"env_file", x.EnvFile, y.EnvFile}, {"cwd", x.Dir, y.Dir}, {"headers", x.Headers, y.Headers}, {"oauth", x.OAuth, y.OAuth},
	} {
		if !reflect.DeepEqual(field.x, field.y) {
			return field.key
		}
	}
	return ""
}

func (m *merger) launch(entry *document.Node) config.Server {
	s := outline(entry, m.expand)
	for _, name := range entry.At("pass_env").Strings() {
		s.Env[name] = cmp.Or(s.Env[name], m.expand("${"+name+"}"))
	}
	if s.Command == "npx" && len(s.Args) > 0 && (s.Args[0] == "-y" || s.Args[0] == "--yes") {
		s.Args = s.Args[1:]
	}
	return s
}

// join makes a slot serve one more host.
func (m *merger) join(s *slot, f *Found) error {
	f.Outcome, f.As = Present, s.name
	if s.first != nil {
		f.Outcome = Merged
		s.absorb(f)
	}
	projects := s.entry.At("projects").Strings()
	switch covered := slices.ContainsFunc(projects, func(dir string) bool { return editors.Within(f.Project, m.expand(dir)) }); {
	case len(projects) == 0 || covered:
		return nil
	case f.Project == "" || s.first == nil && s.path == nil:
		f.unfit = "the entry in the config is limited to other projects"
		f.notef("%s", f.unfit)
		return nil
	}
	list := document.Texts(append(projects, editors.Escape(f.Project))...)
	if s.entry = s.entry.With(list, "projects"); s.first != nil {
		return nil
	}
	f.Outcome = Merged
	return m.own.Set(list, append(slices.Clip(s.path), "projects")...)
}

// absorb takes from a duplicate the settings that a new entry lacks, and notes those
// in which they disagree.
func (s *slot) absorb(f *Found) {
	if isOff(s.entry) && !isOff(f.entry.Node) && s.first.Host != editors.Hermes {
		s.entry = s.entry.With(nil, "enabled").With(nil, "disabled")
		s.first.notef("it is off here, but on in %s, so it is imported as on", f.Host)
	}
	for _, member := range f.entry.Node.Members {
		switch own := s.entry.At(member.Key); member.Key {
		case "command", "args", "env", "pass_env", "cwd", "url", "headers", "enabled", "disabled":
		case "tools":
			if !document.Equal(own, member.Value) {
				f.notef("its tool filter is not carried over, since %s offers every tool", s.first.Host)
			}
		default:
			if own.Kind == document.Null {
				s.entry = s.entry.With(member.Value, member.Key)
			} else if !document.Equal(own, member.Value) {
				f.notef("its %s differs from that of %s, which is kept", member.Key, s.first.Host)
			}
		}
	}
}

func isOff(entry *document.Node) bool {
	is := func(key string, words ...string) bool {
		return slices.Contains(words, strings.ToLower(entry.At(key).Text))
	}
	return is("enabled", "false", "no", "off", "0") || is("disabled", "true", "yes", "on", "1")
}
