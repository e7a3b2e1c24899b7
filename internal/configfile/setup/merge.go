package setup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A candidate is an entry that mcp.toml has or is about to get.
type candidate struct {
	name  string
	entry *document.Node
	// origin is the entry that it was made from, or nil if it is in the file.
	origin *Found
	// path is where it is in the file. It is nil for a name that config.yaml holds.
	path []string
}

// A merger decides which of the editors' entries are the same server.
type merger struct {
	*Home
	candidates []*candidate
}

func (m *merger) add(f *Found) error {
	f.Outcome = Skipped
	if f.entry.Node == nil {
		return nil
	}
	if m.runsGateway(f.entry.Node) {
		f.Outcome, f.Notes = Connected, nil
		return nil
	}
	if err := cmp.Or(checkApproved(f), validate(f)); err != nil {
		f.notef("it is left out: %v", err)
		return nil
	}
	for _, dir := range f.entry.OffIn {
		f.notef("%s turns it off in %s, which is not carried over", f.Editor, dir)
	}
	if s := m.duplicate(f); s != nil {
		return m.mergeInto(s, f)
	}
	f.Outcome, f.As = Added, f.Name
	if existing := m.named(f.Name); existing != nil {
		if f.Source == m.hermes.Path {
			f.Outcome, f.As = Skipped, ""
			f.notef("it is left out: mcp.toml has a different entry of this name, which wins")
			return nil
		}
		f.Outcome, f.As = Conflict, m.freeName(f)
		where := "the config"
		if existing.origin != nil {
			where = string(existing.origin.Editor)
		}
		f.notef("it differs in %s from the %q of %s, so it is named %q", m.difference(existing, f), f.Name, where, f.As)
	}
	m.candidates = append(m.candidates, &candidate{name: f.As, entry: withEditorDefaults(f), origin: f})
	return nil
}

// checkApproved refuses a server that came with a project, unless the user has agreed
// to run it. Where the editor cannot tell us, naming the file is that agreement.
func checkApproved(f *Found) error {
	switch {
	case f.entry.Approval == editors.NotApproved:
		return fmt.Errorf("%s has not approved this server of the project; approve it there, and import again", f.Editor)
	case f.entry.Approval == editors.ApprovalUnknown && !f.source.named:
		return fmt.Errorf("it is not known that %s has approved this server of the project; if you trust the file, import it by name", f.Editor)
	default:
		return nil
	}
}

// validate returns what is wrong with an entry whatever its variables hold.
func validate(f *Found) error {
	s := launchOf(f.entry.Node, same)
	if strings.Contains(s.URL, "${") {
		s.URL = "https://variable.invalid"
	}
	s.Name = f.Name
	s = resolve(s)
	if s.Err != nil {
		return errors.New(redact.New(s.Secrets).String(s.Err.Error()))
	}
	return nil
}

