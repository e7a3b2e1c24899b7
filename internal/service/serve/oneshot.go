package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// serveOneShot makes the gateway the backend of a verb that runs once, in dir, until that
// leaves. Each request counts in s.replies until it is answered.
func (s *service) serveOneShot(c *control.Conn, view *actors.View, dir string) {
	cfg := view.Config()
	if cfg == nil || c.Reply(control.Reply{}) != nil {
		return
	}
	caller := messages.Caller{ID: "command-" + rand.Text()[:8], Dir: dir}
	defer view.Release(caller.ID)
	tree := backend.TreeOf(view)
	mux := remote.NewMux(tree, tree.Budget(), func(call *backend.Call) {
		call.Profile, call.Request.Caller.ID, call.Request.Caller.Dir = cfg.Profile, caller.ID, dir
		call.Client.Guest, call.Client.Name = true, "hermes-mcp"
	})
	remote.Handle(mux, remote.PathDescribe, func(ctx context.Context, w *remote.Wanted, out *remote.Responder) {
		if s.reloader != nil && len(alike(cmp.Or(view.Config(), cfg), dir, w)) < len(w.Fingerprints) {
			s.reloader.Refresh(ctx) // An entry may have been saved a moment ago.
		}
		out.Send(describe(ctx, view, cmp.Or(view.Config(), cfg), caller, w))
	})
	c.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.replies.Add()
		defer s.replies.Done()
		mux.ServeHTTP(w, r)
		_ = http.NewResponseController(w).Flush() // The command may have left.
	}))
}

func describe(ctx context.Context, view *actors.View, cfg *config.Config, caller messages.Caller, w *remote.Wanted) (entries []remote.Described) {
	wanted := alike(cfg, caller.Dir, w)
	ctx, cancel := context.WithTimeout(ctx, w.Wait)
	defer cancel()
	cached, cancel := context.WithTimeout(ctx, cmp.Or(w.CacheAfter, w.Wait))
	defer cancel()
	tree := backend.TreeOf(view)
	callFor := func(s *config.Server) *backend.Call {
		return &backend.Call{
			Profile: cfg.Profile, Request: messages.Request{Server: s.Name, Caller: caller}, Began: time.Now(),
			Client: backend.Client{Guest: true}, Target: backend.Target{Entry: s},
		}
	}
	// Where another's instance runs, its lists will do, and ours would be a second process.
	statuses, started := statusesByName(view), map[string]bool{}
	for _, s := range wanted {
		offer, _ := tree.OfferTo(callFor(&s))
		inOurs := slices.ContainsFunc(statuses[s.Name], func(row messages.Status) bool { return row.Instance == "project "+filepath.Clean(caller.Dir) })
		if !w.StartNone && (inOurs || !offer.Listed() || !slices.ContainsFunc(statuses[s.Name], isReady)) {
			tree.Start(ctx, callFor(&s))
			started[s.Name] = true
		}
	}
	for _, s := range wanted {
		if started[s.Name] && s.Lazy && slices.Contains(w.Fresh, s.Name) {
			_ = tree.Wake(ctx, callFor(&s)) // If it fails, its status says why.
		}
		for {
			changed, limit := view.Changed(), ctx
			offer, _ := tree.OfferTo(callFor(&s))
			if offer.Listed() {
				limit = cached
			}
			if !offer.Starting || !wait.All(limit, changed) {
				break
			}
		}
	}
	statuses = statusesByName(view)
	for _, s := range cfg.Servers {
		if key := (backend.Key{Profile: cfg.Profile, Server: s.Name}); w.Fingerprints[s.Name] != "" && statuses[s.Name] != nil {
			offer, _ := tree.OfferTo(callFor(&s))
			differs := !slices.ContainsFunc(wanted, func(same config.Server) bool { return same.Name == s.Name })
			entries = append(entries, remote.Described{Entry: remote.NewEntry(key, offer, statuses[s.Name], true), Differs: differs})
		}
	}
	return entries
}

// alike returns the wanted entries that the command has read as we have.
func alike(cfg *config.Config, dir string, w *remote.Wanted) []config.Server {
	return slices.DeleteFunc(slices.Clone(cfg.Servers), func(s config.Server) bool {
		return s.Disabled || w.Fingerprints[s.Name] == "" || w.Fingerprints[s.Name] != remote.Fingerprint(&s, dir)
	})
}

func statusesByName(view *actors.View) map[string][]messages.Status {
	all := map[string][]messages.Status{}
	for _, status := range view.Status() {
		all[status.Server] = append(all[status.Server], status)
	}
	return all
}

func isReady(s messages.Status) bool { return s.State == messages.Ready }
