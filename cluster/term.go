package cluster

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// A term is a node's membership under one lease. It carries out what [decide]
// says, on one goroutine. A lease that has once lapsed is never taken up again.
type term struct {
	*Node
	lease   etcd.LeaseID
	owned   map[string]*ownedServer
	stopped chan string
	// published is our record in etcd, and written the revision of our last change.
	published *record
	written   int64
	// claimFrom is when an empty cluster has waited long enough for more nodes.
	claimFrom time.Time
}

// An ownedServer is a server that is not absent.
type ownedServer struct {
	phase    phase
	revision int64
	// abandon ends the wait for its running calls. limit does so when we leave.
	abandon context.CancelFunc
	limit   *time.Timer
}

// runTerms runs one term after another until the node has left.
func (n *Node) runTerms() {
	defer close(n.left)
	var lease etcd.LeaseID
	for n.staying.Err() == nil {
		var err error
		lease, err = n.replaceLease(lease)
		if err == nil {
			err = n.serve(lease)
		}
		if n.staying.Err() == nil {
			n.dir.setProblem(err)
			wait.Sleep(n.staying, retryPace)
		}
	}
	if lease == 0 {
		return
	}
	if err := n.store.revoke(n.ctx, lease); err != nil {
		n.log.Warn().Err(err).Msg("left without telling etcd; the others take over when the lease expires")
	}
}

// replaceLease replaces a lease whose servers have all stopped. etcd renews every
// lease when it restarts, so the old one may still hold our name and claims.
func (n *Node) replaceLease(old etcd.LeaseID) (etcd.LeaseID, error) {
	if old != 0 {
		if err := n.store.revoke(n.staying, old); err != nil {
			return old, err
		}
	}
	sent := time.Now()
	lease, err := n.store.grant(n.staying, n.times.lease())
	if err == nil {
		n.renewed.Store(&sent)
	}
	return lease, err
}

// serve returns once the node has left or the lease has lapsed, and no process of
// an exclusive server remains.
func (n *Node) serve(lease etcd.LeaseID) error {
	t := &term{Node: n, lease: lease, owned: map[string]*ownedServer{}, stopped: make(chan string)}
	ctx, lapse := context.WithCancelCause(n.ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() { lapse(n.renew(ctx, lease)) })
	// A fresh watch for each lease also gets over an etcd that has lost its data.
	n.dir.outdate()
	helpers.Go(func() {
		for {
			err := n.store.follow(ctx, n.dir.setView)
			if !wait.Sleep(ctx, retryPace) {
				return
			}
			n.log.Debug().Err(err).Msg("reading the cluster again")
		}
	})

	lapse(t.run(ctx))
	helpers.Wait()
	err := context.Cause(ctx)
	abandonAt := n.renewed.Swap(nil).Add(n.times.abandon())
	if errors.Is(err, errLeaseGone) {
		abandonAt = time.Now()
	}
	t.end(abandonAt, err)
	return err
}

func (t *term) run(ctx context.Context) error {
	leaving := t.staying.Done()
	for {
		changed := t.dir.changes()
		var again <-chan time.Time
		switch err := t.step(ctx); {
		case errors.Is(err, errLeaseGone):
			return err
		case err != nil:
			again = time.After(retryPace)
			if t.published == nil && ctx.Err() == nil {
				t.dir.setProblem(err)
				changed = nil
			}
		case time.Now().Before(t.claimFrom):
			again = time.After(time.Until(t.claimFrom))
		}
		if t.staying.Err() != nil && !t.hasProcesses() {
			return nil
		}
		select {
		case server := <-t.stopped:
			t.owned[server].phase = releasing
		case <-leaving:
			leaving = nil
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

func (t *term) hasProcesses() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.owned)), func(h *ownedServer) bool { return h.phase != releasing })
}

// step does all that the present view calls for.
func (t *term) step(ctx context.Context) error {
	// Leaving does not wait for etcd, which may be why the node is told to.
	leaving := t.staying.Err() != nil
	if leaving {
		t.stop(slices.Collect(maps.Keys(t.owned)), "handing over")
		t.limitDrains()
	}
	// Nor does giving up what etcd has lost, since etcd may refuse our record.
	if v := t.upToDate(); v != nil {
		t.stopLost(v)
	}
	if err := t.publish(ctx, leaving); err != nil {
		return err
	}
	v := t.upToDate()
	if v == nil {
		return nil
	}
	if _, member := v.nodes[t.opts.Name]; !member {
		t.published = nil // Somebody has deleted our record.
		return t.publish(ctx, leaving)
	}
	if t.claimFrom.IsZero() {
		t.claimFrom = time.Now()
		if len(v.claims) == 0 {
			t.claimFrom = t.claimFrom.Add(startupDelay)
		}
	}

	due := t.actions(v)
	t.stop(due[drain], "handing over")
	if err := t.release(ctx, v, due[release]); err != nil || leaving || time.Now().Before(t.claimFrom) {
		return err
	}
	return t.claim(ctx, due[claim])
}

