package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// resubscribePace is the wait after a server has refused to renew a subscription.
const resubscribePace = 5 * time.Second

// Watch follows a server from node to node. Like a restart, each move may hide a
// change, and so counts as an update.
func (n director) Watch(caller context.Context, call placement.Call, updated func(json.RawMessage)) error {
	// The old owner's last update may meet the new one's first.
	var turn sync.Mutex
	inTurn := func(params json.RawMessage) {
		turn.Lock()
		defer turn.Unlock()
		updated(params)
	}
	first := make(chan error, 1)
	started := n.tasks.run(func() {
		ctx, cancel := context.WithCancel(caller)
		defer cancel()
		defer context.AfterFunc(n.life, cancel)()
		subscribed := false
		for {
			pace := resubscribePace
			err := n.watchOnce(ctx, call, inTurn, func() {
				if pace = retryPace; subscribed {
					inTurn(jsonrpc.Set([]byte("{}"), "uri", jsonrpc.Quote(call.Request.Name)))
					return
				}
				// From here on there is no request of the caller's to ask or tell on.
				c := &call.Request.Caller
				*c, subscribed = messages.Caller{ID: c.ID, Dir: c.Dir}, true
				first <- nil
			})
			if errors.Is(err, placement.ErrMoved) {
				pace = retryPace
			} else if !subscribed {
				first <- err
				return
			}
			if !wait.Sleep(ctx, pace) {
				if !subscribed {
					first <- failure.Cancelled(ctx, call.Entry.Name, true)
				}
				return
			}
		}
	})
	if !started {
		return failure.Closed(call.Entry.Name)
	}
	return <-first
}

// watchOnce keeps a subscription for as long as one node owns its server.
func (n *Node) watchOnce(ctx context.Context, call placement.Call, updated func(json.RawMessage), subscribed func()) error {
	err := n.reach(ctx, call, func(p *peer) error {
		_, err := (&hop{node: n, peer: p, call: call, updated: updated, subscribed: subscribed}).run(ctx, pathWatch)
		if lost, ok := errors.AsType[lostError](err); ok {
			return unsentError{lost}
		}
		return err
	})
	if errors.Is(err, placement.ErrMoved) {
		return n.watchHere(ctx, key{call.Profile, call.Entry.Name}, call.Request.Name, call.Request.Caller, subscribed, updated)
	}
	return err
}

// watchHere keeps a subscription until this node's claim on its server ends.
func (n *Node) watchHere(ctx context.Context, k key, uri string, caller messages.Caller, subscribed func(), updated func(json.RawMessage)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	held := func() (int64, <-chan struct{}) {
		n.dir.mu.RLock()
		defer n.dir.mu.RUnlock()
		return n.dir.serving[k.Server], n.dir.changed
	}
	revision, _ := held()
	if revision == 0 {
		return placement.ErrMoved
	}
	if err := n.tree.Watch(ctx, k.Profile, k.Server, uri, caller, updated); err != nil {
		return err
	}
	subscribed()
	for {
		now, changed := held()
		if now != revision {
			return placement.ErrMoved
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return failure.Cancelled(ctx, k.Server, true)
		}
	}
}
