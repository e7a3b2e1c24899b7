// Package metrics counts a gateway's calls, and serves them to Prometheus with
// the state of its servers. Labels hold only names from the config and from fixed
// sets, so no client or server can add a series.
package metrics

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/outcome"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
)

// Calls counts calls by server. The zero value is ready to use.
type Calls struct {
	mu      sync.RWMutex
	servers map[key]*counters
}

type key struct{ profile, server string }

type counters struct {
	outcomes [outcome.Count]atomic.Uint64
	// buckets are not cumulative, and the last has no bound.
	buckets [buckets + 1]atomic.Uint64
	micros  atomic.Int64
}

const buckets = 12

// bounds returns the upper bounds of the latency histogram.
func bounds() [buckets]time.Duration {
	const ms, s = time.Millisecond, time.Second
	return [...]time.Duration{ms, 5 * ms, 10 * ms, 25 * ms, 100 * ms, 250 * ms, s, 2500 * ms, 10 * s, 30 * s, 60 * s, 300 * s}
}

// Record is a [backend.Observer]. A server that the profile lacks counts as "". Only a
// server's first call allocates.
func (c *Calls) Record(call *backend.Call, end backend.Ending) {
	profile, took := call.Profile, end.Took
	server, how := outcome.Of(end.Result, end.Err)
	c.mu.RLock()
	n := c.servers[key{profile, server}]
	c.mu.RUnlock()
	if n == nil {
		if !configured(end.Config, server) {
			server = ""
		}
		n = c.add(key{profile, server})
	}
	limits := bounds()
	bucket, _ := slices.BinarySearch(limits[:], took)
	n.outcomes[how].Add(1)
	n.buckets[bucket].Add(1)
	n.micros.Add(took.Microseconds())
}

func configured(cfg *config.Config, server string) bool {
	if cfg != nil {
		for i := range cfg.Servers {
			if cfg.Servers[i].Name == server {
				return true
			}
		}
	}
	return false
}

func (c *Calls) add(k key) *counters {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.servers == nil {
		c.servers = map[key]*counters{}
	}
	if c.servers[k] == nil {
		c.servers[k] = new(counters)
	}
	return c.servers[k]
}

// retain forgets the counters that are not wanted, and returns the others.
func (c *Calls) retain(wanted func(key) bool) map[key]*counters {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.servers, func(k key, _ *counters) bool { return !wanted(k) })
	return maps.Clone(c.servers)
}
