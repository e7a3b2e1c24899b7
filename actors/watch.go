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
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A watch keeps one subscription for a caller, whichever backend its entry has, and however
// long it has none.
type watch struct {
	view    *View
	request messages.Request
	updated func(json.RawMessage)
}

func (w *watch) run(ctx context.Context, sub backend.Subscription) {
	t := w.view.tree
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
		case <-w.view.Changed():
		case <-ctx.Done():
		case <-t.sys.Closing.Done():
		}
		if ctx.Err() != nil || t.sys.Closing.Err() != nil {
			return
		}
		sub, _ = t.Subscribe(ctx, w.view.newCall(w.request)) // The server's status says why it fails.
		if sub != nil {
			w.deliver(notification.Updated(w.request.Name))
		}
	}
}

// deliver loses only one update to a callback that panics.
func (w *watch) deliver(params json.RawMessage) {
	err := task.Try(func() error { w.updated(params); return nil })
	if p, ok := errors.AsType[*task.PanicError](err); ok {
		w.view.tree.sys.ReportPanic("a callback", p)
	}
}
