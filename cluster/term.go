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
	lease    etcd.LeaseID
	holdings map[string]*holding
	vacated  chan string
	// published is our record in etcd, and written the revision of our last change.
	published *record
	written   int64
	// gathered is when an empty cluster has waited long enough for more nodes.
	gathered time.Time
}

// A holding is a server that is not absent.
type holding struct {
	phase    phase
	revision int64
	// abandon ends the wait for its running calls. limit does so when we leave.
	abandon context.CancelFunc
	limit   *time.Timer
}

// participate runs one term after another until the node has left.
func (n *Node) participate() {
	defer close(n.left)
	var lease etcd.LeaseID
	for n.staying.Err() == nil {
		var err error
		if lease, err = n.succeed(lease); err == nil {
			err = n.serve(lease)
		}
		if n.staying.Err() == nil {
			n.dir.setTrouble(err)
			wait.Sleep(n.staying, retryPace)
		}
	}
	if lease == 0 {
		return
	}
	if err := n.store.revoke(n.life, lease); err != nil {
		n.log.Warn().Err(err).Msg("left without telling etcd; the others take over when the lease expires")
	}
}

// succeed replaces a lease whose servers have all stopped. etcd renews every
// lease when it restarts, so the old one may still hold our name and claims.
func (n *Node) succeed(old etcd.LeaseID) (etcd.LeaseID, error) {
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
	t := &term{Node: n, lease: lease, holdings: map[string]*holding{}, vacated: make(chan string)}
	ctx, lapse := context.WithCancelCause(n.life)
	var helpers sync.WaitGroup
	helpers.Go(func() { lapse(n.keep(ctx, lease)) })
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
				t.dir.setTrouble(err)
				changed = nil
			}
		case time.Now().Before(t.gathered):
			again = time.After(time.Until(t.gathered))
		}
		if t.staying.Err() != nil && !t.hasProcesses() {
			return nil
		}
		select {
		case server := <-t.vacated:
			t.holdings[server].phase = releasing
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
	return slices.ContainsFunc(slices.Collect(maps.Values(t.holdings)), func(h *holding) bool { return h.phase != releasing })
}

// step does all that the present view calls for.
func (t *term) step(ctx context.Context) error {
	// Leaving does not wait for etcd, which may be why the node is told to.
	leaving := t.staying.Err() != nil
	if leaving {
		t.stop(slices.Collect(maps.Keys(t.holdings)), "handing over")
		t.limitDrains()
	}
	// Nor does giving up what etcd has lost, since etcd may refuse our record.
	if v := t.upToDate(); v != nil {
		t.forfeit(v)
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
	if t.gathered.IsZero() {
		if t.gathered = time.Now(); len(v.titles) == 0 {
			t.gathered = t.gathered.Add(gathering)
		}
	}

	due := t.actions(v)
	t.stop(due[drain], "handing over")
	if err := t.release(ctx, v, due[release]); err != nil || leaving || time.Now().Before(t.gathered) {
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

// forfeit stops at once the servers on which etcd no longer shows our claim.
func (t *term) forfeit(v *view) {
	var lost []string
	for server, h := range t.holdings {
		if decide(h.phase, t.holder(v, server), true) == kill {
			lost = append(lost, server)
		}
	}
	t.stop(lost, "stopping, since etcd has lost our claim")
	for _, server := range lost {
		t.holdings[server].abandon()
	}
}

func (t *term) holder(v *view, server string) holder {
	switch title, claimed := v.titles[server]; {
	case !claimed:
		return nobody
	case title.lease == t.lease:
		return us
	default:
		return another
	}
}

func (t *term) publish(ctx context.Context, leaving bool) error {
	r := record{Address: t.opts.Address, Labels: t.opts.Labels, Servers: t.dir.inventory().runnable, Leaving: leaving}
	if reflect.DeepEqual(t.published, &r) || leaving && t.published == nil {
		return nil
	}
	revision, err := t.store.enrol(ctx, t.lease, t.opts.Name, r)
	if err == nil {
		t.published, t.written = &r, revision
		t.dir.setTrouble(nil)
	}
	return err
}

// actions groups the servers by what is to be done about them.
func (t *term) actions(v *view) map[action][]string {
	targets := v.targets()
	servers := slices.Concat(slices.Collect(maps.Keys(targets)), slices.Collect(maps.Keys(v.titles)), slices.Collect(maps.Keys(t.holdings)))
	slices.Sort(servers)
	due := map[action][]string{}
	for _, server := range slices.Compact(servers) {
		p := absent
		if held := t.holdings[server]; held != nil {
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
			t.holdings[server] = &holding{phase: running, revision: revision}
			t.written = max(t.written, revision)
			t.log.Info().Str("server", server).Msg("taking over")
		}
		t.take(won)
	}
	return nil
}

// stop retires those of the servers that are running.
func (t *term) stop(servers []string, why string) {
	servers = slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return t.holdings[server].phase != running })
	t.yield(servers)
	for _, server := range servers {
		t.log.Info().Str("server", server).Msg(why)
		patience, abandon := context.WithCancel(t.life)
		t.holdings[server].phase, t.holdings[server].abandon = stopping, abandon
		go func() {
			defer abandon()
			t.tree.Vacated(patience, server)
			t.vacated <- server
		}()
	}
}

// limitDrains holds running calls to drain_timeout, as any shutdown does. A move
// that only evens the spread waits for them as long as they take.
func (t *term) limitDrains() {
	for server, h := range t.holdings {
		if h.phase == stopping && h.limit == nil {
			h.limit = time.AfterFunc(t.dir.inventory().drain[server], h.abandon)
		}
	}
}

func (t *term) release(ctx context.Context, v *view, servers []string) error {
	for _, server := range servers {
		if t.holdings[server] == nil {
			t.holdings[server] = &holding{phase: releasing, revision: v.titles[server].revision}
		}
		revision, err := t.store.release(ctx, server, t.holdings[server].revision)
		if err != nil {
			return err
		}
		t.written = max(t.written, revision)
		delete(t.holdings, server)
		if v.titles[server].lease != t.lease {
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
	t.dir.setTrouble(why)
	t.stop(slices.Collect(maps.Keys(t.holdings)), "stopping, for want of a lease")
	for _, h := range t.holdings {
		if h.phase == stopping {
			defer time.AfterFunc(time.Until(abandonAt), h.abandon).Stop()
		}
	}
	for t.hasProcesses() {
		t.holdings[<-t.vacated].phase = releasing
	}
}
