package actors

import (
	"context"
	"time"

	"github.com/hermes-mcp/hermes-mcp/transports"
)

const (
	// rootsWait is how long after its lists a server has to ask for its roots.
	rootsWait = 250 * time.Millisecond
	// rootsSettle is how long it then has to apply them, which it does not confirm.
	rootsSettle = 100 * time.Millisecond
)

// gaveRoots notes that the server's request for roots has been answered.
func (l *link) gaveRoots() {
	select {
	case l.rooted <- struct{}{}:
	default:
	}
}

// awaitRoots holds back the first call until the server has taken the entry's
// roots. Servers ask for them after the handshake, beside their other work, and a
// call that overtook the answer would run with the wrong directories. A modern
// server asks within the call.
func (l *link) awaitRoots(ctx context.Context, conn *transports.Conn) {
	if len(l.config.Roots) == 0 || conn.Info().Modern {
		return
	}
	select {
	case <-l.rooted:
	case <-time.After(rootsWait):
		return
	case <-ctx.Done():
		return
	}
	// A reply shows that it has read the answer. No reply is for a call to find out.
	probe, cancel := context.WithTimeout(ctx, l.config.Policy.ProbeTimeout)
	defer cancel()
	_ = conn.Probe(probe)
	select {
	case <-time.After(rootsSettle):
	case <-ctx.Done():
	}
}