// upToDate returns the view, or nil if it does not yet show what we have done.
func (t *term) upToDate() *view {
	if v := t.dir.current(); v != nil && v.revision >= t.written {
		return v
	}
	return nil
}

// stopLost stops at once the servers on which etcd no longer shows our claim.
func (t *term) stopLost(v *view) {
	var lost []string
	for server, h := range t.owned {
		if decide(h.phase, t.holder(v, server), true) == kill {
			lost = append(lost, server)
		}
	}
	t.stop(lost, "stopping, since etcd has lost our claim")
	for _, server := range lost {
		t.owned[server].abandon()
	}
}

func (t *term) holder(v *view, server string) holder {
	switch c, claimed := v.claims[server]; {
	case !claimed:
		return nobody
	case c.lease == t.lease:
		return us
	default:
		return another
	}
}

func (t *term) publish(ctx context.Context, leaving bool) error {
	r := record{Address: t.opts.Address, Labels: t.opts.Labels, Leaving: leaving}
	r.Servers, r.Unfit = t.dir.servers()
	if reflect.DeepEqual(t.published, &r) || leaving && t.published == nil {
		return nil
	}
	revision, err := t.store.register(ctx, t.lease, t.opts.Name, r)
	if err == nil {
		t.published, t.written = &r, revision
		t.dir.setProblem(nil)
	}
	return err
}

// actions groups the servers by what is to be done about them.
func (t *term) actions(v *view) map[action][]string {
	targets := v.targets()
	servers := slices.Concat(slices.Collect(maps.Keys(targets)), slices.Collect(maps.Keys(v.claims)), slices.Collect(maps.Keys(t.owned)))
	slices.Sort(servers)
	due := map[action][]string{}
	for _, server := range slices.Compact(servers) {
		p := absent
		if held := t.owned[server]; held != nil {
			p = held.phase
		}
		a := decide(p, t.holder(v, server), targets[server] == t.opts.Name)
		due[a] = append(due[a], server)
	}
	return due
}

func (t *term) claim(ctx context.Context, servers []string) error {
	for batch := range slices.Chunk(servers, batchSize) {
		won, err := t.store.claim(ctx, t.lease, t.opts.Name, batch)
		if err != nil {
			return err
		}
		for server, revision := range won {
			t.owned[server] = &ownedServer{phase: running, revision: revision}
			t.written = max(t.written, revision)
			t.log.Info().Str("server", server).Msg("taking over")
		}
		t.startServing(won)
	}
	return nil
}

// stop retires those of the servers that are running.
func (t *term) stop(servers []string, why string) {
	servers = slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return t.owned[server].phase != running })
	t.stopServing(servers)
	for _, server := range servers {
		t.log.Info().Str("server", server).Msg(why)
		draining, abandon := context.WithCancel(t.ctx)
		t.owned[server].phase, t.owned[server].abandon = stopping, abandon
		t.tasks.Go(func() {
			defer abandon()
			t.tree.AwaitStopped(draining, server)
			t.stopped <- server
		})
	}
}

// limitDrains holds running calls to drain_timeout, as any shutdown does. A move
// that only evens the spread waits for them as long as they take.
func (t *term) limitDrains() {
	for server, h := range t.owned {
		if h.phase == stopping && h.limit == nil {
			h.limit = time.AfterFunc(t.dir.inventory().drain[server], h.abandon)
		}
	}
}

func (t *term) release(ctx context.Context, v *view, servers []string) error {
	for _, server := range servers {
		if t.owned[server] == nil {
			t.owned[server] = &ownedServer{phase: releasing, revision: v.claims[server].revision}
		}
		revision, err := t.store.release(ctx, server, t.owned[server].revision)
		if err != nil {
			return err
		}
		t.written = max(t.written, revision)
		delete(t.owned, server)
		if v.claims[server].lease != t.lease {
			t.dir.update(func() {}) // No news will come from etcd, and there may be a claim to make.
		}
	}
	return nil
}

// end stops every server, and gives their running calls until abandonAt.
func (t *term) end(abandonAt time.Time, why error) {
	if !t.hasProcesses() {
		return
	}
	t.dir.setProblem(why)
	t.stop(slices.Collect(maps.Keys(t.owned)), "stopping, for want of a lease")
	for _, h := range t.owned {
		if h.phase == stopping {
			defer time.AfterFunc(time.Until(abandonAt), h.abandon).Stop()
		}
	}
	for t.hasProcesses() {
		t.owned[<-t.stopped].phase = releasing
	}
}
