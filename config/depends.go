package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A dependencyError is a fault of an entry that a change to other entries can mend.
type dependencyError struct{ error }

// checkDependencies fails each server whose depends_on can never be met.
func checkDependencies(servers []Server) {
	byName := make(map[string]*Server, len(servers))
	for i := range slices.Backward(servers) {
		byName[servers[i].Name] = &servers[i]
	}
	for i := range servers {
		if s := &servers[i]; s.Err == nil && !s.Disabled {
			if err := s.checkDependsOn(byName); err != nil {
				s.Err = dependencyError{fmt.Errorf("depends_on: %w", err)}
			}
		}
	}
}

// forgetDependencyError lets an entry be checked again, among other entries.
func (s *Server) forgetDependencyError() {
	if _, ok := errors.AsType[dependencyError](s.Err); ok {
		s.Err = nil
	}
}

func (s *Server) checkDependsOn(byName map[string]*Server) error {
	for _, name := range s.DependsOn {
		switch needed := byName[name]; {
		case needed == nil:
			return fmt.Errorf("there is no server named %q", name)
		case needed.Share.PerCaller():
			return fmt.Errorf("%q has share: %s, and so no one process to wait for", name, needed.Share)
		}
	}
	if cycle := pathTo(s.Name, s, byName, map[string]bool{}); cycle != nil {
		return fmt.Errorf("there is a cycle: %s needs %s", s.Name, strings.Join(cycle, ", which needs "))
	}
	return nil
}

// pathTo returns the names by which from depends on target, which is the last of them, or nil.
func pathTo(target string, from *Server, byName map[string]*Server, seen map[string]bool) []string {
	for _, name := range from.DependsOn {
		if name == target {
			return []string{name}
		}
		if next := byName[name]; next != nil && !seen[name] {
			seen[name] = true
			if rest := pathTo(target, next, byName, seen); rest != nil {
				return slices.Insert(rest, 0, name)
			}
		}
	}
	return nil
}
