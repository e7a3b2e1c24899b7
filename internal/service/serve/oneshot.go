package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// serveOneShot makes the gateway the backend of a verb that runs once, in dir, until that
// leaves. Each request counts in replies until it is answered.
func serveOneShot(c *control.Conn, view *actors.View, dir string, replies *task.Group) {
	cfg := view.Config()
	if cfg == nil || c.Reply(control.Reply{}) != nil {
		return
	}
	caller := messages.Caller{ID: "command-" + rand.Text()[:8], Dir: dir}
	defer view.Release(caller.ID)
	tree := backend.TreeOf(view)
	mux := remote.NewMux(tree, tree.Budget(), func(call *backend.Call) {
		call.Profile, call.Request.Caller.ID, call.Request.Caller.Dir = cfg.Profile, caller.ID, dir
	})
	remote.Handle(mux, remote.PathDescribe, func(ctx context.Context, w *remote.Wanted, out *remote.Responder) {
		out.Send(describe(ctx, view, cfg, caller, w))
	})
	c.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replies.Add()
		defer replies.Done()
		mux.ServeHTTP(w, r)
		_ = http.NewResponseController(w).Flush() // The command may have left.
	}))
}

func describe(ctx context.Context, view *actors.View, cfg *config.Config, caller messages.Caller, w *remote.Wanted) (entries []remote.Entry) {
	wanted := slices.DeleteFunc(slices.Clone(cfg.Servers), func(s config.Server) bool {
		return s.Disabled || w.Fingerprints[s.Name] != remote.Fingerprint(&s, caller.Dir)
	})
	if len(wanted) != len(w.Fingerprints) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, w.Wait)
	defer cancel()
	cached, cancel := context.WithTimeout(ctx, cmp.Or(w.CacheAfter, w.Wait))
	defer cancel()
	tree := backend.TreeOf(view)
	for _, s := range wanted {
		key := backend.Key{Profile: cfg.Profile, Server: s.Name}
		if s.Lazy && slices.Contains(w.Fresh, s.Name) {
			// If it fails, its status says why.
			_ = tree.Wake(ctx, &backend.Call{Profile: cfg.Profile, Request: messages.Request{Server: s.Name, Caller: caller}, Began: time.Now()})
		}
		for {
			changed, limit := view.Changed(), ctx
			offer, _ := tree.Offer(key)
			if offer.Listed() {
				limit = cached
			}
			if !offer.Starting || !wait.All(limit, changed) {
				break
			}
		}
	}
	for _, status := range view.Status() {
		if key := (backend.Key{Profile: cfg.Profile, Server: status.Server}); status.Instance == "" && w.Fingerprints[key.Server] != "" {
			offer, _ := tree.Offer(key)
			entries = append(entries, remote.NewEntry(key, offer, []messages.Status{status}, true))
		}
	}
	return entries
}
