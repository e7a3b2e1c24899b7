// Package pins remembers the tool definitions of untrusted servers as they were
// first seen or last approved, so that a server cannot change a tool unnoticed.
package pins

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Change is a tool whose definition is not the pinned one.
type Change = messages.ToolChange

// A Store holds the pins of one profile, in a file for each server. It is safe
// for concurrent use, and several processes may share its directory.
type Store struct {
	dir, profile string

	mu      sync.Mutex
	records map[string]*record
}

// New returns a profile's Store in dir, or in memory if dir is empty. It does no I/O.
func New(dir, profile string) *Store {
	return &Store{dir: dir, profile: profile, records: map[string]*record{}}
}

// Check returns the tools that must not be offered. A server's first listing is
// pinned, even an empty one. If the pins cannot be read or saved, it returns every
// tool and the error. While the listing and the file are the same it costs one
// stat, so it can be polled for approvals by other processes.
func (s *Store) Check(entry *config.Server, l *catalog.Listing) ([]messages.Withheld, error) {
	changes, err := s.Changes(entry.Name, l)
	var withheld []messages.Withheld
	if err != nil {
		for _, tool := range l.Tools {
			withheld = append(withheld, messages.Withheld{Tool: tool.Original, Reason: err.Error()})
		}
		return withheld, err
	}
	for _, change := range changes {
		what := "its definition changed after it was pinned"
		if change.Before == nil {
			what = "it appeared after the server's tools were pinned"
		}
		reason := fmt.Sprintf("%s; review it with %s", what, advice.Action("approve", s.profile, entry))
		withheld = append(withheld, messages.Withheld{Tool: change.Tool, Reason: reason})
	}
	return withheld, nil
}

// Changes returns what Check withholds, in the listing's order, with the
// definitions to show. A nil listing has none, and pins nothing.
func (s *Store) Changes(server string, l *catalog.Listing) ([]Change, error) {
	if l == nil {
		return nil, nil
	}
	r := s.lock(server)
	defer r.mu.Unlock()
	if err := r.refresh(); err != nil {
		return nil, err
	}
	if r.pinned == nil {
		err := r.update(func(pinned definitions) definitions {
			if pinned != nil { // another process saw the server first
				return pinned
			}
			return definitionsOf(l)
		})
		if err != nil {
			return nil, err
		}
	}
	if r.compared != l {
		r.compared, r.changes = l, r.pinned.diff(l)
	}
	return slices.Clone(r.changes), nil
}

// Approve pins the definitions in changes, and not what the server lists by now:
// a tool that changed again while the user was reading stays withheld.
func (s *Store) Approve(server string, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	approved := definitions{}
	for _, change := range changes {
		if !json.Valid(change.After) {
			return fmt.Errorf("approve tool %q: its definition is not JSON", change.Tool)
		}
		approved[change.Tool] = slices.Clone(change.After)
	}
	r := s.lock(server)
	defer r.mu.Unlock()
	return r.update(func(pinned definitions) definitions {
		all := definitions{}
		maps.Copy(all, pinned)
		maps.Copy(all, approved)
		return all
	})
}

// Forget drops a server's pins, so that its next listing is its first. A file that
// cannot be read is left alone.
func (s *Store) Forget(server string) error {
	r := s.lock(server)
	defer r.mu.Unlock()
	if err := r.refresh(); err != nil || r.pinned == nil {
		return err
	}
	return r.update(func(definitions) definitions { return nil })
}

// lock returns the server's record, locked. Each has its own lock, so that a wait
// for one file holds up no other server.
func (s *Store) lock(server string) *record {
	s.mu.Lock()
	r := s.records[server]
	if r == nil {
		r = new(record)
		if s.dir != "" {
			r.path = filepath.Join(s.dir, store.Name(server)+".json")
		}
		s.records[server] = r
	}
	s.mu.Unlock()
	r.mu.Lock()
	return r
}
