package actors

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// instanceRetry is how often a watcher asks again for an instance that it was refused.
const instanceRetry = 10 * time.Second

// A watcher is one caller's subscription to one resource.
type watcher struct {
	uri     string
	updates chan json.RawMessage
}

// Watch subscribes to a server's resource, and returns once the server has
// agreed. Until ctx ends or the caller is released, updated gets the params of
// each notification, on one goroutine. The subscription survives restarts and
// reloads, and since each may hide a change, each counts as an update.
func (v *View) Watch(ctx context.Context, server, uri string, caller messages.Caller, updated func(params json.RawMessage)) error {
	if v.tree.opts.Cluster != nil {
		return v.watchInCluster(ctx, server, uri, caller, updated)
	}
	return v.watch(ctx, server, uri, caller, updated)
}

func (v *View) watch(ctx context.Context, server, uri string, caller messages.Caller, updated func(json.RawMessage)) error {
	w := &watcher{uri: uri, updates: make(chan json.RawMessage, noteBuffer)}
	h, err := v.subscribe(ctx, server, caller, w)
	if err != nil {
		return err
	}
	caller.Waiting = nil // It belongs to the calling goroutine.
	v.tree.tasks.run(func() {
		for h != nil && v.relay(ctx, h, w, updated) {
			h = v.subscribeAgain(ctx, server, &caller, w)
		}
	})
	return nil
}

func (v *View) subscribe(ctx context.Context, server string, caller messages.Caller, w *watcher) (h *handle, err error) {
	req := messages.Request{Method: messages.ReadResource, Server: server, Name: w.uri, Caller: caller}
	began := time.Now()
	_, err = v.route(ctx, &req, &began, func(r route) (messages.Result, error) {
		if r.row.away {
			return messages.Result{}, errNotOwner
		}
		if !r.row.offer.listing.Can("resources.subscribe") {
			return messages.Result{}, unsupported(server, "subscriptions to resources")
		}
		c, err := v.newCall(ctx, r, &req, began)
		if err != nil {
			return messages.Result{}, err
		}
		c.chore = func(ctx context.Context, conn *transports.Conn) error { return conn.Subscribe(ctx, w.uri) }
		h, c.uri = c.to, w.uri
		h.send(watch{watcher: w})
		if _, err = c.run(); err != nil {
			h.send(unwatch{watcher: w})
		}
		return messages.Result{}, err
	})
	return h, err
}

// relay passes updates on for as long as the profile's entry leads to h, which
// may live on for another profile. It reports whether the watch should move.
func (v *View) relay(ctx context.Context, h *handle, w *watcher, updated func(json.RawMessage)) bool {
	defer h.send(unwatch{watcher: w})
	for {
		s := v.tree.snapshot.Load()
		if row := s.pages[v.profile].row(h.name); row == nil || row.handle != h.shared() {
			return true
		}
		select {
		case params := <-w.updates:
			updated(params)
		case <-s.changed:
		case <-h.stopped:
			return !h.released.Load()
		case <-ctx.Done():
			return false
		}
	}
}

// subscribeAgain moves a watcher to the next server of that name, however long
// there is none. It returns nil when ctx ends or the System closes.
func (v *View) subscribeAgain(ctx context.Context, server string, caller *messages.Caller, w *watcher) *handle {
	t := v.tree
	for ctx.Err() == nil && t.closing.Err() == nil {
		s := t.snapshot.Load()
		p := s.pages[v.profile]
		var retry <-chan time.Time
		if row := p.row(server); row != nil && row.handle != nil && !row.handle.dismissed.Load() {
			h, err := t.instanceFor(ctx, p.profile, row.entry, caller)
			if err == nil {
				h.send(watch{watcher: w})
				h.send(renew{uri: w.uri})
				return h
			}
			retry = time.After(instanceRetry)
		}
		select {
		case <-s.changed:
		case <-retry:
		case <-ctx.Done():
		case <-t.closing.Done():
		}
	}
	return nil
}
