package actors

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
)

// A watch keeps one subscription for a caller, whichever backend its entry has, and however
// long it has none.
type watch struct {
	tree *tree
	// call is copied for each renewal.
	call    backend.Call
	updated func(json.RawMessage)
}

// Watch implements [backend.Tree].
func (t *tree) Watch(ctx context.Context, call *backend.Call, updated func(json.RawMessage)) error {
	w := &watch{tree: t, call: *call, updated: updated}
	// These belong to the calling goroutine.
	caller := &w.call.Request.Caller
	caller.Waiting, caller.Progress, caller.Log = nil, nil, nil
	sub, err := t.Subscribe(ctx, call)
	if err == nil {
		t.sys.Tasks.Go(func() { w.run(ctx, sub) })
	}
	return err
}

func (w *watch) run(ctx context.Context, sub backend.Subscription) {
	t := w.tree
	retry := backoff.Backoff{Immediate: true, First: 200 * time.Millisecond, Limit: 10 * time.Second, ResetAfter: time.Second}
	for {
		var lasted time.Duration
		if began := time.Now(); sub != nil {
			if sub(w.deliver) == nil {
				return
			}
			lasted = time.Since(began)
		}
		select {
		case <-time.After(retry.Next(lasted)):
		case <-t.registry.Snapshot().Changed:
		case <-ctx.Done():
		case <-t.sys.Closing.Done():
		}
		if ctx.Err() != nil || t.sys.Closing.Err() != nil {
			return
		}
		if p := w.call.Client.Presence; p != nil && !p.Streaming() {
			// Nobody would hear of an update, and an instance that gave way would push out another.
			sub = nil
			continue
		}
		call := w.call
		call.Began = time.Now()
		sub, _ = t.Subscribe(ctx, &call) // The server's status says why it fails.
		if sub != nil {
			w.deliver(notification.Updated(call.Request.Name))
		}
	}
}

// deliver loses only one update to a callback that panics.
func (w *watch) deliver(params json.RawMessage) {
	err := task.Try(func() error { w.updated(params); return nil })
	if p, ok := errors.AsType[*task.PanicError](err); ok {
		w.tree.sys.ReportPanic("a callback", p)
	}
}