// withEditorDefaults returns the entry with the keys that spell out its editor's defaults.
func withEditorDefaults(f *Found) *document.Node {
	entry := f.entry.Node
	if f.Editor == editors.Hermes {
		return entry
	}
	if !entry.Has("supports_parallel_tool_calls") {
		entry = entry.With(document.Bare("true"), "supports_parallel_tool_calls")
	}
	if !entry.Has("share") && !entry.Has("roots") && offersRoots(f.Editor) && launches(entry, usesRoots()) {
		f.notef("it works in its client's roots, so each client gets an instance of its own")
		entry = entry.With(document.Text(string(config.ShareClient)), "share")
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

// usesRoots are the servers that work in the directories that their client names.
var usesRoots = lazy.Regexp(`(?i)server-filesystem|filesystem-(mcp|server)|mcp[/-]filesystem`)

func isStateful(entry *document.Node) bool { return launches(entry, stateful()) }

func launches(entry *document.Node, servers *regexp.Regexp) bool {
	return servers.MatchString(entry.At("command").Text) || slices.ContainsFunc(entry.At("args").Strings(), servers.MatchString)
}

func (m *merger) named(name string) *candidate {
	if i := slices.IndexFunc(m.candidates, func(s *candidate) bool { return s.name == name }); i >= 0 {
		return m.candidates[i]
	}
	return nil
}

func (m *merger) freeName(f *Found) string {
	stem := f.Name + "-" + f.Editor.Slug()
	if f.Project != "" {
		stem = f.Name + "-" + filepath.Base(f.Project)
	}
	name := stem
	for n := 2; m.named(name) != nil; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

// duplicate returns the candidate that launches the same server under the same name,
// however that is capitalised, or under one that a conflict gave it.
func (m *merger) duplicate(f *Found) *candidate {
	var best *candidate
	for _, s := range m.candidates {
		renamed := strings.HasPrefix(s.name, f.Name+"-") && m.named(f.Name) != nil && (s.origin == nil || s.origin.Name == f.Name)
		if !strings.EqualFold(s.name, f.Name) && !renamed || m.launchDifference(s.entry, f.entry.Node) != "" || m.variablesMayDiffer(s, f) {
			continue
		}
		// A filter must not take tools from an editor that had them, unless the user wrote it here.
		switch filter := s.entry.At("tools"); {
		case document.Equal(filter, f.entry.Node.At("tools")):
			return s
		case best == nil && (s.origin == nil || document.Equal(filter, &document.Node{})):
			best = s
		}
	}
	return best
}

// variablesMayDiffer reports whether s is for other projects than f, and either has a
// variable whose value in its own project we cannot see from here.
func (m *merger) variablesMayDiffer(s *candidate, f *Found) bool {
	return f.Project != "" && !m.covers(s, f) && (mayDifferByProject(s.entry) || mayDifferByProject(f.entry.Node))
}

// covers reports whether s is offered wherever f is.
func (m *merger) covers(s *candidate, f *Found) bool {
	projects := s.entry.At("projects").Strings()
	return len(projects) == 0 || slices.ContainsFunc(projects, func(dir string) bool { return editors.Within(f.Project, m.expand(dir)) })
}

func (m *merger) difference(s *candidate, f *Found) string {
	if m.variablesMayDiffer(s, f) {
		return cmp.Or(m.launchDifference(s.entry, f.entry.Node), "its project's variables")
	}
	return cmp.Or(m.launchDifference(s.entry, f.entry.Node), "tools")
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
	s := launchOf(entry, m.expand)
	for _, name := range entry.At("pass_env").Strings() {
		s.Env[name] = cmp.Or(s.Env[name], m.expand("${"+name+"}"))
	}
	if s.Command == "npx" && len(s.Args) > 0 && (s.Args[0] == "-y" || s.Args[0] == "--yes") {
		s.Args = s.Args[1:]
	}
	return s
}

// mergeInto records that f is the same server as s, and widens the projects of s to cover it.
func (m *merger) mergeInto(s *candidate, f *Found) error {
	f.Outcome, f.As = Present, s.name
	if s.origin != nil {
		f.Outcome = Merged
		s.mergeSettings(f)
	}
	switch {
	case m.covers(s, f):
		return nil
	case f.Project == "" || s.origin == nil && s.path == nil:
		f.skipReason = "the entry in the config is limited to other projects"
		f.notef("%s", f.skipReason)
		return nil
	}
	list := document.Texts(append(s.entry.At("projects").Strings(), editors.Escape(f.Project))...)
	s.entry = s.entry.With(list, "projects")
	if s.origin != nil {
		return nil
	}
	f.Outcome = Merged
	return m.own.Set(list, append(slices.Clip(s.path), "projects")...)
}

// mergeSettings takes from a duplicate the settings that a new entry lacks, and notes those
// in which they disagree.
func (s *candidate) mergeSettings(f *Found) {
	if isOff(s.entry) && !isOff(f.entry.Node) && s.origin.Editor != editors.Hermes {
		s.entry = s.entry.With(nil, "enabled").With(nil, "disabled")
		s.origin.notef("it is off here, but on in %s, so it is imported as on", f.Editor)
	}
	for _, member := range f.entry.Node.Members {
		switch own := s.entry.At(member.Key); member.Key {
		case "command", "args", "env", "pass_env", "cwd", "url", "headers", "enabled", "disabled":
		case "tools":
			if !document.Equal(own, member.Value) {
				f.notef("its tool filter is not carried over, since %s offers every tool", s.origin.Editor)
			}
		default:
			if own.Kind == document.Null {
				s.entry = s.entry.With(member.Value, member.Key)
			} else if !document.Equal(own, member.Value) {
				f.notef("its %s differs from that of %s, which is kept", member.Key, s.origin.Editor)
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
