package remote

import (
	"context"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// presenceInterval is how often a client's presence is looked at, since it announces no change.
const presenceInterval = time.Second

// A report is the state of a gateway's client. It holds for as long as the request that
// carries it stays open, so nothing is left behind by a process that dies.
type report struct {
	Key       string `json:"key,omitempty"`
	Connected bool   `json:"connected,omitempty"`
	Streaming bool   `json:"streaming,omitempty"`
	// Full asks that the client's calls wait in their queues.
	Full bool `json:"full,omitempty"`
}

func presenceReport(key string, p backend.Presence) report {
	if p == nil || !p.Connected() {
		return report{Key: key}
	}
	return report{Key: key, Connected: true, Streaming: p.Streaming()}
}

// reporters has a goroutine for each client of which the other process has something to know.
type reporters struct {
	mu    sync.Mutex
	byKey map[string]*reporter
}

type reporter struct {
	// client has a Presence only once it has used a server with instances.
	client  backend.Client
	changed budget.Signal
}

// reportOn keeps the other process informed of a call's client, if there is a need to.
func (c *Client) reportOn(call *backend.Call) {
	client, rs := call.Client, &c.reporters
	if !call.Entry.Share.PerCaller() {
		client.Presence = nil
	}
	if client.Key == "" || client.Presence == nil && !client.Budget.Full(nil) {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byKey[client.Key]
	if r == nil {
		r = &reporter{client: client, changed: make(budget.Signal, 1)}
		if rs.byKey == nil {
			rs.byKey = map[string]*reporter{}
		}
		rs.byKey[client.Key] = r
		go func() {
			// A released node has no such path, and its calls work without. The next one tries again.
			if task.Try(func() error { return c.sendReports(r) }) != nil {
				rs.remove(r)
			}
		}()
	} else if client.Presence != nil {
		r.client.Presence = client.Presence
	}
	r.changed.HasRoom()
}

func (rs *reporters) remove(r *reporter) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.byKey, r.client.Key)
}

// current returns a client's report. If that says nothing, the reporter is removed.
func (rs *reporters) current(r *reporter) (_ report, needed bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	now := presenceReport(r.client.Key, r.client.Presence)
	now.Full = r.client.Budget.Full(r.changed)
	needed = now.Full || now.Connected
	if !needed {
		delete(rs.byKey, now.Key)
	}
	return now, needed
}

// sendReports keeps one report open, until there is nothing to say.
func (c *Client) sendReports(r *reporter) error {
	var (
		sent     report
		withdraw = func() {}
		lost     <-chan struct{}
	)
	defer func() { withdraw() }()
	for tick := time.Tick(presenceInterval); ; {
		now, needed := c.reporters.current(r)
		if !needed {
			return nil
		}
		if now != sent {
			ctx, cancel := context.WithCancel(c.Closed)
			s, err := c.Post(ctx, pathReport, now)
			withdraw() // only now, so that there is no gap
			sent, withdraw, lost = now, cancel, ctx.Done()
			if err != nil {
				return err
			}
			go func() {
				defer cancel()
				defer s.Close()
				_, _ = s.lines.Next() // Nothing comes but the end.
			}()
		}
		select {
		case <-r.changed:
		case <-tick:
		case <-lost:
			wait.Sleep(c.Closed, presenceInterval)
			sent = report{}
		}
	}
}

// presences counts the open reports that say that a client is connected, or streaming.
type presences struct {
	mu    sync.Mutex
	byKey map[string]presenceCount
}

type presenceCount struct{ connected, streaming int }

// add counts a report, with n as 1 when it opens and -1 when it ends.
func (ps *presences) add(r report, n int) {
	if !r.Connected {
		return
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	count := ps.byKey[r.Key]
	count.connected += n
	if r.Streaming {
		count.streaming += n
	}
	ps.byKey[r.Key] = count
	if count.connected == 0 {
		delete(ps.byKey, r.Key)
	}
}

func (ps *presences) get(key string) presenceCount {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.byKey[key]
}

// A presence is the [backend.Presence] of another process's client.
type presence struct {
	all *presences
	key string
}

func (p presence) Connected() bool { return p.all.get(p.key).connected > 0 }
func (p presence) Streaming() bool { return p.all.get(p.key).streaming > 0 }
