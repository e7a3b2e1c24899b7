package editors

import "path/filepath"

// Within reports whether dir is project or lies below it, by name or once links
// are followed.
func Within(dir, project string) bool {
	return dir != "" && project != "" && (below(dir, project) || below(resolveLinks(dir), resolveLinks(project)))
}

func below(dir, project string) bool {
	rest, err := filepath.Rel(project, dir)
	return err == nil && filepath.IsLocal(rest)
}

// SamePath reports whether two paths are one, by name or once links are followed.
func SamePath(a, b string) bool { return Within(a, b) && Within(b, a) }

func resolveLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
