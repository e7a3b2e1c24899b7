package actors

import (
	"context"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
)

// lastCallsWait is how long Close waits for the calls that it has failed to reach the history.
const lastCallsWait = time.Second

// startHistory records calls and restarts, if the host has asked for that.
func (t *tree) startHistory() {
	if t.opts.History == "" {
		return
	}
	t.history = history.Start(history.Options{Via: t.opts.History, StateDir: t.stateDir, Logger: t.sys.Log})
	t.Observe(t.history.Call)
	t.sys.Events.Tap = t.history.Event
}

// HistoryFile implements [backend.Tree].
func (t *tree) HistoryFile(profile string) string { return t.history.File(profile) }

// GaveUp implements [backend.Tree].
func (t *tree) GaveUp(call *backend.Call, err error) {
	t.notify(call, backend.Ending{Began: call.Began, Err: err})
}

func (t *tree) closeHistory() {
	if t.history == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastCallsWait)
	defer cancel()
	t.observers.pending.Wait(ctx)
	t.history.Close()
}
