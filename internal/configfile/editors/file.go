package editors

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/textfile"
)

// A File is the servers in one editor's config.
type File struct {
	Path   string
	Editor Editor
	// Project is the directory that the file belongs to, or empty for the user's own.
	Project string
	// HasSection reports that the file has a place for servers, even an empty one.
	HasSection bool
	Entries    []Entry
	// Shadowed are the entries that a later one of the same name replaces.
	Shadowed []document.Member

	root     *document.Node
	userHome string
}

// An Entry is one server.
type Entry struct {
	Name string
	Line int
	// Path leads to the entry in its file.
	Path []string
	// Node is the entry in our format. It is nil if there is nothing to launch,
	// and then a note says why.
	Node *document.Node
	// Project is set for an entry that the user's own file gives to one project,
	// and OffIn lists the projects in which that file turns the entry off.
	Project  string
	OffIn    []string
	Approval Approval
	// Notes say what is not carried over.
	Notes []string
	// Incomplete reports that the server is unlikely to work without that.
	Incomplete bool
}

// Read translates the servers of a parsed file. An error is a *textfile.Error.
func Read(path string, root *document.Node, userHome string) (*File, error) {
	f := &File{Path: path, Editor: Recognise(path, root), Project: projectOf(path, userHome), root: root, userHome: userHome}
	for _, section := range f.sections() {
		if err := f.readSection(section); err != nil {
			return nil, err
		}
	}
	f.applySwitches()
	return f, nil
}

// sections returns the paths at which the file may list servers.
func (f *File) sections() [][]string {
	switch f.Editor {
	case Hermes, Codex:
		return [][]string{{"mcp_servers"}, {"mcpServers"}}
	case Zed:
		return [][]string{{"context_servers"}}
	case Goose:
		return [][]string{{"extensions"}}
	case Amp:
		return [][]string{{"amp.mcpServers"}, {"amp", "mcpServers"}}
	case Crush:
		return [][]string{{"mcp"}}
	case Kiro:
		return [][]string{{"mcpServers"}, {"powers", "mcpServers"}}
	case OpenCode:
		if servers := f.root.At("mcp", "servers"); servers.Kind == document.Map && !servers.Has("type") {
			return [][]string{{"mcp", "servers"}}
		}
		return [][]string{{"mcp"}}
	case VSCode:
		if path := vsCodeRoot(f.root); path != nil {
			return [][]string{path}
		}
	case ClaudeCode:
		// A plugin's file is the section itself.
		if !f.root.Has("mcpServers") && !f.root.Has("projects") && anyHas(values(f.root), "command", "url") {
			return [][]string{{}}
		}
		paths := [][]string{{"mcpServers"}}
		for _, project := range f.root.At("projects").Members {
			paths = append(paths, []string{"projects", project.Key, "mcpServers"})
		}
		return paths
	default:
	}
	return [][]string{{"mcpServers"}}
}

func (f *File) readSection(path []string) error {
	at := document.Member{Value: f.root}
	if len(path) > 0 {
		var found bool
		at, found = f.root.Get(path[0], path[1:]...)
		if !found {
			return nil
		}
	}
	f.HasSection = true
	section := at.Value
	if f.Editor == Continue && section.Kind == document.List {
		for i, item := range section.Items {
			line := at.Line
			if len(item.Members) > 0 {
				line = item.Members[0].Line
			}
			name := cmp.Or(item.At("name").Text, item.At("uses").Text, fmt.Sprintf("server-%d", i+1))
			f.Entries = append(f.Entries, f.translate(Entry{Name: name, Line: line, Path: append(slices.Clip(path), strconv.Itoa(i))}, item))
		}
		return nil
	}
	if section.Kind == document.Scalar || len(section.Items) > 0 {
		return &textfile.Error{Line: at.Line, Reason: fmt.Sprintf("%s must be a map from names to entries, not %s", at.Key, section.Kind)}
	}
	f.Shadowed = append(f.Shadowed, section.Shadowed...)
	for _, m := range section.Members {
		e := Entry{Name: m.Key, Line: m.Line, Path: append(slices.Clip(path), m.Key)}
		if len(path) > 1 && path[0] == "projects" {
			e.Project = filepath.Clean(path[1])
		}
		f.Entries = append(f.Entries, f.translate(e, m.Value))
	}
	return nil
}

// projectOf returns the project that a file configures, going by where it lies.
func projectOf(path, userHome string) string {
	dir := filepath.Dir(path)
	for _, location := range projectLocations() {
		depth := strings.Count(location.Path, "/")
		project := dir
		for range depth {
			project = filepath.Dir(project)
		}
		rest, _ := filepath.Rel(project, path)
		if ok, _ := filepath.Match(filepath.FromSlash(location.Path), rest); !ok {
			continue
		}
		// The same names hold the user's own servers in the home directory.
		if depth > 0 && SamePath(project, userHome) || isUserDir(dir, location.Editor, userHome) {
			return ""
		}
		return project
	}
	return ""
}

// isUserDir reports whether an editor keeps the user's own file in dir.
func isUserDir(dir string, editor Editor, userHome string) bool {
	switch editor {
	case Codex:
		return SamePath(dir, codexDir(userHome))
	case Gemini:
		return SamePath(dir, geminiDir(userHome))
	case OpenCode, Crush:
		return slices.ContainsFunc(settingsDirs(userHome), func(settings string) bool { return SamePath(dir, under(settings, editor.Slug())) })
	default:
		return false
	}
}
