package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// Marks are the placeholders in a template for what Load cannot know. They are Unicode's
// noncharacters, which are set aside for such use.
const (
	folderMark   = "\ufdd0"
	basenameMark = "\ufdd1"
	fileMark     = "\ufdd2" // on both sides of a path
	secretMark   = "\ufdd3" // before a fetched secret's reference, which stands where a path would
)

// A template is a value with marks in it and its other variables filled in, so
// that none is ever filled in twice.
type template struct {
	marked string
	// filled is what was last made of it. A field that holds anything else has
	// been set by the host since, and is left alone.
	filled string
}

// OfferedIn reports whether a caller that works in dir may use the server: either
// Projects is empty, or dir is in or below one of them.
func (s *Server) OfferedIn(dir string) bool {
	return len(s.Projects) == 0 || slices.ContainsFunc(s.Projects, func(project string) bool { return editors.Within(dir, project) })
}

// In returns a copy of the entry as it runs for a caller that works in dir, which
// becomes its ${workspaceFolder} and the base of its cwd. The copy is checked
// again, and its Err says if it cannot run there.
func (s *Server) In(dir string) Server {
	out := s.clone()
	if dir != "" {
		out.setWorkspace(filepath.Clean(dir))
		out.finish()
	}
	return out
}

func (s *Server) setWorkspace(dir string) {
	if s.Kind() == Stdio {
		cwd, known := s.templates["cwd"]
		if !known || cwd.filled != s.Dir {
			cwd = template{s.Dir, s.Dir}
		}
		if !filepath.IsAbs(cwd.marked) && !strings.HasPrefix(cwd.marked, folderMark) {
			cwd.marked = folderMark + string(filepath.Separator) + cwd.marked
			s.setTemplate("cwd", cwd)
		}
	}
	s.workspace = dir
	s.fillTemplates()
}

func (s *Server) setTemplate(key string, t template) {
	if s.templates == nil {
		s.templates = map[string]template{}
	}
	s.templates[key] = t
}

// fillTemplates makes each templated value afresh. A file or a secret that has not been read
// shows as it was written.
func (s *Server) fillTemplates() {
	folders := strings.NewReplacer(folderMark, s.workspace, basenameMark, filepath.Base(s.workspace))
	s.forEachText(func(key string, text *string) {
		t, ok := s.templates[key]
		if !ok || t.filled != *text {
			return
		}
		parts := strings.Split(t.marked, fileMark)
		for i, part := range parts {
			parts[i] = folders.Replace(part)
			if i%2 == 0 {
				continue
			}
			if content, read := s.files[part]; read {
				parts[i] = content
			} else if written, isSecret := strings.CutPrefix(part, secretMark); isSecret {
				parts[i] = written
			} else {
				parts[i] = "${file:" + part + "}"
			}
		}
		*text = strings.Join(parts, "")
		if key == "cwd" {
			*text = filepath.Clean(*text)
		}
		s.templates[key] = template{t.marked, *text}
	})
}

// keepTemplates takes the values in which marked, the same entry read with marks,
// differs from s.
func (s *Server) keepTemplates(marked *Server) {
	texts := map[string]string{}
	marked.forEachText(func(key string, text *string) { texts[key] = *text })
	s.forEachText(func(key string, text *string) {
		if texts[key] != *text {
			s.setTemplate(key, template{texts[key], *text})
		}
	})
}

// forEachText visits the values that can hold a template.
func (s *Server) forEachText(visit func(key string, text *string)) {
	visit("command", &s.Command)
	visit("cwd", &s.Dir)
	visit("env_file", &s.EnvFile)
	visit("url", &s.URL)
	visit("passphrase", &s.TLS.KeyPassword)
	if s.OAuth != nil {
		visit("client_id", &s.OAuth.ClientID)
		visit("client_secret", &s.OAuth.ClientSecret)
	}
	lists := map[string][]string{"args": s.Args, "roots": s.Roots}
	maps.Copy(lists, s.Sandbox.paths())
	for key, list := range lists {
		for i := range list {
			visit(key+"."+strconv.Itoa(i), &list[i])
		}
	}
	for prefix, pairs := range map[string]map[string]string{"env.": s.Env, "headers.": s.Headers} {
		for name, text := range pairs {
			visit(prefix+name, &text)
			pairs[name] = text
		}
	}
}

// dependsOnDirectory reports whether the entry means something else in another directory.
func (s *Server) dependsOnDirectory() bool {
	for t := range maps.Values(s.templates) {
		if strings.ContainsAny(t.marked, folderMark+basenameMark) {
			return true
		}
	}
	if s.Kind() != Stdio || s.Dir != "" {
		return s.Kind() == Stdio && !isRooted(s.Dir)
	}
	for _, paths := range s.Sandbox.paths() {
		if slices.ContainsFunc(paths, func(path string) bool { return !isRooted(path) }) {
			return true
		}
	}
	program, _, _ := strings.Cut(s.Command, " ")
	if strings.ContainsAny(program, `/\`) && !isRooted(program) || s.EnvFile != "" && !isRooted(s.EnvFile) {
		return true
	}
	// These run their arguments somewhere else, where only a leading dot is ours.
	elsewhere := slices.Contains([]string{"docker", "podman", "ssh", "wsl"}, strings.TrimSuffix(filepath.Base(program), ".exe")) ||
		slices.Contains(s.Args, "--directory")
	return slices.ContainsFunc(s.Args, func(arg string) bool {
		return dotted().MatchString(arg) || !elsewhere && relativeFile().MatchString(arg)
	})
}

var (
	dotted = lazy.Regexp(`^(--?[\w-]+=)?\.\.?($|[/\\:])`)
	// relativeFile goes by the extension, since acme/server may be an image or a repository.
	relativeFile = lazy.Regexp(`^(--?[\w-]+=)?[\w.][\w./\\-]*\.([cm]?[jt]s|py|rb|php|sh|jar|dll|csproj|json|toml|ya?ml|db|sqlite3?)$`)
	drive        = lazy.Regexp(`^[A-Za-z]:`)
)

// isRooted takes another system's absolute paths too, which are wrong everywhere alike.
func isRooted(path string) bool {
	return path != "" && (os.IsPathSeparator(path[0]) || path[0] == '\\' || drive().MatchString(path))
}
