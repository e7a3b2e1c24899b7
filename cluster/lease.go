package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// leased reports whether the lease is certain to outlast a teardown begun now. It
// reads the clock, since after a pause no timer has had its turn yet.
func (n *Node) leased() bool {
	renewed := n.renewed.Load()
	return renewed != nil && within(*renewed, time.Now(), n.times.fence())
}

// renew renews a lease until ctx ends or the lease can no longer be proved, and
// says why. etcd's own KeepAlive will not do: a lease runs from no earlier than
// when a renewal was sent, and that tells only when the answer came.
func (n *Node) renew(ctx context.Context, lease etcd.LeaseID) error {
	paused := errors.New("this process was not running")
	failure := paused
	for {
		fence := n.renewed.Load().Add(n.times.fence())
		bounded, cancel := context.WithDeadline(ctx, fence)
		if wait.Sleep(bounded, n.times.renewal()) && n.leased() {
			sent := time.Now()
			switch err := n.store.renew(bounded, lease); {
			case errors.Is(err, errLeaseGone):
				cancel()
				return err
			case err != nil:
				failure = err
			default:
				n.renewed.Store(&sent)
				failure = paused
			}
		}
		cancel()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !n.leased():
			return fmt.Errorf("the lease was not renewed for %v: %w", n.times.fence(), failure)
		}
	}
}
