package actors

import (
	"context"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/registry"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/sharing"
	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/tracing"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Transparent implements [backend.Tree].
func (t *tree) Transparent(k backend.Key, dir string) (backend.Transparent, bool) {
	s, err := t.registry.Snapshot().Find(k.Profile, k.Server)
	// A host's middleware may change a result, which it then has to see before the client does.
	if err != nil || s.Config.Share != config.ShareClient || s.Local == nil || t.middleware != nil {
		return backend.Transparent{}, false
	}
	entry, ok := s.Config.Transparent()
	found := backend.Transparent{Entry: &entry, Allows: catalog.Filter(entry.Tools)}
	if ok && entry.Lazy {
		spec := localOf(s.Entry).spec.Load()
		own := instanceSpec(spec, &sharing.Plan{Dir: dir})
		found.Cache = spec.Cache.Answers(entry.Name, func() string { return own.Digest + dir + worker.Fingerprint(own) }, own.Secrets)
	}
	return found, ok
}

// Open implements [backend.Tree].
func (t *tree) Open(ctx context.Context, call *backend.Call) error {
	return t.withServer(ctx, call, func(s *registry.ServerState) error {
		if s.Local == nil {
			return errNotTransparent(call)
		}
		ref, err := localOf(s.Entry).actorFor(ctx, call)
		if err == nil {
			ref.Attend(call.Client.Presence)
		}
		return err
	})
}

// forward is the pipeline of a transparent session. The client has the server's own lists,
// so there is no name to resolve, and the server is left to judge the rest.
func (p *pipeline) forward(ctx context.Context, call *backend.Call) (result messages.Result, err error) {
	entry := call.Entry
	err = p.withServer(ctx, call, func(s *registry.ServerState) (err error) {
		if s.Local == nil {
			return errNotTransparent(call)
		}
		call.Entry = entry
		if p.tracer != nil {
			tracing.Inject(ctx, call)
		}
		result, err = s.Local.Do(ctx, call)
		return err
	})
	return result, named(err, call.Request.Name)
}

func errNotTransparent(call *backend.Call) error {
	return failure.NotSent(messages.Unavailable, call.Request.Server, "its entry has changed, or it has moved to another node", "Try again.")
}
