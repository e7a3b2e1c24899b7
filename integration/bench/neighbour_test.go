//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// BenchmarkNeighbour compares a healthy server's p99 beside a misbehaving server
// with its p99 beside a quiet one. The target is 2.
func BenchmarkNeighbour(b *testing.B) {
	const rounds, turn = 11, 150 * time.Millisecond
	for _, n := range []struct {
		name    string
		fault   faults.Fault
		callers int
	}{
		{"stderr", faults.Fault{Kind: faults.StderrFlood}, 1},
		{"changes", faults.Fault{Kind: faults.NotificationFlood}, 1},
		{"logs", faults.Fault{Kind: faults.NotificationFlood, Text: "notifications/message"}, 1},
		{"noise", faults.Fault{Kind: faults.Noise, Text: strings.Repeat("[debug] still working on it\n", 2000)}, 1},
		{"stalled", faults.Fault{Kind: faults.Freeze}, 500},
	} {
		b.Run(n.name, func(b *testing.B) {
			n.fault.Method = "tools/call"
			sys := supervise(b, scripted(b, "healthy"), scripted(b, "bad", n.fault))
			healthy := systemCaller(b, sys, "healthy", small())
			var quiet, disturbed series
			for range rounds {
				quiet = append(quiet, latencies(turn, healthy).quantile(0.99))

				ctx, stop := context.WithCancel(b.Context())
				var callers sync.WaitGroup
				for range n.callers {
					callers.Go(func() {
						for ctx.Err() == nil {
							if _, err := sys.Call(ctx, "mcp__bad__echo", json.RawMessage("{}")); err != nil && ctx.Err() == nil {
								b.Error(err)
								return
							}
						}
					})
				}
				disturbed = append(disturbed, latencies(turn, healthy).quantile(0.99))
				stop()
				callers.Wait()
				time.Sleep(turn / 3) // for the last flood to end
			}
			report(b, disturbed.over(quiet), "x-quiet")
			report(b, disturbed.median(), "µs")
			report(b, quiet.median(), "µs-quiet")
		})
	}
}
