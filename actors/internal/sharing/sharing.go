// Package sharing decides which instance of a server each caller uses.
//
// A client has its own. Those in one project share one, as long as they have the same roots:
// a server works under one set of those, whoever calls it.
package sharing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/transparent"
)

// maxIdle plans are kept with no instance running, so that their callers keep their lists.
const maxIdle = 256

// A Plan is what one instance is started from. It outlasts an instance that is stopped for
// idleness, and is immutable but for what Roots holds.
type Plan struct {
	registry.InstanceKey
	Dir string
	// Client is the ID of the caller that has the instance to itself, or empty.
	Client string
	// Capabilities are those of the client that has the instance to itself, or nil.
	Capabilities json.RawMessage
	// Modern says that this client speaks a stateless revision.
	Modern bool
	// Roots is nil unless its callers have any.
	Roots *worker.Roots
	// Session is nil unless the instance is transparent.
	Session *transparent.Session
}

// A Caller is what decides a caller's instance.
type Caller struct {
	ID, Dir      string
	Capabilities json.RawMessage
	Modern       bool
	Session      *transparent.Session
	// HasRoots says that it can be asked for them. Roots is its answer, or nil if it cannot yet.
	HasRoots bool
	Roots    json.RawMessage
	// Guest uses whichever instance its project has.
	Guest bool
}

// A Key is the same for the requests of one caller. It is zero for one that uses the shared actor.
type Key struct{ id, dir string }

// KeyOf returns a caller's Key for a server that is shared in that way.
func KeyOf(share config.Share, id, dir string) Key {
	switch {
	case share == config.ShareClient:
		return Key{id: id}
	case share == config.ShareProject && dir != "":
		return Key{id, filepath.Clean(dir)}
	default:
		return Key{}
	}
}

type user struct {
	plan *Plan
	// settled says that its roots are known. stale says that they have changed since.
	settled, stale, guest bool
}

// A Table has the plans of one server. It is safe for concurrent use.
type Table struct {
	mu sync.Mutex
	// plans are in the order in which they were last joined.
	plans  []*Plan
	users  map[Key]*user
	serial int
}

// Find returns a caller's plan, or nil. current is false if it must [Table.Join] before a request.
func (t *Table) Find(k Key) (plan *Plan, current bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if u := t.users[k]; u != nil {
		return u.plan, u.settled && !u.stale
	}
	return nil, false
}

// Join gives a caller its plan. told reports that a running server has just been given roots.
// replaced is the plan whose instance must make way, or nil.
func (t *Table) Join(k Key, c Caller) (plan, replaced *Plan, told bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if k.dir == "" {
		plan = t.ofClient(k, c)
	} else {
		plan, replaced = t.ofProject(k, c)
	}
	if t.users == nil {
		t.users = map[Key]*user{}
	}
	for _, u := range t.users {
		if u.plan == replaced {
			u.plan = plan
		}
	}
	t.users[k] = &user{plan: plan, settled: !c.HasRoots || c.Roots != nil, guest: c.Guest}
	t.plans = append(slices.DeleteFunc(t.plans, func(p *Plan) bool { return p == plan || p == replaced }), plan)
	return plan, replaced, c.Roots != nil && plan.Roots != nil && plan.Roots.Set(c.Roots)
}

func (t *Table) ofClient(k Key, c Caller) *Plan {
	if u := t.users[k]; u != nil {
		return u.plan
	}
	plan := t.newPlan("client "+k.id, c)
	plan.Client = k.id
	plan.Capabilities, plan.Modern, plan.Session = bytes.Clone(c.Capabilities), c.Modern, c.Session
	return plan
}

func (t *Table) ofProject(k Key, c Caller) (plan, replaced *Plan) {
	var vacant *Plan
	for _, p := range t.plans {
		if p.Dir != k.dir {
			continue
		}
		if c.Guest || (p.Roots != nil) == c.HasRoots && (c.Roots == nil || p.Roots.Fits(c.Roots)) {
			plan = p
		} else if !t.usedByOthers(p, k) {
			vacant = p
		}
	}
	c.Dir = k.dir
	switch u := t.users[k]; {
	case u != nil && u.settled && u.plan == vacant && vacant.Roots != nil:
		return vacant, nil // Its only client has changed its roots, and the server is told so.
	case plan != nil:
		return plan, nil
	case vacant != nil:
		return t.newPlan(vacant.Name, c), vacant // A second process could find the first in its way.
	}
	name := "project " + k.dir
	for n := 2; slices.ContainsFunc(t.plans, func(p *Plan) bool { return p.Name == name }); n++ {
		name = fmt.Sprintf("project %s (%d)", k.dir, n)
	}
	return t.newPlan(name, c), nil
}

func (t *Table) usedByOthers(p *Plan, than Key) bool {
	for k, u := range t.users {
		if u.plan == p && k != than && u.settled && !u.guest {
			return true
		}
	}
	return false
}

func (t *Table) newPlan(name string, c Caller) *Plan {
	t.serial++
	p := &Plan{InstanceKey: registry.InstanceKey{Name: name, Serial: t.serial}, Dir: c.Dir}
	if c.HasRoots {
		p.Roots = worker.NewRoots()
	}
	return p
}

// RootsChanged has a caller asked for its roots again.
func (t *Table) RootsChanged(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for k, u := range t.users {
		u.stale = u.stale || k.id == id && u.plan.Roots != nil
	}
}

// Leave forgets a caller, and returns the plan that was its alone, or nil.
func (t *Table) Leave(id string) (own *Plan) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if u := t.users[Key{id: id}]; u != nil {
		own = u.plan
		t.plans = slices.DeleteFunc(t.plans, func(p *Plan) bool { return p == own })
	}
	maps.DeleteFunc(t.users, func(k Key, _ *user) bool { return k.id == id })
	return own
}

// Has reports whether a plan is still somebody's, or a project's.
func (t *Table) Has(p *Plan) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Contains(t.plans, p)
}

// Trim forgets the oldest plans that are not running, if there are too many, and returns them.
// Callers that have no session never leave.
func (t *Table) Trim(running func(*Plan) bool) (dropped []*Plan) {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := slices.DeleteFunc(slices.Clone(t.plans), running)
	dropped = idle[:max(len(idle)-maxIdle, 0)]
	t.plans = slices.DeleteFunc(t.plans, func(p *Plan) bool { return slices.Contains(dropped, p) })
	maps.DeleteFunc(t.users, func(_ Key, u *user) bool { return slices.Contains(dropped, u.plan) })
	return dropped
}
