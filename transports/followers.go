package transports

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
)

// followers are those of one Conn, by the server's id of their task.
type followers struct {
	mu   sync.Mutex
	byID map[string]*follower
	// running counts them.
	running task.Group
}

// cancelAll gives up every task, and allows a moment to tell the server. A remote one would
// otherwise go on with them.
func (fs *followers) cancelAll() {
	fs.mu.Lock()
	for _, f := range fs.byID {
		f.call.stop()
	}
	fs.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), replyGrace)
	defer cancel()
	fs.running.Wait(ctx)
}

func (fs *followers) find(id string) *follower {
	if id == "" {
		return nil
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.byID[id]
}

// relate returns the call that a message belongs to, and its params without the task that they
// name. It reports false if that task is over: the message is then nobody's.
func (fs *followers) relate(carrier *call, params json.RawMessage) (*call, json.RawMessage, bool) {
	fs.mu.Lock()
	used := fs.byID != nil
	fs.mu.Unlock()
	id := ""
	if used {
		id = extension.RelatedTask(params)
	}
	if f := fs.find(id); f != nil {
		return f.call, extension.RelatedTo(params, ""), true
	}
	return carrier, params, id == ""
}

// follow takes over a call if its result is a handle, and reports whether it is.
func (fs *followers) follow(c *Conn, first *call, result json.RawMessage) bool {
	if !first.relayed || !c.modern && !first.asTask {
		return false
	}
	handle := extension.Handle(result, c.modern)
	if handle.ID == "" {
		return false
	}
	cl := &call{id: first.id, method: first.method, ex: first.ex, relayed: true, isTask: true, values: first.values}
	cl.ctx, cl.stop = context.WithCancel(c.ctx)
	cl.stage.Store(written)
	f := &follower{conn: c, call: cl, id: handle.ID, capabilities: first.capabilities, news: make(chan struct{}, 1), asked: map[string]context.CancelFunc{}}
	fs.mu.Lock()
	if fs.byID == nil {
		fs.byID = map[string]*follower{}
	}
	fs.byID[f.id] = f
	fs.mu.Unlock()
	if !c.pending.replace(first, cl) {
		cl.stop() // Nobody waits for it any more.
	}
	c.transport.release(first)
	fs.running.Add()
	c.tasks.Go(func() {
		defer fs.running.Done()
		result, err := f.run(handle)
		fs.mu.Lock()
		delete(fs.byID, f.id)
		fs.mu.Unlock()
		c.complete(cl, result, err)
	})
	return true
}
