package actors

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// rewatchRetry is the wait after a subscription could not be made anew.
const rewatchRetry = 2 * time.Second

// A roamer is a subscription on a node of a cluster. The cluster keeps it while
// its entry is exclusive, and the tree otherwise. A reload can change which.
type roamer struct {
	view        *View
	server, uri string
	updated     func(json.RawMessage)
}

func (v *View) watchInCluster(ctx context.Context, server, uri string, caller messages.Caller, updated func(json.RawMessage)) error {
	// The old keeper's last update may meet the new one's first.
	var turn sync.Mutex
	r := &roamer{view: v, server: server, uri: uri, updated: func(params json.RawMessage) {
		turn.Lock()
		defer turn.Unlock()
		updated(params)
	}}
	ended, err := r.subscribe(ctx, caller)
	if err == nil {
		// From here on there is no request of the caller's to ask or tell on.
		v.tree.tasks.run(func() { r.renew(ctx, messages.Caller{ID: caller.ID, Dir: caller.Dir}, ended) })
	}
	return err
}

// subscribe gives the subscription to its keeper. The channel is closed when that
// has changed, ctx has ended or the System is closing.
func (r *roamer) subscribe(ctx context.Context, caller messages.Caller) (<-chan struct{}, error) {
	v, t := r.view, r.view.tree
	row, err := t.snapshot.Load().usable(v.profile, r.server)
	if err != nil {
		return nil, named(err, r.uri)
	}
	placed := t.placed(row.server)
	kept, end := context.WithCancel(ctx)
	if placed {
		req := &messages.Request{Name: r.uri, Caller: caller}
		err = t.opts.Cluster.Watch(kept, placement.Call{Profile: v.profile, Entry: row.server, Request: req, Harmless: true}, r.updated)
	} else if err = v.watch(kept, r.server, r.uri, caller, r.updated); errors.Is(err, errNotOwner) {
		end() // The entry has just become exclusive.
		return r.subscribe(ctx, caller)
	}
	if err != nil {
		end()
		return nil, named(err, r.uri)
	}
	t.tasks.run(func() {
		defer end()
		_ = t.await(kept, func(s *snapshot) bool { // Every outcome ends it.
			now, err := s.usable(v.profile, r.server)
			return err == nil && t.placed(now.server) != placed
		})
	})
	return kept.Done(), nil
}

// renew subscribes again each time that the keeper changes.
func (r *roamer) renew(ctx context.Context, caller messages.Caller, ended <-chan struct{}) {
	closing := r.view.tree.closing
	var retry <-chan time.Time
	for {
		select {
		case <-ended:
		case <-retry:
		case <-ctx.Done():
		case <-closing.Done():
		}
		if ctx.Err() != nil || closing.Err() != nil {
			return
		}
		var err error
		if ended, err = r.subscribe(ctx, caller); err != nil {
			retry = time.After(rewatchRetry)
			continue
		}
		retry = nil
		r.updated(jsonrpc.Set([]byte("{}"), "uri", jsonrpc.Quote(r.uri)))
	}
}
