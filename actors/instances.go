package actors

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/tidwall/gjson"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

type (
	// instanceWanted asks the root for an instance of an unshared server.
	instanceWanted struct {
		quiet
		base    *handle
		scope   string
		profile *config.Config
		server  *config.Server
		done    chan error
	}
	// instanceUnused reports that an instance has idled for long enough.
	instanceUnused struct {
		quiet
		server *handle
	}
	clientLeft struct {
		quiet
		id   string
		done chan struct{}
	}
)

func (m clientLeft) abort() { close(m.done) }

func (m instanceWanted) abort() { m.done <- crashed(m.base.name) }

// scopeOf returns whose instance serves a caller, or "" for the shared one.
func scopeOf(s *config.Server, caller *messages.Caller) string {
	switch {
	case s.Share == config.ShareClient && caller.ID != "":
		return clientScope(caller.ID)
	case s.Share == config.ShareProject && caller.Dir != "":
		return "project " + filepath.Clean(caller.Dir)
	default:
		return ""
	}
}

func clientScope(id string) string { return "client " + id }

// instanceFor returns the server that takes a caller's requests, starting it if
// need be.
func (t *tree) instanceFor(ctx context.Context, p *profile, e *entry, caller *messages.Caller) (*handle, error) {
	scope := scopeOf(e.server, caller)
	if scope == "" {
		return e.handle, nil
	}
	for {
		if h := (*e.handle.instances.Load())[scope]; h != nil {
			return h, nil
		}
		m := instanceWanted{base: e.handle, scope: scope, profile: p.config, server: specialise(ctx, e.server, caller), done: make(chan error, 1)}
		if m.server.Err != nil {
			return nil, invalidConfig(m.server)
		}
		t.send(t.root, m)
		select {
		case err := <-m.done:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, failure.Cancelled(ctx, e.server.Name, true)
		case <-t.closing.Done():
			return nil, failure.Closed(e.server.Name)
		}
	}
}

// specialise returns the entry as one caller's instance runs it.
func specialise(ctx context.Context, entry *config.Server, caller *messages.Caller) *config.Server {
	s := entry.In(caller.Dir)
	if len(s.Roots) == 0 {
		s.Roots = rootsOf(ctx, entry, caller)
	}
	return &s
}

// rootsOf asks a caller for its roots before its instance starts. Servers ask
// once, straight after the handshake, when no call is there to carry the question.
func rootsOf(ctx context.Context, s *config.Server, caller *messages.Caller) []string {
	if caller.Ask == nil || !jsonrpc.IsObject(jsonrpc.Get(caller.Capabilities, "roots")) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Policy.ProbeTimeout)
	defer cancel()
	waiting(caller)
	answer, err := caller.Ask(ctx, messages.Question{Server: s.Name, Method: messages.ListRoots, Params: []byte("{}")})
	if err != nil {
		return nil
	}
	var roots []string
	for _, uri := range gjson.GetBytes(answer, "roots.#.uri").Array() {
		roots = append(roots, uri.String())
	}
	return roots
}

func (r *root) instance(ctx actor.Context, m instanceWanted) error {
	instances := *m.base.instances.Load()
	switch limit := m.server.Policy.MaxInstances; {
	case r.shared[m.base.identity] != m.base:
		return errMoved
	case instances[m.scope] != nil:
		return nil
	case len(instances) >= limit:
		return refused(messages.Busy, m.base.name, fmt.Sprintf("all %d of its instances are in use", limit),
			"Close a client that uses it, or raise max_instances.")
	}
	r.serial++
	h := newHandle(r.tree, r.serial, m.profile, m.server, m.base.identity)
	// The lists come from the shared instance, and the limits on questions hold
	// for the entry as a whole.
	h.base, h.scope, h.cache = m.base, m.scope, schemacache.New("")
	h.questions, h.account = m.base.questions, m.base.account
	r.spawn(ctx, h, m.server, r.predecessors(h, m.profile.Profile))

	instances = maps.Clone(instances)
	instances[m.scope] = h
	m.base.instances.Store(&instances)
	return nil
}

func (r *root) vacate(h *handle) {
	instances := maps.Clone(*h.base.instances.Load())
	if instances[h.scope] != h {
		return
	}
	delete(instances, h.scope)
	h.base.instances.Store(&instances)
	r.leaving[h] = struct{}{}
	h.send(retire{patience: untilDone})
}

// releaseClient returns once no request can reach the client's old instances.
func (t *tree) releaseClient(id string) {
	m := clientLeft{id: id, done: make(chan struct{})}
	t.send(t.root, m)
	awaitAll(t.closing, m.done)
}

func (r *root) clientLeft(id string) {
	scope := clientScope(id)
	for _, base := range r.shared {
		if h := (*base.instances.Load())[scope]; h != nil {
			h.released.Store(true)
			r.vacate(h)
		}
	}
}
