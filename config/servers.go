package config

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
)

// readServers adds a file's entries, which replace those of the same name from earlier files.
func (l *loader) readServers(file *editors.File) {
	for _, m := range file.Shadowed {
		l.warn(Warning{File: file.Path, Line: m.Line, Server: m.Key, Text: "this entry is ignored: a later one has the same name"})
	}
	self := editors.Gateway{Root: l.opts.home, Home: l.config.Home, Profile: l.config.Profile, Files: l.config.Files}
	// read has what this file gave under each name.
	read := map[string]*document.Node{}
	for _, e := range file.Entries {
		warn := func(text string) { l.warn(Warning{File: file.Path, Line: e.Line, Server: e.Name, Text: text}) }
		for _, note := range e.Notes {
			warn(note)
		}
		if e.Node == nil {
			continue
		}
		node := e.Node
		if e.Project != "" && node.Kind == document.Map {
			node = node.With(document.Texts(editors.Escape(e.Project)), "projects")
		}
		s := l.readServer(file.Path, document.Member{Key: e.Name, Line: e.Line, Value: node}, file.Project)
		if s.Kind() == Stdio && self.IsRunBy(s.Command, s.Args, s.Env) {
			continue
		}
		if slices.ContainsFunc(e.OffIn, func(dir string) bool { return editors.Within(l.opts.workDir, dir) }) {
			s.Disabled, s.Err = true, nil
		}

		switch earlier, again := read[s.Name]; {
		case !again:
		case e.Project == "":
			warn("this entry replaces an earlier one of the same name")
		case document.Equal(earlier, e.Node):
			if known := &l.config.Servers[l.indexes[s.Name]]; len(known.Projects) > 0 {
				known.Projects = append(known.Projects, s.Projects...)
			}
			continue
		case s.OfferedIn(l.opts.workDir):
			// The project that we are in keeps the plain name.
			if known := l.config.Servers[l.indexes[s.Name]]; len(known.Projects) > 0 && !known.OfferedIn(l.opts.workDir) {
				l.addRenamed(known)
			}
		default:
			l.addRenamed(s)
			continue
		}
		read[s.Name] = e.Node
		l.add(s)
	}
}

func (l *loader) add(s Server) {
	if i, known := l.indexes[s.Name]; known {
		l.config.Servers[i] = s
		return
	}
	l.indexes[s.Name] = len(l.config.Servers)
	l.config.Servers = append(l.config.Servers, s)
}

// addRenamed keeps a project's server whose name another has, under a longer one.
func (l *loader) addRenamed(s Server) {
	if len(s.Projects) == 0 {
		return
	}
	written := s.Name
	s.Name = written + "-" + filepath.Base(s.Projects[0])
	for n, stem := 2, s.Name; ; n++ {
		if _, taken := l.indexes[s.Name]; !taken {
			break
		}
		s.Name = fmt.Sprintf("%s-%d", stem, n)
	}
	l.warn(Warning{File: s.Source, Server: written, Text: fmt.Sprintf("the one of %s is named %q, since another has this name", s.Projects[0], s.Name)})
	l.add(s)
}
