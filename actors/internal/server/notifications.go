package server

import (
	"encoding/json"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
)

// A caller's callbacks may fall this far behind its server, and by one message more.
const (
	maxNotifications     = 1024
	maxNotificationBytes = 64 << 20
)

const logMethod = "notifications/message"

// A notice is for the caller: the state of its task, a notification of that method, or else
// progress or a resource's update.
type notice struct {
	task   *extension.Task
	method string
	params json.RawMessage
}

// notifications are those that a caller has yet to be given.
type notifications struct {
	ready  chan struct{} // nil if the caller wants none
	budget *budget.Account

	mu     sync.Mutex
	queue  []notice
	bytes  int
	closed bool
}

// add drops the oldest if the caller is far behind: the last progress is the one that matters.
func (n *notifications) add(next notice) {
	n.mu.Lock()
	dropped := 0
	for len(n.queue) >= maxNotifications || n.bytes > maxNotificationBytes {
		dropped += len(n.pop().params)
	}
	if !n.closed && n.budget.TryAdd(len(next.params)) {
		n.queue, n.bytes = append(n.queue, next), n.bytes+len(next.params)
	}
	n.mu.Unlock()
	n.budget.Release(dropped)
	select {
	case n.ready <- struct{}{}:
	default:
	}
}

// pop needs the lock.
func (n *notifications) pop() notice {
	first := n.queue[0]
	n.queue[0], n.queue, n.bytes = notice{}, n.queue[1:], n.bytes-len(first.params)
	return first
}

func (n *notifications) next() (first notice, ok bool) {
	n.mu.Lock()
	ok = len(n.queue) > 0
	if ok {
		first = n.pop()
	}
	n.mu.Unlock()
	n.budget.Release(len(first.params))
	return first, ok
}

func (n *notifications) close() {
	n.mu.Lock()
	bytes := n.bytes
	n.queue, n.bytes, n.closed = nil, 0, true
	n.mu.Unlock()
	n.budget.Release(bytes)
}
